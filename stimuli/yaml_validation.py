"""Parse and validate user-written YAML: designs and translations.

Every scalar stays a string until its key gives it a type, so `no`, `on` and `010` are not coerced.
"""

import difflib
import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import yaml

from stimuli.errors import InputError

MAX_BYTES = 100_000


@dataclass(frozen=True)
class YamlEntry:
    """A YAML node, with the file name and the dotted key that its error messages cite."""

    node: yaml.Node
    file_name: str
    key: str = ""

    def make_error(self, problem: str) -> InputError:
        line = self.node.start_mark.line + 1
        return InputError(f"{self.file_name}, line {line}: {self.key or 'the file'} {problem}")

    def is_null(self) -> bool:
        value = self.node.value
        return isinstance(value, str) and value.strip().lower() in ("", "~", "null", "none")

    def as_text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.make_error(
                "must be a single value. Put it in quotes if it has [ ], { } or :."
            )
        return self.node.value.strip()

    def as_number(self, minimum: float, maximum: float, unit: str = "") -> float:
        """Parse a decimal or a fraction such as 1/3, optionally followed by `unit`."""
        text = self.as_text()
        normalised = text.lower().removesuffix(unit).replace("−", "-")
        numerator, slash, denominator = normalised.partition("/")
        try:
            value = float(numerator) / (float(denominator) if slash else 1)
        except (ValueError, ZeroDivisionError):
            value = math.nan
        if not minimum <= value <= maximum:
            raise self.make_error(
                f'is "{text}". Give a number from {minimum:g} to {maximum:g}{unit and " " + unit}, '
                "with a point for decimals."
            )
        return value

    def as_integer(self, minimum: int, maximum: int) -> int:
        value = self.as_number(minimum, maximum)
        if not value.is_integer():
            raise self.make_error(f'is "{self.as_text()}". Give a whole number.')
        return int(value)

    def as_list(self, min_length: int, max_length: int) -> list["YamlEntry"]:
        if not isinstance(self.node, yaml.SequenceNode):
            raise self.make_error("must be a list. Write it in brackets with commas, like [a, b].")
        if not min_length <= (length := len(self.node.value)) <= max_length:
            expected = min_length if min_length == max_length else f"{min_length} to {max_length}"
            raise self.make_error(f"lists {length} values. Give {expected}, with commas.")
        return [YamlEntry(node, self.file_name, self.key) for node in self.node.value]

    def as_mapping(self, valid_keys: Collection[str] | None = None) -> dict[str, "YamlEntry"]:
        """Return the entries by lower-case key, rejecting duplicate and unknown keys."""
        if not isinstance(self.node, yaml.MappingNode):
            raise self.make_error("must hold `key: value` pairs, with a space after each colon.")
        entries: dict[str, YamlEntry] = {}
        for key_node, value_node in self.node.value:
            key = YamlEntry(key_node, self.file_name, self.key).as_text().lower()
            key_entry = YamlEntry(key_node, self.file_name, f"{self.key}.{key}".removeprefix("."))
            if key in entries:
                raise key_entry.make_error("is given twice. Remove one.")
            if valid_keys is not None and key not in valid_keys:
                advice = f"The valid keys here are {', '.join(valid_keys)}."
                if matches := difflib.get_close_matches(key, valid_keys, n=1, cutoff=0.7):
                    advice = f"The nearest is {matches[0]}; correct or remove it."
                raise key_entry.make_error(f"is not a known key. {advice}")
            entries[key] = YamlEntry(value_node, self.file_name, key_entry.key)
        return entries


def parse_yaml(content: bytes | str, file_name: str) -> YamlEntry:
    try:
        node = yaml.compose(content, yaml.BaseLoader) or yaml.compose("{}", yaml.BaseLoader)
    except yaml.reader.ReaderError:
        raise InputError(
            f"{file_name} is not UTF-8 text. Save it as UTF-8 in a text editor."
        ) from None
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        raise InputError(
            f"{file_name}, line {mark.line + 1 if mark else 1}: this is not YAML ({error.problem})."
            " Use plain spaces, not tabs, close each bracket, and quote text that has a colon."
        ) from None
    except RecursionError:
        raise InputError(f"{file_name} is nested too deeply. Check its brackets.") from None
    return YamlEntry(node, file_name)


def read_yaml(path: Path) -> YamlEntry:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 1000} kB. Check that it is the right file.")
    if not (content := path.read_bytes()).strip():
        raise InputError(f"{path} is empty. Check that it was saved, and is the right file.")
    return parse_yaml(content, str(path))
