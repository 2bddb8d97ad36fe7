from dataclasses import replace

import pytest
import yaml

from stimuli import fonts, images
from stimuli.design import Design, Payment, load_design
from stimuli.errors import InputError
from stimuli.fonts import BUNDLED_FONT, check_glyphs
from stimuli.localisation import ENGLISH_PATH, load_catalogue


@pytest.fixture
def translate(tmp_path):
    def translate(old, new):
        english = ENGLISH_PATH.read_text(encoding="utf-8")
        assert old in english
        (tmp_path / "translation.yaml").write_text(english.replace(old, new), encoding="utf-8-sig")
        (tmp_path / "design.yaml").write_text("language: translation.yaml")
        return load_catalogue(load_design(tmp_path / "design.yaml"))

    return translate


def format_instructions(design):
    catalogue = load_catalogue(design)
    return " ".join(map(catalogue.format_template, catalogue.instructions))


def test_instructions_use_design_values():
    design = Design(repetitions=3, trials_per_round=12, deadlines_ms={"a": 650, "b": None})
    text = format_instructions(replace(design, payment=Payment(800, 500, 4, "¥", 0)))
    for phrase in ("24 rounds", "12 choices", "650 milliseconds", "¥800", "up to ¥500"):
        assert phrase in text


def test_instructions_omit_absent_deadline_and_bonus():
    design = Design(deadlines_ms={"free": None}, payment=Payment(max_bonus=0))
    assert "limit" not in format_instructions(design)
    assert "bonus" not in format_instructions(design)
    assert (len(load_catalogue(design).questions), len(load_catalogue(Design()).questions)) == (
        2,
        3,
    )


def test_format_money_uses_translated_pattern(translate):
    catalogue = translate(
        '"{currency}{amount}"\ndecimal_mark: "."', '"{amount} {currency}"\ndecimal_mark: ","'
    )
    assert catalogue.format_money(3.5) == "3,50 $"


def test_bundled_font_covers_currency_signs_and_other_scripts(translate):
    assert len(set(images.CURRENCY_SIGNS)) >= 42
    catalogue = translate("Welcome", "Bienvenue, élève Größe Добро пожаловать Καλώς ήρθατε")
    assert set("éßжώ") <= catalogue.get_characters()
    check_glyphs(BUNDLED_FONT, catalogue.get_characters() | set(images.CURRENCY_SIGNS))


def test_check_glyphs_rejects_missing_character(translate):
    with pytest.raises(InputError, match=r"欢 \(U\+6B22\).*font:"):
        check_glyphs(BUNDLED_FONT, translate("Welcome", "欢迎").get_characters())


def test_check_glyphs_rejects_right_to_left_text_without_shaping(monkeypatch):
    monkeypatch.setattr(fonts, "HAS_TEXT_SHAPING", False)
    with pytest.raises(InputError, match="FriBiDi"):
        check_glyphs(BUNDLED_FONT, "שלום")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{rounds} rounds", "{Runden} Runden", r"line \d+: instructions uses \{Runden\}"),
        ("[happy]", "[froh]", r"uses \[froh\]"),
        ("wrong_answer: Not quite", "", "lacks wrong_answer"),
        ("correct: 2", "correct: 4", "from 1 to 3"),
    ],
)
def test_load_catalogue_rejects_invalid_translation(translate, old, new, message):
    with pytest.raises(InputError, match=message):
        translate(old, new)


def test_translation_without_optional_keys_falls_back_on_its_own_text(tmp_path):
    fields = yaml.safe_load(ENGLISH_PATH.read_bytes())
    del fields["back"], fields["call_assistant"]
    fields["cannot_save"] = "Bitte rufen Sie die Versuchsleitung\n\nNichts ist verloren."
    (tmp_path / "de.yaml").write_text(yaml.safe_dump(fields))
    catalogue = load_catalogue(Design(language=str(tmp_path / "de.yaml")))
    assert catalogue.format_message("call_assistant") == "Bitte rufen Sie die Versuchsleitung"
    assert catalogue.format_message("back") == ""
