"""Format numbers, lists and parameter names for messages and reports."""

import ast
import math
import re
from collections.abc import Iterable, Mapping

_PARAMETER_PATTERN = re.compile(r"`([a-z][a-z0-9_]*)(?:=([^`]+))?`")


def format_number(value: float, digits: int = 3) -> str:
    """Format `value` to `digits` significant figures, with a Unicode minus; NaN gives ""."""
    if math.isnan(value):
        return ""
    if abs(value) >= 10 ** (digits - 1) or value == round(value):
        text = f"{value:,.0f}" if abs(value) < 1e9 else f"{value:.2g}"
    else:
        text = f"{value:#.{digits}g}".rstrip(".")
    return "0" if value == 0 else text.replace("-", "−")


def format_p_value(p: float) -> str:
    return "" if math.isnan(p) else "< .001" if p < 0.001 else f"{p:.3f}".removeprefix("0")


def format_bayes_factor(bf10: float) -> str:
    return "> 1,000" if bf10 > 1000 else "< 0.001" if bf10 < 0.001 else format_number(bf10, 2)


def format_t_test(row: Mapping[str, float]) -> str:
    """Format a result row as `t(98) = 3.12, p = .002, d = 0.31, BF₁₀ = 10`."""
    return (
        f"t({format_number(row['df'])}) = {format_number(row['statistic'])}, "
        f"{format_relation('p', format_p_value(row['p']))}, d = {format_number(row['d'], 2)}, "
        f"{format_relation('BF₁₀', format_bayes_factor(row['bf10']))}"
    )


def format_relation(name: str, value: str) -> str:
    """Join `name` and `value` with "=", unless `value` starts with an inequality sign."""
    return f"{name} {value}" if value[0] in "<>" else f"{name} = {value}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Iterable[object], max_count: int = 8) -> str:
    """Format `items` as "a, b and c", truncated after `max_count`."""
    labels = [str(item) for item in items]
    if len(labels) > max_count:
        labels[max_count:] = [f"{len(labels) - max_count:,} more"]
    return " and ".join(filter(None, [", ".join(labels[:-1]), *labels[-1:]]))


def format_as_options(message: str) -> str:
    """Translate the Python parameters in `message`, written in backticks, into command options.

    `max_rt_ms` becomes --max-rt-ms, `missing=[-99]` becomes --missing=-99, `pool_designs=True`
    becomes --pool-designs, and `columns={"rt_s": "RT"}` becomes --column rt_s=RT.
    """

    def format_option(match: re.Match[str]) -> str:
        option = "--" + {"columns": "column"}.get(match[1], match[1]).replace("_", "-")
        try:
            value = ast.literal_eval(match[2] or "True")
        except (SyntaxError, ValueError):  # a placeholder, such as X
            value = match[2]
        if value is True:
            return option
        if isinstance(value, dict):
            return " ".join(f"{option} {_quote_spaces(f'{k}={v}')}" for k, v in value.items())
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        return f"{option}{'=' if text.startswith('-') else ' '}{_quote_spaces(text)}"

    return _PARAMETER_PATTERN.sub(format_option, message)


def _quote_spaces(argument: str) -> str:
    return f'"{argument}"' if " " in argument else argument
