import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

# The test processes already fill the cores, and idle BLAS threads would spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Start the slowest files first, so that no worker waits for them at the end."""
    slowest = {"test_conclusions", "test_install", "test_learner", "test_session", "test_docs"}
    items.sort(key=lambda item: item.path.stem not in slowest)


@pytest.fixture(scope="session")
def public_data():
    """The directory of public data, which is kept beside the project."""
    data_directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not data_directory.is_dir():
        pytest.skip("the public data are not in ../shared/data")
    return data_directory


@pytest.fixture(scope="session")
def one_core():
    """Run fits in the test's own process, which then compiles each model only once."""
    from analysis.parallel import workers

    with workers(jobs=1):
        yield


@pytest.fixture(scope="session")
def find_python():
    """A function that returns the path of another Python version, or None."""

    def find_interpreter(version):
        if shutil.which("pyenv"):  # its shims resolve only the selected version
            result = subprocess.run(["pyenv", "prefix", version], capture_output=True, text=True)
            return result.stdout.strip() or None
        return shutil.which(f"python{version}")

    return find_interpreter
