"""Shows the picture over the viewport, and asks whom to take: a click, everybody, or a box."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import bpy
from bpy.types import Context, Event, Operator

from ...errors import KinemimeError
from ...scene.properties import status
from ..base import Result
from . import overlay
from .base import hand_over, inside, viewport
from .overlay import Frame, Overlay, Point

if TYPE_CHECKING:
    from ...bodies.capture.picture import Picture
    from ...bodies.person import Box

_SHOWN = 1600  # Pixels along the longer side.
_CLICK = 8  # Pixels of the screen that the mouse may slip by.
_waiting: list[Question] = []


@dataclass(frozen=True)
class Question:
    size: tuple[int, int]
    pixels: Any  # For `overlay.texture`.
    boxes: Sequence[Box]
    arguments: dict[str, Any]  # Of the operator that asks.
    can_take_all: bool

    @classmethod
    def of(cls, picture: Picture, boxes: Sequence[Box], arguments: dict[str, Any], *, can_take_all: bool) -> Question:
        import numpy as np

        small = picture.reduced(max(picture.size) / _SHOWN)[::-1]
        pixels = np.dstack([small / 255, np.ones(small.shape[:2])]).astype(np.float32)
        return cls(picture.size, pixels, boxes, arguments | {"pick": False}, can_take_all and len(boxes) > 1)

    @property
    def text(self) -> str:
        if not self.boxes:
            return "Nobody was found. Drag a box around the person."
        return f"Click a person, {'press A for all, ' * self.can_take_all}or drag a box around one."

    def under(self, pixel: Point) -> int | None:
        """The person whose box holds the pixel. Of several, the one whose middle is nearest."""
        x, y = pixel
        holders = {
            number: math.dist(pixel, ((left + right) / 2, (top + bottom) / 2))
            for number, (left, top, right, bottom) in enumerate(self.boxes)
            if left <= x <= right and top <= y <= bottom
        }
        return min(holders, key=holders.__getitem__, default=None)

    def answer(self, pressed: Point, released: Point, slip: float) -> dict[str, Any]:
        """The arguments that a click or a drag in the picture's pixels stands for. A miss gives none."""
        if math.dist(pressed, released) <= slip:
            person = self.under(released)
            return {} if person is None else {"person": person + 1}
        (left, right), (top, bottom) = (
            sorted(min(max(end, 0), side) for end in ends)
            for *ends, side in zip(pressed, released, self.size, strict=True)
        )
        return {"box": (left, top, right, bottom)} if min(right - left, bottom - top) > slip else {}


def ask(context: Context, question: Question) -> None:
    if not (area := viewport(context)):
        raise KinemimeError("The person must be chosen in the picture. Open a 3D viewport, and try again.")
    status.messages["photo"].append(("INFO" if question.boxes else "WARNING", question.text))
    _waiting[:] = [question]
    with inside(context, area):
        bpy.ops.kinemime.photo_pick("INVOKE_DEFAULT")


class KINEMIME_OT_photo_pick(Overlay, Operator):
    """Click a person in the picture, or drag a box around one"""

    bl_idname = "kinemime.photo_pick"
    bl_label = "Choose Person"
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(_waiting)

    def invoke(self, context: Context, event: Event) -> Result:
        self._question, self._texture = _waiting.pop(), None
        self._pressed: Point | None = None
        self._pixel, self.hint = (-1.0, -1.0), f"{self._question.text} Esc cancels."
        return self.open(context)

    def modal(self, context: Context, event: Event) -> Result:
        if not context.region or event.type in ("ESC", "RIGHTMOUSE"):
            return self.close(context)
        frame, answer = self._frame(context), {}
        self._pixel = frame.to_picture(overlay.mouse(event))
        if event.type == "A" and self._question.can_take_all:
            answer = {"all": True}
        elif event.type == "LEFTMOUSE" and event.value == "PRESS":
            self._pressed = self._pixel
        elif event.type == "LEFTMOUSE" and self._pressed:
            answer, self._pressed = self._question.answer(self._pressed, self._pixel, _CLICK / frame.zoom), None
        if answer:
            hand_over(self, "photo", **self._question.arguments | answer)
            return self.close(context)
        context.region.tag_redraw()
        return {"RUNNING_MODAL"}

    def _frame(self, context: Context) -> Frame:
        return Frame.fitted(self._question.size, *overlay.free_space(context))

    def paint(self, context: Context) -> None:
        from gpu_extras.presets import draw_texture_2d

        question, frame, (width, height) = self._question, self._frame(context), self._question.size
        self._texture = self._texture or overlay.texture(question.pixels)
        middle = context.region.height / 2
        overlay.line((0, middle), (context.region.width, middle), overlay.SHADE, 2 * middle)
        draw_texture_2d(self._texture, frame.to_region((0, height)), frame.zoom * width, frame.zoom * height)
        boxes = [(*self._pressed, *self._pixel)] if self._pressed else question.boxes
        for number, (left, top, right, bottom) in enumerate(boxes):
            corners = [frame.to_region(each) for each in ((left, top), (right, top), (right, bottom), (left, bottom))]
            is_active = self._pressed or number == question.under(self._pixel)
            for colour, thickness in ((overlay.SHADE, 4), (overlay.ACTIVE if is_active else overlay.WHITE, 2)):
                for place, corner in enumerate(corners):
                    overlay.line(corners[place - 1], corner, colour, thickness)
