"""The participant's messages: one file per language, with placeholders for the design's values."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from stimuli.design import Design
from stimuli.errors import InputError
from stimuli.yaml_validation import YamlEntry, read_yaml

ENGLISH_PATH = Path(__file__).parent / "languages" / "en.yaml"
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
IMAGE_TAG = re.compile(r"\[(\w+)\]")
COMMON_IMAGE_TAGS = ("keys", "happy", "sad")
MAX_PAGE_CHARACTERS = 2000
OPTIONAL_KEYS = ("back", "call_assistant")  # absent from translations made for 0.1


@dataclass(frozen=True)
class Question:
    prompt: str
    answers: tuple[str, ...]
    correct_number: int  # from 1, like the key that selects it
    explanation: str


@dataclass(frozen=True)
class MessageCatalogue:
    """The templates of one language, and the design that fills their placeholders."""

    design: Design
    templates: dict[str, str]
    instructions: tuple[str, ...]
    questions: tuple[Question, ...]

    def format_message(self, key: str, **values: object) -> str:
        return self.format_template(self.templates[key], **values)

    def format_template(self, template: str, **values: object) -> str:
        """Substitute the placeholders, omitting each paragraph that has one whose value is None."""
        values = self._get_design_values() | values
        return "\n\n".join(
            PLACEHOLDER.sub(lambda match: str(values[match[1]]), paragraph)
            for paragraph in split_paragraphs(template)
            if all(values[name] is not None for name in PLACEHOLDER.findall(paragraph))
        )

    def format_number(self, value: float) -> str:
        return f"{value:g}".replace(".", self.templates["decimal_mark"])

    def format_money(self, amount: float) -> str:
        payment, templates = self.design.payment, self.templates
        digits = f"{amount:.{payment.decimals}f}".replace(".", templates["decimal_mark"])
        return (
            templates["money"].replace("{amount}", digits).replace("{currency}", payment.currency)
        )

    def format_bonus(self, amount: float) -> str | None:
        return self.format_money(amount) if self.design.payment.max_bonus else None

    def get_characters(self) -> set[str]:
        """Return every character that a page can show."""
        questions = [text for q in self.questions for text in (q.prompt, q.explanation, *q.answers)]
        text = "".join([*self.templates.values(), *self.instructions, *questions])
        text = IMAGE_TAG.sub("", PLACEHOLDER.sub("", text))
        return set(text + self.design.payment.currency + "0123456789/")

    def _get_design_values(self) -> dict[str, object]:
        design = self.design
        deadlines_ms = sorted({ms for ms in design.deadlines_ms.values() if ms is not None})
        return {
            "n_keys": design.n_arms,
            "rounds": design.n_rounds,
            "trials": design.trials_per_round,
            "deadlines": " / ".join(map(self.format_number, deadlines_ms)) or None,
            "base": self.format_money(design.payment.base) if design.payment.base else None,
            "max_bonus": self.format_bonus(design.payment.max_bonus),
        }


def split_paragraphs(text: str) -> list[str]:
    return [" ".join(part.split("\n")).strip() for part in re.split(r"\n\s*\n", text.strip())]


def load_catalogue(design: Design) -> MessageCatalogue:
    """Load the design's language file, which must have each required key of the English file."""
    path = ENGLISH_PATH if design.language == "en" else Path(design.language)
    if not path.is_file():
        raise InputError(
            f"The design's language is {path}, which is not a file. Write `en`, or the name of "
            f"a translated copy of {ENGLISH_PATH} that lies beside the design."
        )
    english = read_yaml(ENGLISH_PATH).as_mapping()
    entries = read_yaml(path).as_mapping(english)
    if missing := [key for key in english if key not in (*entries, *OPTIONAL_KEYS)]:
        raise InputError(
            f"{path} lacks {', '.join(missing)}. Copy from {ENGLISH_PATH} and translate."
        )
    instructions = map(_parse_template, entries.pop("instructions").as_list(1, 30))
    questions = [_parse_question(entry) for entry in entries.pop("questions").as_list(0, 20)]
    templates = {key: _parse_template(entries[key], english[key].as_text()) for key in entries}
    if "{amount}" not in templates["money"]:
        raise entries["money"].make_error("shows no amount. Put {amount} in it.")
    # No fallback is English: a bare arrow key, and the title "Please call the assistant".
    templates.setdefault("back", "")
    title = split_paragraphs(templates["cannot_save"])[0]
    templates.setdefault("call_assistant", IMAGE_TAG.sub("", title))
    has_deadline = any(design.deadlines_ms.values())
    return MessageCatalogue(
        design,
        templates,
        tuple(page for page in instructions if has_deadline or "{deadlines}" not in page),
        tuple(q for q in questions if has_deadline or "{deadlines}" not in repr(q)),
    )


def _parse_question(entry: YamlEntry) -> Question:
    fields = entry.as_mapping(("ask", "answers", "correct", "explain"))
    if len(fields) < 4:
        raise entry.make_error(
            "has an incomplete question. Give ask, answers, correct and explain."
        )
    answers = tuple(map(_parse_template, fields["answers"].as_list(2, 6)))
    number = fields["correct"].as_integer(1, len(answers))
    return Question(
        _parse_template(fields["ask"]), answers, number, _parse_template(fields["explain"])
    )


def _parse_template(entry: YamlEntry, english: str = "") -> str:
    """Validate a template: it may use the common placeholders and tags, and those of `english`."""
    template = unicodedata.normalize("NFC", entry.as_text())
    if not 1 <= len(template) <= MAX_PAGE_CHARACTERS:
        raise entry.make_error(f"has {len(template)} characters. Give 1 to {MAX_PAGE_CHARACTERS}.")
    valid_names = PLACEHOLDER.findall(english)
    if "amount" not in valid_names:
        valid_names += ["n_keys", "rounds", "trials", "deadlines", "base", "max_bonus"]
    for name in PLACEHOLDER.findall(template):
        if name not in valid_names:
            choices = ", ".join(f"{{{name}}}" for name in sorted(set(valid_names)))
            raise entry.make_error(
                f"uses {{{name}}}, which is not known here. Use one of {choices}."
            )
    valid_tags = {*COMMON_IMAGE_TAGS, *IMAGE_TAG.findall(english)}
    for paragraph in split_paragraphs(template):
        tag = IMAGE_TAG.search(paragraph)
        if tag and (tag[0] != paragraph or tag[1] not in valid_tags):
            raise entry.make_error(
                f"uses {tag[0]}. A picture is one of {', '.join(sorted(valid_tags))}, "
                "in brackets, with a blank line before and after it."
            )
    return template
