import pytest

from analysis.parallel import workers
from analysis.pilot import prediction


@pytest.fixture(autouse=True, scope="module")
def small_simulation():
    """Forecast from 400 agents instead of 8,000, in this process."""
    with pytest.MonkeyPatch.context() as patch, workers(1):
        patch.setattr(prediction, "MAX_AGENTS", 400)
        patch.setattr(prediction, "TASK_COUNT", 2)
        patch.setattr(prediction, "DIFFUSION_TRIAL_BUDGET", 400)
        yield
