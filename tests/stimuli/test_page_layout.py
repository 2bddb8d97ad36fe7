import math

import numpy as np
import pytest

from stimuli.fonts import BUNDLED_FONT, load_font
from stimuli.page_layout import Page, draw_page, wrap_text


def test_wrap_text_breaks_text_without_spaces():
    font = load_font(BUNDLED_FONT, 20)
    lines = wrap_text("ж" * 200, font, 300)
    assert "".join(lines) == "ж" * 200
    assert max(map(font.getlength, lines)) <= 300


@pytest.mark.parametrize("unit_px", [4.8, 21.6])
def test_draw_page_shrinks_long_text_to_fit(unit_px):
    page = Page("Title\n\n[keys]\n\n" + "A long translation. " * 95)
    text_mask = (
        np.array(draw_page(page, tuple("1234567890"), BUNDLED_FONT, unit_px).convert("L")) < 200
    )
    margin = math.ceil(unit_px)
    assert text_mask[margin:-margin, margin:-margin].sum() == text_mask.sum() > 0


def test_form_field_keeps_its_size_and_shows_end_of_long_value():
    def draw_form(value):
        return draw_page(Page("Form", fields=(("Note", value),)), (), BUNDLED_FONT, 6)

    assert draw_form("a" + "x" * 199) == draw_form("b" + "x" * 199)
    assert draw_form("x" * 199 + "a") != draw_form("x" * 199 + "b")
