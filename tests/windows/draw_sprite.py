"""Print the red pixels that a sprite draws before, during and after a pause. Run under Wine."""

from PIL import Image

from experiment.hardware.window import open_window

RED = (255, 0, 0)


def count_drawn_pixels(window):
    sprite = window.make_sprite(Image.new("RGB", (100, 100), RED))
    window.show(sprite, "sprite")
    sprite.draw()
    # Wine's OpenGL windows are black on Xvfb, so read the back buffer instead of the screen.
    colours = window.psychopy_window._getFrame(buffer="back").getcolors()
    return sum(count for count, colour in colours if colour == RED)


if __name__ == "__main__":
    with open_window(windowed=False) as window:
        pixel_counts = [count_drawn_pixels(window)]
        with window.leave_full_screen():
            pixel_counts.append(count_drawn_pixels(window))
        print([*pixel_counts, count_drawn_pixels(window)])
