"""The columns that a kind of table has, and the role of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from experiment.storage.trial_log import COLUMNS, TrialRow

PAPER_PAYOFF_CONDITIONS = ("igt", "low_var", "high_var", "equal_means")
PAPER_TIME_CONDITIONS = ("limited", "unlimited")
PHASES = ("practice", "main")
SOURCES = ("human", "pilot", "simulated")
UNSTATED = "unstated"  # the label of rows whose file lacks a column that other files have
DERIVED_COLUMNS = ("round_index", "trial_in_round", "history_length", "is_selected")
_SHARED_LABELS = ("participant", "session", "group")


@dataclass(frozen=True)
class TableSchema:
    """A kind of trial table.

    Every kind also has `participant`, `session`, `group`, `forced`, `rt_s` and `rt_ms`.

    Attributes
    ----------
    required, optional
        Our column names.
    labels
        The columns that hold text. The others hold numbers.
    responses
        The first of these that a table has is missing on an unanswered trial.
    option_column
        The column that names the chosen option.
    conditions
        The columns that label an experimental condition. The first defaults to "all".
    rt_column
        `rt_ms` or `rt_s`: the column, and so the unit, that RTs are converted to.
    defaults
        The value of each column that a table may lack.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...]
    labels: tuple[str, ...]
    responses: tuple[str, ...]
    option_column: str
    conditions: tuple[str, ...]
    rt_column: str = "rt_ms"
    defaults: Mapping[str, str | float] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        shared = (*_SHARED_LABELS, "forced", "rt_ms", "rt_s")
        return tuple(dict.fromkeys([*self.required, *self.optional, *shared]))

    @property
    def has_rounds(self) -> bool:
        return "round" in self.optional

    def is_label(self, name: str) -> bool:
        return name in self.labels or name in _SHARED_LABELS


BANDIT_SCHEMA = TableSchema(
    required=("participant", "arm", "reward"),
    optional=COLUMNS,
    labels=("arm", *(name for name, kind in TrialRow.__annotations__.items() if kind is str)),
    responses=("arm",),
    option_column="arm",
    conditions=("time_condition", "payoff_condition"),
    defaults={"phase": "main", "round": 1.0, "source": UNSTATED},
)
