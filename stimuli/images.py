"""Draw key caps, faces and rewards at the screen's resolution."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from PIL import Image, ImageDraw

from stimuli.fonts import BUNDLED_FONT, load_font

BACKGROUND_COLOUR = "#ffffff"
TEXT_COLOUR = "#1c1c1c"
GREY = "#666666"
ORANGE = "#b86e00"
GREEN = "#007a5a"
BLUE = "#1f5fbf"
RED = "#b3261e"
# Fictitious: none is a real currency's sign, and none resembles a digit.
CURRENCY_SIGNS = "ψξζλφΩΨΞΔΣΠΦΓΛϖϗϠϪϢϰЖДЩЮЯѦѪѰЂЉЊЋҨѢѤѬѠȸȹǶƕƱƔʬЏҖԖ"
SUPERSAMPLING = 3  # shapes are drawn at this scale and then reduced, to antialias them


def get_currency_sign(index: int) -> str:
    return CURRENCY_SIGNS[index % len(CURRENCY_SIGNS)]


def create_canvas(width_px: int, height_px: int) -> Image.Image:
    return Image.new("RGB", (width_px, height_px), BACKGROUND_COLOUR)


@lru_cache(maxsize=64)
def draw_key_cap(label: str, font_path: str, size_px: int, highlight: bool = False) -> Image.Image:
    size = size_px * SUPERSAMPLING
    image = create_canvas(size, size)
    draw = ImageDraw.Draw(image)
    side_fill, top_fill = ("#7cc4ad", "#d5f2e7") if highlight else ("#b4b7bc", "#f1f2f4")
    stroke = max(size // 70, 1)
    draw.rounded_rectangle((0, 0, size - 1, size - 1), size * 0.15, side_fill, "#55585e", stroke)
    top_box = (size * 0.11, size * 0.06, size * 0.89, size * 0.8)
    draw.rounded_rectangle(top_box, size * 0.1, top_fill, "#94979d", stroke)
    height = size * 0.46
    height *= min(1, size * 0.64 / max(load_font(font_path, int(height)).getlength(label), 1))
    draw.text((size / 2, size * 0.43), label, TEXT_COLOUR, load_font(font_path, int(height)), "mm")
    return image.reduce(SUPERSAMPLING)


def draw_key_row(
    labels: Sequence[str],
    font_path: str,
    size_px: int,
    max_width_px: int,
    highlighted_indices: Collection[int] = (),
) -> Image.Image:
    """Draw the key caps side by side, scaled down if they would exceed `max_width_px`."""
    size_px = min(size_px, int(max_width_px / (1.25 * len(labels))))
    step = int(size_px * 1.25)
    row = create_canvas(step * (len(labels) - 1) + size_px, size_px)
    for i, label in enumerate(labels):
        row.paste(draw_key_cap(label, font_path, size_px, i in highlighted_indices), (i * step, 0))
    return row


@lru_cache(maxsize=16)
def draw_face(is_happy: bool, size_px: int) -> Image.Image:
    size = size_px * SUPERSAMPLING
    image = create_canvas(size, size)
    draw = ImageDraw.Draw(image)
    stroke = round(size * 0.055)
    draw.ellipse((0, 0, size - 1, size - 1), outline=TEXT_COLOUR, width=stroke)
    for x in (0.36, 0.64):
        eye_box = ((x - 0.055) * size, 0.27 * size, (x + 0.055) * size, 0.46 * size)
        draw.ellipse(eye_box, TEXT_COLOUR)
    top, start_angle, end_angle = (0.22, 25, 155) if is_happy else (0.58, 215, 325)
    mouth_box = (0.21 * size, top * size, 0.79 * size, (top + 0.58) * size)
    draw.arc(mouth_box, start_angle, end_angle, TEXT_COLOUR, stroke)
    return image.reduce(SUPERSAMPLING)


def draw_amount(text: str, size_px: int, strike_through: bool = False) -> Image.Image:
    font = load_font(BUNDLED_FONT, size_px)
    width = int(font.getlength(text) + size_px * 0.5)
    image = create_canvas(width, int(size_px * 1.3))
    draw = ImageDraw.Draw(image)
    draw.text((width / 2, size_px), text, TEXT_COLOUR, font, "ms")
    if strike_through:
        # Thin enough to leave the number legible: a late reward is still learned from.
        draw.line((0, size_px * 0.64, width, size_px * 0.64), TEXT_COLOUR, max(size_px // 18, 1))
    return image


def stack_images(images: Sequence[Image.Image], gap_px: int) -> Image.Image:
    """Stack the images vertically, centred."""
    width = max(image.width for image in images)
    height = sum(image.height for image in images) + gap_px * (len(images) - 1)
    column = create_canvas(width, height)
    y = 0
    for image in images:
        column.paste(image, ((width - image.width) // 2, y))
        y += image.height + gap_px
    return column


def draw_feedback(reward: int, currency_sign: str, is_late: bool, face_px: int) -> Image.Image:
    amount = draw_amount(f"{reward}\u2009{currency_sign}", face_px // 2, strike_through=is_late)
    return stack_images([draw_face(not is_late, face_px), amount], face_px // 12)
