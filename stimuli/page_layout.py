"""Lay out a page of text and images. Lengths are in units of 1% of the page's height."""

from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

from stimuli import images
from stimuli.fonts import BUNDLED_FONT, load_font
from stimuli.images import BACKGROUND_COLOUR, BLUE, GREY, RED, TEXT_COLOUR, create_canvas
from stimuli.localisation import IMAGE_TAG, split_paragraphs

PAGE_WIDTH = 124


@dataclass(frozen=True)
class Page:
    """The first paragraph of `text` is the title. A paragraph such as [keys] is an image."""

    text: str
    heading: str = ""
    footer: str = ""
    title_colour: str = TEXT_COLOUR
    answers: tuple[str, ...] = ()
    table: tuple[tuple[str, str], ...] = ()
    fields: tuple[tuple[str, str], ...] = ()  # each text field's label and value
    active_field_index: int | None = None
    notes: tuple[str, ...] = ()  # this and `alert` are for the assistant, so in the bundled font
    alert: str = ""
    back_label: str | None = None  # shown beside a left arrow key; None hides the key too
    currency_sign: str = images.CURRENCY_SIGNS[0]
    points: int = 0
    highlighted_keys: frozenset[int] = frozenset()


def draw_page(page: Page, labels: tuple[str, ...], font_path: str, unit_px: float) -> Image.Image:
    width, height = int(PAGE_WIDTH * unit_px), int(96 * unit_px)
    body_unit_px = unit_px
    body = _draw_body(page, labels, font_path, body_unit_px, width)
    while body.height > 78 * unit_px and body_unit_px > unit_px / 4:  # a translation may be longer
        body_unit_px *= 0.9
        body = _draw_body(page, labels, font_path, body_unit_px, width)
    image = create_canvas(width, height)
    image.paste(body, ((width - body.width) // 2, (height - body.height) // 2))
    for text, y in ((page.heading, 4.5), (page.footer, 91.5)):
        if text:
            line = _draw_text(text, font_path, 2.9 * unit_px, width, GREY)
            image.paste(line, (0, int(y * unit_px - line.height / 2)))
    if page.back_label is not None:
        key_cap = images.draw_key_cap("←", BUNDLED_FONT, int(6 * unit_px))
        label = _draw_text(page.back_label, font_path, 2.9 * unit_px, width // 3, GREY, True)
        hint = _draw_table([(key_cap, label)], int(1.5 * unit_px), 0)
        image.paste(hint, (int(2 * unit_px), int(1.5 * unit_px)))
    return image


def _draw_body(
    page: Page, labels: tuple[str, ...], font_path: str, unit_px: float, width_px: int
) -> Image.Image:
    text_width = int(width_px * 0.88)

    def draw_tag(name: str) -> Image.Image:
        sign = page.currency_sign
        if name == "keys":
            size_px = int(15 * unit_px)
            return images.draw_key_row(labels, font_path, size_px, width_px, page.highlighted_keys)
        if name in ("happy", "sad"):
            return images.draw_feedback(62, sign, name == "sad", int(14 * unit_px))
        text = sign if name == "sign" else f"{page.points}\u2009{sign}"
        return images.draw_amount(text, int(11 * unit_px))

    def draw_cell(text: str, size: float, share: float, colour: str = TEXT_COLOUR) -> Image.Image:
        return _draw_text(text, font_path, size * unit_px, int(text_width * share), colour, True)

    blocks = []
    title_style = (4.2 if page.answers else 5.6, page.title_colour)
    for i, paragraph in enumerate(split_paragraphs(page.text)):
        if tag := IMAGE_TAG.fullmatch(paragraph):
            blocks.append(draw_tag(tag[1]))
        else:
            size, colour = (3.4, TEXT_COLOUR) if i else title_style
            blocks.append(_draw_text(paragraph, font_path, size * unit_px, text_width, colour))
    if page.answers:
        rows = [
            (images.draw_key_cap(str(n), BUNDLED_FONT, int(7 * unit_px)), draw_cell(text, 3.4, 0.8))
            for n, text in enumerate(page.answers, 1)
        ]
        blocks.append(_draw_table(rows, int(3 * unit_px), int(3 * unit_px)))
    if page.table:
        rows = [(draw_cell(k, 3.2, 0.4, GREY), draw_cell(v, 3.2, 0.5)) for k, v in page.table]
        blocks.append(_draw_table(rows, int(4 * unit_px), int(1.4 * unit_px)))
    if page.fields:
        rows = [
            (draw_cell(label, 3.2, 0.4), _draw_field(value, unit_px, i == page.active_field_index))
            for i, (label, value) in enumerate(page.fields)
        ]
        blocks.append(_draw_table(rows, int(4 * unit_px), int(1.4 * unit_px)))
    if page.notes:
        lines = [_draw_text(n, BUNDLED_FONT, 2.4 * unit_px, width_px, GREY) for n in page.notes]
        blocks.append(images.stack_images(lines, 0))
    if page.alert:
        blocks.append(_draw_text(page.alert, BUNDLED_FONT, 2.6 * unit_px, text_width, RED))
    return images.stack_images(blocks, int(3.6 * unit_px))


def _draw_field(value: str, unit_px: float, is_active: bool) -> Image.Image:
    """Draw a text box. A value that is too long scrolls, so that its end stays visible."""
    width, height, padding = int(56 * unit_px), int(6 * unit_px), int(1.5 * unit_px)
    font = load_font(BUNDLED_FONT, int(3.2 * unit_px))
    while value and font.getlength(value) > width - 2 * padding:
        value = value[1:]
    image = create_canvas(width, height)
    draw = ImageDraw.Draw(image)
    stroke = max(int(unit_px * (0.4 if is_active else 0.15)), 1)
    fill, outline = (BACKGROUND_COLOUR, BLUE) if is_active else ("#f6f7f8", "#94979d")
    draw.rounded_rectangle((0, 0, width - 1, height - 1), int(0.8 * unit_px), fill, outline, stroke)
    draw.text((padding, height // 2), value, TEXT_COLOUR, font, "lm")
    if is_active:
        caret_x = padding + font.getlength(value) + stroke
        draw.line((caret_x, height * 0.2, caret_x, height * 0.8), TEXT_COLOUR, max(stroke // 2, 1))
    return image


def _draw_table(
    rows: list[tuple[Image.Image, Image.Image]], column_gap_px: int, row_gap_px: int
) -> Image.Image:
    right_x = max(left.width for left, _ in rows) + column_gap_px
    width = right_x + max(right.width for _, right in rows)
    row_images = []
    for left, right in rows:
        row = create_canvas(width, max(left.height, right.height))
        row.paste(left, (0, (row.height - left.height) // 2))
        row.paste(right, (right_x, (row.height - right.height) // 2))
        row_images.append(row)
    return images.stack_images(row_images, row_gap_px)


def _draw_text(
    text: str, font_path: str, size_px: float, width_px: int, colour: str, align_left: bool = False
) -> Image.Image:
    font = load_font(font_path, int(size_px))
    lines = wrap_text(text, font, width_px)
    if align_left:
        width_px = int(max(map(font.getlength, lines))) + 2
    line_height = int(size_px * 1.45) + 1
    image = create_canvas(width_px, line_height * len(lines))
    draw = ImageDraw.Draw(image)
    x, anchor = (0, "lm") if align_left else (width_px // 2, "mm")
    for i, line in enumerate(lines):
        draw.text((x, int(line_height * (i + 0.5))), line, colour, font, anchor)
    return image


def wrap_text(text: str, font: ImageFont.FreeTypeFont, width_px: int) -> list[str]:
    """Break lines at spaces, or between any characters of a word wider than `width_px`."""
    lines = [""]
    for word in text.replace("\n", " ").split(" "):
        segments = [word] if font.getlength(word) <= width_px else list(word)
        for i, segment in enumerate(segments):
            candidate = lines[-1] + (" " if lines[-1] and i == 0 else "") + segment
            if font.getlength(candidate) <= width_px:
                lines[-1] = candidate
            else:
                lines.append(segment)
    return lines
