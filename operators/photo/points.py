"""Moves a wrong joint to its place in the photo or in a frame of the video, and solves the person again."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bpy.props import BoolProperty, FloatVectorProperty, IntProperty, StringProperty
from bpy.types import Context, Event, Object, Operator

from ...errors import KinemimeError
from ...progress import Job, Progress
from ...scene.capture import views
from ...scene.properties import photo, status
from ..base import ONCE, Result, compute_values, reporting
from . import overlay, use
from .base import PhotoJob, hand_over, inside, look_through
from .overlay import Frame, Overlay, Point

if TYPE_CHECKING:
    from ...bodies.person import Body
    from ...jobs.capture.photo import Posing
    from ...scene.capture.filmed import Filmed

_REACH = 16  # Pixels of the screen within which a click takes a joint.
_COLOURS = {"left": (0.25, 0.6, 1.0, 1.0), "right": (1.0, 0.35, 0.3, 1.0), "nose": overlay.WHITE}
_Joint = tuple[str, str, int]  # The names of an armature and of one of its joints, and the frame on the timeline.
_CHAIN = ("wrist", "elbow", "shoulder", "hip", "knee", "ankle", "toe")


def _person(context: Context, name: str) -> tuple[Object, Any]:
    camera, person = use.person(context, name)
    if not (photo.record(camera).image or person.filmed):
        raise KinemimeError("Its photo was deleted, or an older Kinemime read its video. Drop the file again.")
    return camera, person


def _solved(posings: list[Posing]) -> Job[list[Body]]:
    bodies = []
    for posing in posings:
        bodies += yield from posing.run()
    return bodies


def _corrected(filmed: Filmed, frame: int | None, joint: str, pixel: Point) -> Job[Filmed]:
    yield Progress("Solving the frames nearby", 0, 0)
    return filmed.with_pin(frame, joint, pixel) if joint and frame is not None else filmed


class KINEMIME_OT_photo_solve(PhotoJob, Operator):
    """Solve the person again. Joints that were moved before, and what you posed by hand, stay"""

    bl_idname = "kinemime.photo_solve"
    bl_label = "Solve Again"

    body: StringProperty(options=ONCE, description="The name of the person's armature; by default the selected one")
    joint: StringProperty(options=ONCE, description="The joint to move, such as left_wrist")
    pixel: FloatVectorProperty(size=2, options=ONCE, description="Its place in the photo, from the top left")
    frame: IntProperty(options=ONCE, description="For a video, the frame on the timeline; by default the present one")
    reset: BoolProperty(options=ONCE, description="Forget the joints that were moved before")

    @classmethod
    def description(cls, context: Context, given: Any) -> str:
        return "Forget the dragged joints. What you posed by hand stays" if given.reset else cls.__doc__ or ""

    def start(self, context: Context) -> Job[Any]:
        from ...scene.rigs import lookup

        camera, person = _person(context, self.body)
        lookup.check(person.armature)
        if bool(self.joint) != self.properties.is_property_set("pixel"):
            raise KinemimeError("A joint is moved to a pixel. Give both `joint` and `pixel`.")
        self._who = camera.session_uid, list(photo.record(camera).people).index(person)
        return self._of_video(context, person) if person.filmed else self._of_photo(context, camera, person)

    def _of_video(self, context: Context, person: Any) -> Job[Filmed]:
        from ...jobs.capture.request import check_move
        from ...scene.capture.filmed import Filmed

        filmed, pixel = Filmed.of(person), (self.pixel[0], self.pixel[1])
        shown = self.frame if self.properties.is_property_set("frame") else context.scene.frame_current
        if self.joint:
            check_move(self.joint, pixel)
            if filmed.clip_frame(shown) is None:
                raise KinemimeError(f"Frame {shown} is outside the video's take. Go to a frame that shows the person.")
        return _corrected(filmed.without_pins() if self.reset else filmed, filmed.clip_frame(shown), self.joint, pixel)

    def _of_photo(self, context: Context, camera: Object, person: Any) -> Job[list[Body]]:
        from ...jobs.capture.photo import Posing
        from ...jobs.capture.request import CaptureRequest
        from ...scene.capture import cameras, photos

        kept, solved = photo.record(camera), photos.SolvedPhoto.of(person)
        self._moved = {} if self.reset else dict(solved.moved)
        if self.joint:
            self._moved.pop(self.joint, None)  # The latest goes last.
            self._moved[self.joint] = self.pixel[0], self.pixel[1]
        request = replace(
            CaptureRequest.from_options(cameras.read(kept.image), compute_values(context, {})),
            model=kept.model,
            mesh=solved.mesh,
            height=solved.height,
            box=solved.box,
            focal=solved.focal,
            moved=self._moved,
            camera=solved.camera(kept.size) if len(kept.people) > 1 else None,
            level=kept.level,
        )
        self._posing = Posing(request)
        is_older = person.is_body and not person.posed
        return _solved([self._posing, Posing(replace(request, moved=solved.moved))] if is_older else [self._posing])

    def finish(self, context: Context, solved: list[Body] | Filmed) -> None:
        from ...scene.capture import photos, take_patches

        for camera, person in photo.people(context.scene):
            if (camera.session_uid, list(photo.record(camera).people).index(person)) == self._who:
                break
        else:
            raise KinemimeError("The person or the camera was deleted meanwhile. Drop the file again.")
        if isinstance(solved, list):
            warnings = photos.update(context.scene, camera, person, solved, self._moved, self.joint)
            warnings, count, by = (
                [*self._posing.warnings, *warnings],
                len(self._moved),
                f" by {self._posing.model_name}",
            )
        else:
            warnings, count, by = take_patches.apply(person, solved), sum(map(len, solved.pins.values())), ""
        self.tell("INFO", f"Solved again{by}, with {count} joint{'s' * (count != 1)} moved.")
        self.tell_all((), warnings)


class KINEMIME_OT_photo_joints(Overlay, Operator):
    """Show the joints over the photo or the video. Drag a wrong one to its place, and the person is solved again"""

    bl_idname = "kinemime.photo_joints"
    bl_label = "Correct Joints"
    hint = "Drag a joint to its place: blue is the person's left, red the right. Enter ends."
    is_open = False

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Needs a person from a photo or a video, in the 3D viewport")
        in_viewport = context.area is not None and context.area.type == "VIEW_3D"
        return in_viewport and not cls.is_open and photo.chosen(context) is not None

    def invoke(self, context: Context, event: Event) -> Result:
        with reporting(self):
            look_through(context, _person(context, "")[0])
            self._held: _Joint | None = None
            self._dragged: dict[_Joint, Point] = {}  # Until they are solved.
            self._sent: _Joint | None = None
            self._timer = context.window_manager.event_timer_add(0.1, window=context.window)
            type(self).is_open = True
            with inside(context, context.area):
                return self.open(context)
        return {"CANCELLED"}

    def close(self, context: Context) -> Result:
        type(self).is_open = False
        context.window_manager.event_timer_remove(self._timer)
        return super().close(context)

    def modal(self, context: Context, event: Event) -> Result:
        frame = _frame(context)
        if not frame or (event.type in ("ESC", "RET", "NUMPAD_ENTER", "RIGHTMOUSE") and event.value == "PRESS"):
            return self.close(context)
        pixel, was_held = frame.to_picture(overlay.mouse(event)), self._held
        if event.type == "LEFTMOUSE" and event.value == "PRESS" and overlay.is_over(context, event):
            gaps = {key: math.dist(pixel, at) for key, at in self._joints(context).items()}
            near = [key for key, gap in gaps.items() if gap * frame.zoom < _REACH * overlay.scale()]
            self._held = min(near, key=gaps.__getitem__, default=None)
        elif event.type == "LEFTMOUSE":
            self._held = None
        elif event.type == "MOUSEMOVE" and self._held:
            self._dragged[self._held] = pixel
            self._sent = None if self._sent == self._held else self._sent
        if "motion" not in status.running:
            self._solve_next()
        if self._dragged or was_held:
            context.region.tag_redraw()
        return {"RUNNING_MODAL"} if was_held or self._held else {"PASS_THROUGH"}

    def _solve_next(self) -> None:
        if self._sent:
            del self._dragged[self._sent]
        self._sent = next((key for key in self._dragged if key != self._held), None)
        if self._sent:
            body, joint, frame = self._sent
            hand_over(self, "photo_solve", body=body, joint=joint, frame=frame, pixel=self._dragged[self._sent])

    def _joints(self, context: Context) -> dict[_Joint, Point]:
        """Read anew each time, since undo and solving change them. One that the photo cuts off waits at its edge."""
        joints, now = {}, context.scene.frame_current
        for camera, person in photo.people(context.scene):
            if camera == views.seen_through(context.scene, context.space_data):
                (points, moved), (width, height) = _points(person, now), photo.record(camera).size
                for name, (x, y) in points.items():
                    joints[person.armature.name, name, now] = min(max(x, 0), width), min(max(y, 0), height)
                joints |= {(person.armature.name, name, now): pixel for name, pixel in moved.items()}
        return joints | {key: pixel for key, pixel in self._dragged.items() if key in joints}

    def paint(self, context: Context) -> None:
        if not (frame := _frame(context)):
            return
        points = {key: frame.to_region(pixel) for key, pixel in self._joints(context).items()}
        for (armature, name, now), point in points.items():
            side, _, part = name.partition("_")
            if part in _CHAIN[1:]:
                overlay.line(points[armature, f"{side}_{_CHAIN[_CHAIN.index(part) - 1]}", now], point, _COLOURS[side])
        for key, point in points.items():
            overlay.dot(point, 5, overlay.ACTIVE if key in self._dragged else _COLOURS[key[1].partition("_")[0]])


def _points(person: Any, shown: int) -> tuple[Mapping[str, Point], Mapping[str, Point]]:
    """Where the joints are at this frame of the timeline, and where some of them were dragged to."""
    from ...bodies.capture import correcting
    from ...scene.capture.filmed import Filmed
    from ...scene.capture.photos import SolvedPhoto

    if not person.filmed:
        return (solved := SolvedPhoto.of(person)).points, solved.moved
    frame = (filmed := Filmed.of(person)).clip_frame(shown)
    return ({}, {}) if frame is None else (correcting.points(filmed.body, frame), filmed.pins.get(frame, {}))


def _frame(context: Context) -> Frame | None:
    """Where the photo shows, or None if the viewport no longer looks through its camera."""
    from bpy_extras.view3d_utils import location_3d_to_region_2d

    camera, view = views.seen_through(context.scene, context.space_data), context.region_data
    if not (view and camera and (kept := photo.record(camera))):
        return None
    corners = (camera.matrix_world @ corner for corner in camera.data.view_frame(scene=context.scene))
    points = [location_3d_to_region_2d(context.region, view, corner, default=(0, 0)) for corner in corners]
    (left, *_, right), (bottom, *_, top) = (sorted(values) for values in zip(*points, strict=True))
    return Frame.fitted(kept.size, left, bottom, right - left, top - bottom)
