"""A hand and a face that are drawn well enough for MediaPipe's networks."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SKIN, SHADE, WALL = (222, 170, 140), (176, 122, 98), (70, 90, 110)
FINGERTIPS = np.array([(62, 140), (108, 52), (150, 38), (188, 54), (222, 92)])  # From the thumb, of a left hand's back.


def _soft(image):
    return np.asarray(image.filter(ImageFilter.GaussianBlur(1.5)))


def drawn_hand():
    image = Image.new("RGB", (300, 300), WALL)
    draw = ImageDraw.Draw(image)

    def limb(start, end, radius):
        for colour, width in ((SHADE, radius), (SKIN, radius - 3)):
            draw.line([start, end], colour, 2 * width)
            draw.circle(end, width, colour)

    limb((155, 300), (155, 220), 32)
    for root, tip in zip(
        [(125, 205), (124, 140), (150, 135), (174, 140), (192, 155)], FINGERTIPS.tolist(), strict=True
    ):
        limb(root, tuple(tip), 12)
    draw.polygon([(113, 135), (150, 128), (185, 136), (202, 158), (186, 235), (126, 235), (108, 195)], SKIN)
    return _soft(image)


def drawn_face(gaze=0, mouth=2):
    """The eyes are at (122, 135) and (178, 135). `gaze` moves the irises to the right, and `mouth` opens, in pixels."""
    image = Image.new("RGB", (300, 300), WALL)
    draw = ImageDraw.Draw(image)
    draw.rectangle((120, 200, 180, 300), SHADE)
    draw.ellipse((78, 36, 222, 180), (60, 40, 30))
    draw.ellipse((86, 62, 214, 242), SKIN)
    for x in (122, 178):
        draw.ellipse((x - 15, 128, x + 15, 142), "white", (70, 40, 30), 2)
        draw.circle((x + gaze, 135), 6, (50, 35, 25))
        draw.arc((x - 22, 112, x + 22, 134), 205, 335, (60, 40, 30), 4)
    draw.line([(146, 140), (139, 172), (150, 177), (161, 172)], SHADE, 3)
    draw.ellipse((126, 192, 174, 206 + mouth), (180, 90, 90))
    draw.ellipse((130, 198, 170, 198 + mouth), (60, 20, 20))
    return _soft(image)
