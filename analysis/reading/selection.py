"""Evaluate `where`: a pandas query that may only compare and combine the table's columns."""

import ast
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from analysis.formatting import format_list
from analysis.reading.row_pool import fold_label
from stimuli.errors import InputError

_TOKEN = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`|([&|])""")
_FUNCTIONS = {"abs", "exp", "log", "sqrt"}
_METHODS = {"abs", "between", "isin", "isna", "isnull", "notna", "notnull"}
_METHODS |= {"str", "contains", "startswith", "endswith"}
_SYNTAX = (
    *(ast.Expression, ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Attribute),
    *(ast.Name, ast.Constant, ast.List, ast.Tuple, ast.Load),
    *(ast.boolop, ast.operator, ast.unaryop, ast.cmpop),
)


def evaluate_where(
    rows: pd.DataFrame, where: str | None, aliases: Mapping[str, tuple[str, float]] | None = None
) -> np.ndarray:
    """Return the mask of the rows that `where` selects.

    Parameters
    ----------
    rows
        The table to query.
    where
        A pandas query, or None for all rows.
    aliases
        Other names for columns, each with a factor that converts the column to its unit.

    Returns
    -------
    A boolean array with at least one True.
    """
    if where is None:
        return np.ones(len(rows), bool)
    try:
        expression, columns = _compile_query(where, rows, aliases or {})
        mask = pd.eval(
            expression, engine="python", resolvers=[columns], local_dict={}, global_dict={}
        )
        if not (isinstance(mask, pd.Series) and pd.api.types.is_bool_dtype(mask)):
            raise ValueError("it is not true or false for each trial")
        if not mask.any():
            raise ValueError("it selects no trial")
    except Exception as error:  # pandas raises many types for an invalid expression
        cause = str(error.msg if isinstance(error, SyntaxError) else error).rstrip(".")
        raise InputError(
            f'`where` is "{where.replace("`", "ˋ")}", but {cause}. Write a pandas query of the '
            "columns, such as \"trial > 10 and time_condition == 'limited'\"."
        ) from None
    return mask.to_numpy(bool, na_value=False)


def _compile_query(
    where: str, rows: pd.DataFrame, aliases: Mapping[str, tuple[str, float]]
) -> tuple[str, dict[str, pd.Series]]:
    """Check the syntax against an allow-list, and return the expression with its columns."""
    quoted_names: dict[str, str] = {}

    def replace_token(match: re.Match[str]) -> str:
        if match[2] is not None:
            quoted_names[placeholder := f"quoted_{len(quoted_names)}_"] = match[2]
            return placeholder
        return match[1] or {"&": " and ", "|": " or "}[match[3]]  # with pandas' precedence

    try:
        tree = ast.parse(_TOKEN.sub(replace_token, where).strip(), mode="eval")
    except SyntaxError as error:
        raise ValueError(f"it cannot be parsed ({error.msg})") from None
    nodes = list(ast.walk(tree))
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    columns = {}
    for node in nodes:
        if isinstance(node, ast.Name) and node not in functions:
            columns[node.id] = _get_column(rows, quoted_names.get(node.id, node.id), aliases)
        elif (
            not isinstance(node, _SYNTAX)
            or (isinstance(node, ast.Name) and node.id not in _FUNCTIONS)
            or (isinstance(node, ast.Attribute) and node.attr not in _METHODS)
        ):
            raise ValueError(f"{ast.unparse(node)} is not allowed in it")
    for node in nodes:
        match node:
            case (
                ast.Compare(
                    ast.Name(name), [ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()], [value]
                )
                | ast.Compare(value, [ast.Eq() | ast.NotEq()], [ast.Name(name)])
                | ast.Call(ast.Attribute(ast.Name(name), "isin"), [value])
            ):
                for item in getattr(value, "elts", [value]):
                    if isinstance(item, ast.Constant):
                        item.value = _match_value(item.value, columns[name])
    return ast.unparse(tree), columns


def _get_column(
    rows: pd.DataFrame, name: str, aliases: Mapping[str, tuple[str, float]]
) -> pd.Series:
    """Return a column for querying. Labels that are all distinct numbers become numbers."""
    column_name, factor = (name, 1) if name in rows else aliases.get(name, (name, 1))
    if column_name not in rows:
        names = format_list((x for x in rows if not x.startswith("_")), 40)
        raise ValueError(f"there is no column {name} (there are {names}); text needs quotes")
    column = rows[column_name]
    if isinstance(column.dtype, pd.CategoricalDtype) or column_name == "participant":
        codes, labels = pd.factorize(column)
        numbers = pd.to_numeric(np.asarray(labels, object), errors="coerce")
        if pd.isna(numbers).any() or len(set(numbers)) < len(labels):
            return column.astype("str")
        return pd.Series(np.append(numbers, np.nan)[codes], rows.index, name=name)
    return column if factor == 1 else column * factor


def _match_value(value: Any, column: pd.Series) -> Any:
    """Convert a constant to the type and spelling of `column`; a mismatch would select nothing."""
    if pd.api.types.is_numeric_dtype(column):
        if isinstance(value, str) and not re.fullmatch(r"-?\d+(\.\d*)?", value):
            raise ValueError(f"{column.name} holds numbers, not {value!r}")
        return float(value) if isinstance(value, str) else value
    labels = sorted(column.dropna().unique(), key=str)
    matches = [label for label in labels if fold_label(str(label)) == fold_label(str(value))]
    if not matches:
        raise ValueError(f"{column.name} is never {value!r} (it is {format_list(labels)})")
    return value if value in matches else matches[0]
