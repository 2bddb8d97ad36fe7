"""Keep user-supplied text from being evaluated by a spreadsheet."""

import re

_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def escape_formula(text: str) -> str:
    """Prefix ' to a cell that starts with =, +, - or @, unless it is a plain negative number."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not _NEGATIVE_NUMBER.fullmatch(text) else text
