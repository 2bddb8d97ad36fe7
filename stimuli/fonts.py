"""Load fonts, and check their glyph coverage before a session starts."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from PIL import ImageFont, features

from stimuli.errors import InputError

BUNDLED_FONT = str(Path(__file__).parent / "typeface" / "DejaVuSans.ttf")
HAS_TEXT_SHAPING = features.check("raqm")


@lru_cache(maxsize=64)
def load_font(path: str, size_px: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, max(size_px, 1))


def check_glyphs(path: str, characters: Iterable[str]) -> None:
    """Raise InputError if the font lacks a character, or Pillow cannot shape its script."""
    try:
        font = load_font(path, 40)
    except OSError:
        raise InputError(
            f"The design's font, {path}, is not a font file. Name a .ttf or .otf file that lies "
            "beside the design."
        ) from None
    visible = sorted({c for c in characters if unicodedata.category(c)[0] not in "CZ"})
    fallback_glyph = bytes(font.getmask("\uffff"))  # no font has this character
    if missing := [c for c in visible if bytes(font.getmask(c)) == fallback_glyph]:
        examples = ", ".join(f"{c} (U+{ord(c):04X})" for c in missing[:8])
        raise InputError(
            f"{path} cannot draw {len(missing)} of the characters in the texts or key labels: "
            f"{examples}. Put a font that has them beside the design, and name it with `font:`."
        )
    if not HAS_TEXT_SHAPING and any(
        unicodedata.bidirectional(c) in ("R", "AL") or unicodedata.category(c) == "Mc"
        for c in visible
    ):
        raise InputError(
            "The texts are in a script whose letters join or run right to left, and this Python's "
            "Pillow cannot lay those out. Install the FriBiDi library, which Pillow then finds."
        )
