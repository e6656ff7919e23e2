"""A picture's place in the viewport, and a base for operators that draw over it and follow the mouse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import Context, Event, SpaceView3D

from ..base import Result

Point = tuple[float, float]
Colour = tuple[float, float, float, float]
WHITE, ACTIVE, SHADE = (1.0, 1.0, 1.0, 1.0), (1.0, 0.75, 0.1, 1.0), (0.0, 0.0, 0.0, 0.8)


@dataclass(frozen=True)
class Frame:
    """Between a picture's pixels, which count from the top, and a region's, which count from the bottom."""

    left: float
    top: float
    zoom: float

    @classmethod
    def fitted(cls, size: Sequence[int], left: float, bottom: float, width: float, height: float) -> "Frame":
        zoom = max(min(width / size[0], height / size[1]), 1e-6)
        return cls(left + (width - zoom * size[0]) / 2, bottom + (height + zoom * size[1]) / 2, zoom)

    def to_region(self, pixel: Sequence[float]) -> Point:
        return self.left + self.zoom * pixel[0], self.top - self.zoom * pixel[1]

    def to_picture(self, point: Sequence[float]) -> Point:
        return (point[0] - self.left) / self.zoom, (self.top - point[1]) / self.zoom


class Overlay:
    """A mixin. `paint` is called for the viewport that the operator was started in, until `close`."""

    hint = ""

    def paint(self, context: Context) -> None:
        raise NotImplementedError

    def open(self, context: Context) -> Result:
        region = context.region

        def paint() -> None:
            if bpy.context.region == region:
                self.paint(bpy.context)
                _write(self.hint)

        self._painter = SpaceView3D.draw_handler_add(paint, (), "WINDOW", "POST_PIXEL")
        context.window_manager.modal_handler_add(self)
        region.tag_redraw()
        return {"RUNNING_MODAL"}

    def close(self, context: Context) -> Result:
        SpaceView3D.draw_handler_remove(self._painter, "WINDOW")
        if context.region:
            context.region.tag_redraw()
        return {"CANCELLED"}  # What it starts makes the undo steps.

    def cancel(self, context: Context) -> None:
        self.close(context)


def mouse(event: Event) -> Point:
    return event.mouse_region_x, event.mouse_region_y


def is_over(context: Context, event: Event) -> bool:
    """Whether the mouse is in the viewport, and not on the timeline below it, say."""
    x, y = mouse(event)
    return bool(0 <= x < context.region.width and 0 <= y < context.region.height)


def scale() -> float:
    return bpy.context.preferences.system.ui_scale or 1.0


def free_space(context: Context) -> tuple[float, float, float, float]:
    """Left, bottom, width and height of what the toolbar, the sidebar and the headers leave of the viewport."""
    sizes = {region.type: (region.width, region.height) for region in context.area.regions}
    left, right, margin = sizes["TOOLS"][0], sizes["UI"][0], 60 * scale()
    return left, margin, context.region.width - left - right, context.region.height - 2 * margin


def fill(corners: Sequence[Point], colour: Colour) -> None:
    """Draw a convex shape."""
    import gpu
    from gpu_extras.batch import batch_for_shader

    shader = gpu.shader.from_builtin("UNIFORM_COLOR")
    fan = [(0, corner - 1, corner) for corner in range(2, len(corners))]
    gpu.state.blend_set("ALPHA")
    shader.bind()
    shader.uniform_float("color", colour)
    batch_for_shader(shader, "TRIS", {"pos": corners}, indices=fan).draw(shader)
    gpu.state.blend_set("NONE")


def line(start: Point, end: Point, colour: Colour, width: float = 2) -> None:
    """As a strip, since Metal and Vulkan draw no wide lines."""
    first, last = complex(*start), complex(*end)
    aside = 0.5j * width * scale() * (last - first) / (abs(last - first) or 1)
    fill([(each.real, each.imag) for each in (first - aside, last - aside, last + aside, first + aside)], colour)


def dot(centre: Point, radius: float, colour: Colour) -> None:
    for size, shade in ((radius + 1.5, SHADE), (radius, colour)):
        corners = (complex(*centre) + size * scale() * 1j ** (turn / 4) for turn in range(16))
        fill([(corner.real, corner.imag) for corner in corners], shade)


def texture(pixels: Any) -> Any:
    """From [height, width, 4] floats in sRGB, with the bottom row first."""
    import gpu

    data = gpu.types.Buffer("FLOAT", pixels.size, pixels.ravel())
    return gpu.types.GPUTexture(pixels.shape[1::-1], format="SRGB8_A8", data=data)


def _write(text: str) -> None:
    import blf

    blf.size(0, 13 * scale())
    left, _, width, _ = free_space(bpy.context)
    start, end = (left + (width + sign * (blf.dimensions(0, text)[0] + 24)) / 2 for sign in (-1, 1))
    line((start, 30 * scale()), (end, 30 * scale()), SHADE, 30)
    blf.position(0, start + 12, 25 * scale(), 0)
    blf.color(0, *WHITE)
    blf.draw(0, text)
