import time
from dataclasses import replace

from stimuli.fonts import BUNDLED_FONT
from stimuli.page_layout import Page, draw_page


def wait_until_shown(driver, page):
    expected, deadline_s = draw_page(page, (), BUNDLED_FONT, 6), time.monotonic() + 30
    while not driver.is_showing(expected):
        assert time.monotonic() < deadline_s


def test_form_shows_fields_design_data_directory_and_focus_state(lab):
    design_path = lab.write_design(deadlines_ms="{fast: 300, slow: null}")
    driver = lab.launch(
        *lab.get_program(), "run", "--design", design_path, "--out", lab.data_directory
    )
    driver.wait_for_screen("form")
    driver.type_keys("p", "7", "Tab")
    optional = [(f"{name} (optional)", "") for name in ("Age", "Gender", "Handedness", "Note")]
    page = Page(
        "New participant",
        "For the assistant",
        "Tab: next field     Enter: start     Esc: close",
        fields=(("Participant ID", "p7"), *optional),
        active_field_index=1,
        notes=(
            "Design design: 2 rounds of 4 trials; payoffs igt",
            "Time conditions: fast (300 ms), slow (no deadline)",
            f"Data folder: {lab.data_directory}",
            "After the debrief, press Enter for your summary.",
        ),
    )
    wait_until_shown(driver, page)

    other_window = driver.display.screen().root.create_window(0, 0, 1, 1, 0, 0)
    other_window.map()
    other_window.set_input_focus(2, 0)  # revert to the parent, at the current time
    alert = "Click on this window before you type."
    wait_until_shown(driver, replace(page, active_field_index=None, alert=alert))
    driver.click()
    wait_until_shown(driver, page)
    driver.tap("Escape")
    assert driver.wait_for_exit() == 1
