import pandas as pd
import pytest

from analysis.reading import read_trials
from analysis.simulation import write_logs
from stimuli.design import load_design
from tests.support.trial_frames import make_frame


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    """Three simulated logs as text, relabelled as human."""
    paths = write_logs(load_design("short"), 3, tmp_path_factory.mktemp("logs"), seed=1)
    return [pd.read_csv(x, dtype=str, keep_default_na=False).assign(source="human") for x in paths]


@pytest.fixture
def frame():
    return make_frame()


@pytest.fixture(scope="session")
def clean_trials():
    return read_trials(make_frame())


@pytest.fixture
def save(tmp_path):
    def save_table(name, table, **changes):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(table, str):
            path.write_text(table, encoding="utf-8")
        else:
            table.assign(**changes).to_csv(path, index=False)
        return path

    return save_table
