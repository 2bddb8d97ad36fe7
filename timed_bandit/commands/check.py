"""`timed-bandit check`. It is defined in experiment/run.py, which also runs as a plain script."""

from experiment.run import add_check_arguments as add_arguments
from experiment.run import check_system as run

__all__ = ["add_arguments", "run"]
