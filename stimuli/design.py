"""A study's design, and its YAML file. The defaults are Wu et al.'s (2019)."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from stimuli.errors import InputError
from stimuli.yaml_validation import YamlEntry, parse_yaml, read_yaml

BUNDLED_DIRECTORY = Path(__file__).parent / "designs"
MAX_ARMS = 10
MAX_CONDITIONS = 50
MAX_TRIALS = 20_000
# R and pandas read these cells as missing.
MISSING_VALUE_TOKENS = ("na", "nan", "null")
PUNCTUATION_KEYS = {
    ",": "comma",
    ".": "period",
    "/": "slash",
    ";": "semicolon",
    "-": "minus",
    "=": "equal",
}


@dataclass(frozen=True, order=True)
class Payoff:
    """Each arm's mean, before the round's shift, and its variance."""

    means: tuple[float, ...]
    variances: tuple[float, ...]


@dataclass(frozen=True)
class Payment:
    """The payment terms: the base fee and the parameters of the bonus."""

    base: float = 3.0
    max_bonus: float = 4.0
    exponent: float = 4.0
    currency: str = "$"
    decimals: int = 2


def _make_default_payoffs() -> dict[str, Payoff]:
    return {
        "igt": Payoff((-10, -10, 10, 10), (10, 100, 10, 100)),
        "low_var": Payoff((-10, -1 / 3, 1 / 3, 10), (10, 10, 10, 10)),
        "high_var": Payoff((-10, -1 / 3, 1 / 3, 10), (100, 100, 100, 100)),
        "equal_means": Payoff((0, 0, 0, 0), (10, 40, 70, 100)),
    }


@dataclass(frozen=True)
class Design:
    """The fields are the keys of a design file. A deadline of None means no deadline."""

    name: str = "wu2019"
    repetitions: int = 5
    trials_per_round: int = 20
    practice_trials: int = 5
    keys: tuple[str, ...] = ("q", "w", "o", "p")
    key_labels: tuple[str, ...] | None = None
    feedback_ms: float = 400.0
    deadlines_ms: dict[str, float | None] = field(
        default_factory=lambda: {"limited": 400.0, "unlimited": None}
    )
    shift: tuple[float, float] = (30.0, 60.0)
    payoffs: dict[str, Payoff] = field(default_factory=_make_default_payoffs)
    payment: Payment = Payment()
    language: str = "en"
    font: str | None = None

    @property
    def n_arms(self) -> int:
        return len(self.keys)

    @property
    def n_rounds(self) -> int:
        return self.repetitions * len(self.deadlines_ms) * len(self.payoffs)

    @property
    def labels(self) -> tuple[str, ...]:
        """The label on each key cap."""
        symbols = {name: symbol for symbol, name in PUNCTUATION_KEYS.items()}
        return self.key_labels or tuple(symbols.get(key, key.upper()) for key in self.keys)

    @cached_property
    def mean(self) -> float:
        """The expected reward of an arm taken at random: the BMT's prior mean."""
        return fmean(self.shift) + fmean(m for p in self.payoffs.values() for m in p.means)

    @cached_property
    def variance(self) -> float:
        """The mean variance of the arms: the BMT's prior variance."""
        return fmean(v for p in self.payoffs.values() for v in p.variances)

    @cached_property
    def id(self) -> str:
        """A hash of the fields that must agree for data to be pooled."""
        fields = serialise_design(self)
        keys = ("trials_per_round", "feedback_ms", "deadlines_ms", "shift", "payoffs")
        # Integers are parsed as floats, so that 400 and 400.0 hash alike.
        numbers = json.loads(json.dumps([fields[key] for key in keys]), parse_int=float)
        return "d" + hashlib.sha256(json.dumps(numbers, sort_keys=True).encode()).hexdigest()[:8]


def load_design(name_or_path: str | Path = "wu2019") -> Design:
    """Load a design file, or a bundled design by name.

    Parameters
    ----------
    name_or_path
        The path of a YAML file, or `wu2019`, `equal-spacing`, `short` or `deadline-sweep`.

    Returns
    -------
    The design. A key that the file omits has the paper's value.

    Raises
    ------
    InputError
        If the file is missing or invalid. The message gives the line and the remedy.
    """
    bundled_paths = {path.stem: path for path in sorted(BUNDLED_DIRECTORY.glob("*.yaml"))}
    path = Path(name_or_path)
    if not path.is_file():
        if str(name_or_path).lower() not in bundled_paths:
            raise InputError(
                f"{name_or_path} is neither a design file nor a bundled design. "
                f"Give the path of a YAML file, or one of: {', '.join(bundled_paths)}."
            )
        path = bundled_paths[str(name_or_path).lower()]
    root = read_yaml(path)
    if deadlines := root.as_mapping(_DESIGN_PARSERS).get("deadlines_ms"):
        _check_deadlines_for_typos(deadlines)
    design = _parse_design(root, path.stem)
    # `language` and `font` are relative to the design file, not to the working directory.
    directory = path.resolve().parent
    return replace(
        design,
        language="en" if design.language.lower() == "en" else str(directory / design.language),
        font=design.font and str(directory / design.font),
    )


def describe_design(design: Design) -> tuple[str, str]:
    """Summarise the design in two lines, from which an assistant can spot the wrong study."""
    deadlines = (
        f"{name} ({'no deadline' if deadline_ms is None else f'{deadline_ms:g} ms'})"
        for name, deadline_ms in design.deadlines_ms.items()
    )
    return (
        f"Design {design.name}: {design.n_rounds} round{'s' * (design.n_rounds != 1)} of "
        f"{design.trials_per_round} trial{'s' * (design.trials_per_round != 1)}; "
        f"payoffs {', '.join(design.payoffs)}",
        f"Time conditions: {', '.join(deadlines)}",
    )


def serialise_design(design: Design) -> dict[str, Any]:
    """Return every key of the design, as a run's record stores it."""
    return asdict(design)


def deserialise_design(fields: dict[str, Any], file_name: str = "the design") -> Design:
    """Invert `serialise_design`. Values are validated, but not checked for typos."""
    return _parse_design(parse_yaml(json.dumps(fields, ensure_ascii=False), file_name), "design")


def _parse_design(root: YamlEntry, default_name: str) -> Design:
    entries = root.as_mapping(_DESIGN_PARSERS)
    fields = {key: _DESIGN_PARSERS[key](entry) for key, entry in entries.items()}
    design = Design(**{"name": default_name, **fields})
    _check_consistency(design, root.file_name)
    return design


def _check_deadlines_for_typos(entry: YamlEntry) -> None:
    """Reject valid YAML that a typo made into other conditions. Stored records are exempt."""
    conditions = _parse_conditions(entry)
    for name, value in conditions.items():
        if not value.as_text():
            if re.fullmatch(r"[\d.]+ ?(ms)?", name):
                raise entry.make_error(
                    f"has {name} with no name. Write `name: deadline` for each condition, like "
                    "{short: 300, long: 600}, with no comma inside a number."
                )
            raise value.make_error(
                "has no value. After a colon, give the deadline in ms, or null for no deadline."
            )
        # `iti_ms` beside `limited` is a setting; `short_ms` beside `long_ms` is a condition.
        has_odd_suffix = re.fullmatch(r"\D+_ms", name) and any(
            not other.endswith("ms") and not conditions[other].is_null() for other in conditions
        )
        if has_odd_suffix or get_close_matches(name, _DESIGN_PARSERS, cutoff=0.85):
            raise value.make_error(
                "looks like a setting, but is inside deadlines_ms, where it would be a time "
                "condition. Move it to the start of its own line, or rename the condition."
            )


def _parse_duration_ms(entry: YamlEntry) -> float:
    # The lower limit catches seconds given for milliseconds.
    return entry.as_number(20, 60_000, "ms")


def _parse_keys(entry: YamlEntry) -> tuple[str, ...]:
    names = [item.as_text().lower() for item in entry.as_list(2, MAX_ARMS)]
    keys = tuple(PUNCTUATION_KEYS.get(name, name) for name in names)
    for key in keys:
        if not re.fullmatch(r"[a-z0-9_]{1,20}", key):
            raise entry.make_error(f'has "{key}". Name keys as PsychoPy does, like q, 1 or left.')
        if key in ("space", "escape"):
            raise entry.make_error(
                f"has {key}, which continues or pauses the task. Choose another key."
            )
        if keys.count(key) > 1:
            raise entry.make_error(f"has {key} twice. Give each arm its own key.")
    return keys


def _parse_key_labels(entry: YamlEntry) -> tuple[str, ...] | None:
    if entry.is_null():
        return None
    labels = tuple(item.as_text() for item in entry.as_list(2, MAX_ARMS))
    if not all(1 <= len(label) <= 12 for label in labels):
        raise entry.make_error("has a label that fits no key cap. Give each 1 to 12 characters.")
    return labels


def _parse_conditions(entry: YamlEntry) -> dict[str, YamlEntry]:
    conditions = entry.as_mapping()
    if not 1 <= len(conditions) <= MAX_CONDITIONS:
        raise entry.make_error(f"has {len(conditions)} conditions. Give 1 to {MAX_CONDITIONS}.")
    for name, value in conditions.items():
        if not re.fullmatch(r"\w[\w .-]{0,39}", name) or name in MISSING_VALUE_TOKENS:
            raise value.make_error(
                "cannot name a condition in a table. Use up to 40 letters, digits, - and _ "
                "(not NA, nan or null), and put a space after the colon."
            )
    return conditions


def _parse_shift(entry: YamlEntry) -> tuple[float, float]:
    low, high = (item.as_number(-1e5, 1e5) for item in entry.as_list(2, 2))
    if low > high:
        raise entry.make_error(f"runs backwards. Write [{high:g}, {low:g}].")
    return low, high


def _parse_payoff(entry: YamlEntry) -> Payoff:
    fields = entry.as_mapping(("means", "variances"))
    if len(fields) < 2:
        raise entry.make_error("is incomplete. Give both its means and its variances.")
    return Payoff(
        tuple(item.as_number(-1e5, 1e5) for item in fields["means"].as_list(2, MAX_ARMS)),
        tuple(item.as_number(0, 1e8) for item in fields["variances"].as_list(2, MAX_ARMS)),
    )


def _parse_payment(entry: YamlEntry) -> Payment:
    entries = entry.as_mapping(_PAYMENT_PARSERS)
    return Payment(**{key: _PAYMENT_PARSERS[key](value) for key, value in entries.items()})


_PAYMENT_PARSERS: dict[str, Callable[[YamlEntry], Any]] = {
    "base": lambda entry: entry.as_number(0, 1e7),
    "max_bonus": lambda entry: entry.as_number(0, 1e7),
    "exponent": lambda entry: entry.as_number(0.1, 20),
    "currency": YamlEntry.as_text,
    "decimals": lambda entry: entry.as_integer(0, 3),
}
_DESIGN_PARSERS: dict[str, Callable[[YamlEntry], Any]] = {
    "name": YamlEntry.as_text,
    "repetitions": lambda entry: entry.as_integer(1, 1000),
    "trials_per_round": lambda entry: entry.as_integer(1, 1000),
    "practice_trials": lambda entry: entry.as_integer(0, 100),
    "keys": _parse_keys,
    "key_labels": _parse_key_labels,
    "feedback_ms": _parse_duration_ms,
    "deadlines_ms": lambda entry: {
        name: None if value.is_null() else _parse_duration_ms(value)
        for name, value in _parse_conditions(entry).items()
    },
    "shift": _parse_shift,
    "payoffs": lambda entry: {
        name: _parse_payoff(value) for name, value in _parse_conditions(entry).items()
    },
    "payment": _parse_payment,
    "language": lambda entry: "en" if entry.is_null() else entry.as_text(),
    "font": lambda entry: None if entry.is_null() else entry.as_text(),
}


def _check_consistency(design: Design, file_name: str) -> None:
    if len(design.labels) != design.n_arms:
        raise InputError(
            f"{file_name}: key_labels does not match keys. Give {design.n_arms} labels."
        )
    for name, payoff in design.payoffs.items():
        if not len(payoff.means) == len(payoff.variances) == design.n_arms:
            raise InputError(
                f"{file_name}: payoffs.{name} has {len(payoff.means)} means and "
                f"{len(payoff.variances)} variances, but keys has {design.n_arms} keys. "
                "Give one mean and one variance for each key."
            )
        if min(payoff.means) + design.shift[0] < 1:
            raise InputError(
                f"{file_name}: with this shift, an arm of payoffs.{name} can have a mean below 1, "
                f"but rewards are at least 1. Start shift at {1 - min(payoff.means):g} or more."
            )
    if design.n_rounds * design.trials_per_round > MAX_TRIALS:
        raise InputError(
            f"{file_name}: the design has {design.n_rounds * design.trials_per_round:,} trials, "
            f"and the limit is {MAX_TRIALS:,}. Lower repetitions or trials_per_round."
        )
