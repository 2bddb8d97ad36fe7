"""`timed-bandit participants`. It is defined in experiment/run.py, like `check`."""

from experiment.run import add_participants_arguments as add_arguments
from experiment.run import list_participants as run

__all__ = ["add_arguments", "run"]
