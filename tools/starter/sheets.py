"""Draw contact sheets: one row of stick figures for each clip."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ...motion.rotations import Array
from . import measures as m

CELL, PIXELS_PER_METRE, OVERSAMPLING = (84, 112), 48, 2
COLOURS = {"Left": "#1f6fd0", "Right": "#d9541e"}
VIEW = m.yaw(np.radians(55))  # The figure starts out facing to the right, and a little towards us.


def _figure(draw: ImageDraw.ImageDraw, joints: Array, foot: Array) -> None:
    seen = (joints - joints[m.HIPS] * [1, 0, 1]) @ VIEW.T
    scale = PIXELS_PER_METRE * OVERSAMPLING
    points = foot + seen[:, :2] * [scale, -scale]
    for joint in np.argsort(seen[1:, 2]) + 1:
        colour = next((value for side, value in COLOURS.items() if side in m.SOMA.names[joint]), "#333333")
        draw.line([*points[m.SOMA.parents[joint]], *points[joint]], colour, 2 * OVERSAMPLING)
    draw.ellipse([*(points[m.HEAD] - [0.08 * scale, 0.13 * scale]), *(points[m.HEAD] + 0.07 * scale)], "#333333")


def _plan(draw: ImageDraw.ImageDraw, joints: Array, centre: Array) -> None:
    """The hips' path from above, with +Z up the page. A dot marks its start."""
    path = -joints[:, m.HIPS, ::2]
    path = path - (path.max(0) + path.min(0)) / 2
    points = centre + path * 0.4 * CELL[0] * OVERSAMPLING / max(np.abs(path).max(), 1.5)
    draw.line(points.ravel().tolist(), "#2a9d55", OVERSAMPLING * 2)
    draw.ellipse([*(points[0] - 6), *(points[0] + 6)], "#2a9d55")


def contact_sheet(rows: Sequence[tuple[str, Array]], path: Path, poses: int = 8, columns: int = 2) -> None:
    """Draw each captioned clip of joints [frames, 30, 3] at even times, then its path. Left limbs are blue."""
    width, height = np.array(CELL) * OVERSAMPLING
    lines = -(-len(rows) // columns)
    image = Image.new("RGB", (width * (poses + 1) * columns, height * lines), "white")
    draw = ImageDraw.Draw(image)
    for number, (caption, joints) in enumerate(rows):
        joints = joints @ m.yaw(m.heading(joints)[0])
        left, floor = number // lines * width * (poses + 1), (number % lines + 1) * height - 6
        draw.line([left + 8, floor, left + width * poses, floor], "#bbbbbb", OVERSAMPLING)
        for cell, frame in enumerate(np.linspace(0, len(joints) - 1, poses).astype(int)):
            _figure(draw, joints[frame], np.array([left + (cell + 0.5) * width, floor]))
        _plan(draw, joints, np.array([left + (poses + 0.5) * width, floor - height / 2]))
        draw.text((left + 8, floor - height + 10), caption, "black", font_size=11 * OVERSAMPLING)
    image.reduce(OVERSAMPLING).quantize(32).save(path, optimize=True)
