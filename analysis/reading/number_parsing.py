"""Parse numbers as spreadsheets write them, with either decimal mark. Ambiguity is an error."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

MAX_MAGNITUDE = 1e15
_GROUPED_DIGITS = {mark: rf"[1-9]\d{{0,2}}(?:[{mark} '’]\d{{3}})+" for mark in ".,"}
_NUMBER_PATTERNS = {
    mark: re.compile(rf"[-+]?(?:{_GROUPED_DIGITS[other]}|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}


def parse_plain_numbers(cells: np.ndarray) -> np.ndarray | None:
    """Parse `cells` at once if each is empty or in Python's notation; otherwise return None."""
    try:
        values = np.where(cells == "", "nan", cells).astype(float)
    except ValueError:
        return None
    return None if (np.abs(values) > MAX_MAGNITUDE).any() or "_" in "".join(cells) else values


def find_decimal_marks(cells: Iterable[str]) -> str:
    """Return the marks that some cell can only be using as a decimal mark: "", ".", "," or both."""
    candidates = (_parse_by_mark(cell) for cell in cells if "." in cell or "," in cell)
    return "".join(sorted({mark for values in candidates if len(values) == 1 for mark in values}))


def parse_number(cell: str, decimal_marks: str) -> float:
    """Parse `cell`, given the file's `decimal_marks` ("?" trusts a point).

    Raises ValueError with the cause and remedy.
    """
    if cell.isdecimal() and len(cell) < 16:
        return float(cell)
    values = _parse_by_mark(cell)
    if not values:
        raise ValueError("not a number. Correct the cell, or empty it.")
    if len(set(values.values())) == 1:
        value = next(iter(values.values()))
    elif decimal_marks in values:
        value = values[decimal_marks]
    elif decimal_marks == "?" and "." in cell:
        value = values["."]
    else:
        low, high = sorted(values.values(), key=abs)
        raise ValueError(
            f"which could be {low:g} or {high:g}. Save the file with decimal points and no "
            "thousands separators, or as .xlsx."
        )
    if abs(value) > MAX_MAGNITUDE:
        raise ValueError("too large to be a measurement. Correct the cell, or empty it.")
    return value


def normalise_integer(label: str) -> str:
    """Return "2" for "2", "02", "2.0" or "2,00", and any other label unchanged."""
    with suppress(ValueError):
        if (value := parse_number(label, "")).is_integer():
            return str(int(value))
    return label


def _parse_by_mark(cell: str) -> dict[str, float]:
    """Return the value of `cell` under each decimal mark with which it is a number."""
    cell = " ".join(unicodedata.normalize("NFKC", cell).replace("−", "-").split())
    values = {}
    for mark, pattern in _NUMBER_PATTERNS.items():
        if pattern.fullmatch(cell) and re.match(r"[-+]?[.,]?\d", cell):
            digits = re.sub(rf"[^-+\deE{mark}]", "", cell)
            values[mark] = float(digits.replace(",", "."))
    return values
