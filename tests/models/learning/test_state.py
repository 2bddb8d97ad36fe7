import os
import subprocess
import sys
from pathlib import Path

SCRIPT = """
from models.bmt import Bmt
from models.learning import regressors, state
from models.learning.predictors import MEAN, TRACE, Predictor

for predictor in MEAN, TRACE, Predictor("constant", lambda arm, previous: {constant}):
    values = regressors.compute_regressors([0], [1.0], [True], 2, Bmt(), [predictor])
    kernel = state.specialise_kernel(regressors._fill_regressors, Bmt(), [predictor])
    print(values[0, 0, 0], len(kernel.stats.cache_hits))
"""


def test_disk_cache_is_reused_until_the_code_changes(tmp_path):
    def run_script(constant):
        return subprocess.check_output(
            [sys.executable, "-c", SCRIPT.format(constant=constant)],
            cwd=Path(__file__).parents[3],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
            text=True,
        ).splitlines()

    assert run_script(1.0) == ["45.0 0", "0.0 0", "1.0 0"]
    assert run_script(2.0) == ["45.0 1", "0.0 1", "2.0 0"]
    assert run_script(1.0) == ["45.0 1", "0.0 1", "1.0 1"]
