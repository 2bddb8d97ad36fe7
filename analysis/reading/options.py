"""The reading options, validated once."""

import difflib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from analysis.reading.number_parsing import normalise_integer
from analysis.reading.schema import SOURCES, UNSTATED
from stimuli.errors import InputError

ColumnMap = Mapping[str, str] | Iterable[tuple[str, str]] | None  # our name -> the table's heading


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_study`, which documents them. Each is also a command option."""

    columns: Mapping[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    accept: tuple[str, ...] = ()
    where: str | None = None
    participants_table: str | os.PathLike | pd.DataFrame | None = None
    exclude: tuple[str, ...] = ()
    source: tuple[str, ...] = ()
    design_id: str | None = None
    pool_designs: bool = False
    min_trials: int | None = None
    max_late_rate: float | None = None
    min_rt_ms: float | None = None
    max_rt_ms: float | None = None
    drop_flagged_rts: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", _parse_column_map(self.columns))
        for name in ("missing", "accept", "exclude", "source"):
            object.__setattr__(self, name, _parse_values(name, getattr(self, name)))
        if not set(self.source) <= {*SOURCES, UNSTATED}:
            _raise_argument_error("source", self.source, "human, pilot, simulated or unstated")
        for name, kinds, expected in (
            ("where", str | None, 'a query such as "trial > 10"'),
            ("design_id", str | None, "a string"),
            ("participants_table", str | os.PathLike | pd.DataFrame | None, "a path or DataFrame"),
            ("pool_designs", bool | np.bool_, "True or False"),
            ("drop_flagged_rts", bool | np.bool_, "True or False"),
        ):
            if not isinstance(getattr(self, name), kinds):
                _raise_argument_error(name, getattr(self, name), expected)
        for name in ("min_trials", "max_late_rate", "min_rt_ms", "max_rt_ms"):
            value, maximum = getattr(self, name), 1 if name == "max_late_rate" else np.inf
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if value is not None and not (is_number and 0 <= value <= maximum):
                _raise_argument_error(name, value, "a number from 0" + " to 1" * (maximum == 1))
        if self.max_rt_ms is not None and (self.min_rt_ms or 0) >= self.max_rt_ms:
            raise InputError("`min_rt_ms` leaves no RT below `max_rt_ms`. Swap or widen them.")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "ReadOptions":
        names = [option.name for option in fields(cls)]
        if unknown := [name for name in keywords if name not in names]:
            suggestions = difflib.get_close_matches(unknown[0], names, 1) or names
            raise TypeError(f"Unknown reading option {unknown[0]!r}. Use {', '.join(suggestions)}.")
        return cls(**keywords)

    def is_accepted(self, value: object) -> bool:
        """Whether `accept` declares that `value` is neither a code nor a typing error."""
        accepted = {normalise_integer(text).casefold() for text in self.accept}
        return normalise_integer(str(value)).casefold() in accepted


def _raise_argument_error(name: str, value: object, expected: str) -> NoReturn:
    raise InputError(f"`{name}` is {value!r:.80}; expected {expected}.")


def _parse_values(name: str, values: Any) -> tuple[str, ...]:
    items = () if values is None else values
    items = list(items) if pd.api.types.is_list_like(items) else [items]
    if not all(isinstance(item, str | Real) for item in items):
        _raise_argument_error(name, values, "a string or number, or a list of them")
    return tuple(str(item).strip() for item in items)


def _parse_column_map(columns: Any) -> dict[str, str]:
    pairs = columns.items() if isinstance(columns, Mapping) else () if columns is None else columns
    column_map: dict[str, str] = {}
    for pair in pairs if pd.api.types.is_list_like(pairs) else [None]:
        if not (isinstance(pair, tuple | list) and [*map(type, pair)] == [str, str]):
            _raise_argument_error(
                "columns", columns, 'our names mapped to yours, as in {"arm": "choice"}'
            )
        if column_map.setdefault(*pair) != pair[1]:
            raise InputError(f"`columns` gives {pair[0]} two names. Keep one.")
    return column_map
