"""Adds and removes directions, and reads and writes them as Kimodo's constraints."""

import math

import bpy
from bpy.props import EnumProperty
from bpy.types import Context, Object, Operator

from ..errors import KinemimeError
from ..scene.directions import markers, objects
from ..scene.files.paths import absolute
from ..scene.properties import settings
from ..scene.rigs import selection
from ..scene.takes import take_list
from .base import QuickOperator, Result, requires
from .file_dialogs import OpensJson, SavesJson
from .generate import from_panel

_STRIDE = 1.3  # Leg lengths a second: a new path is as long as a walk.
_TURNING = 1.5  # s


def _character(context: Context) -> Object:
    """Selecting a curve deselects the character, so a scene's only armature is taken to be meant."""
    from ..motion.skeleton import built_in
    from ..scene.rigs.characters import new_mannequin

    rigs = [item for item in context.scene.objects if item.type == "ARMATURE" and item.visible_get()]
    if armature := selection.character(context) or (rigs[0] if len(rigs) == 1 else None):
        return armature
    if rigs:
        raise KinemimeError("The scene has several characters. Select the one to direct as well.")
    skeleton = settings.chosen_model(context.scene).skeleton
    return new_mannequin(context, built_in({"G1": "g1", "SMPL-X": "smplx"}.get(skeleton, "soma30")))


def _selected_thing(context: Context, armature: Object) -> Object | None:
    """What a new cue is about: the active or a selected object that is not the character's own."""
    layer = context.view_layer.objects
    others = (item for item in (layer.active, *layer.selected) if item and selection.armature_of(item) != armature)
    return next((item for item in others if item.select_get() and not objects.settings(item)), None)


def _path_frames(context: Context) -> tuple[int, int]:
    """The next take's first and last frame. If the playhead is beyond them, the path starts there."""
    scene, fps = context.scene, context.scene.render.fps / context.scene.render.fps_base
    first, count = scene.kinemime_directing.start_frame, round(round(settings.seconds(scene) * 30) * fps / 30)
    first = scene.frame_current if scene.frame_current >= first + count else first
    return first, first + max(count - 1 - scene.kinemime_directing.loop, 1)


def _seconds_for(frames: int) -> float:
    """The shortest take, in whole frames of the model, that covers this many of the scene."""
    render = bpy.context.scene.render
    return math.ceil((frames - 0.49) * 30 * render.fps_base / render.fps) / 30


class _Directs(QuickOperator):
    bl_options = {"UNDO"}

    def execute(self, context: Context) -> Result:
        if (result := super().execute(context)) == {"FINISHED"}:
            markers.refresh(context.scene)
        return result


class KINEMIME_OT_direction_add(_Directs, Operator):
    """Add a direction for the character at the present frame"""

    bl_idname = "kinemime.direction_add"
    bl_label = "Add Direction"

    kind: EnumProperty(name="Kind", description="What to add", items=objects.KINDS[1:], default="waypoint")

    def act(self, context: Context) -> None:
        from ..retarget import fitting, floors
        from ..scene.directions import key_poses
        from ..scene.rigs import armatures
        from ..scene.rigs.spaces import CharacterSpace

        scene, armature, now = context.scene, _character(context), context.scene.frame_current
        space = CharacterSpace.of(armature)
        pose, leg = key_poses.present(armature, space), space.figure.leg_length / space.metres
        if self.kind == "pose":  # The user goes on posing, so the character stays selected.
            key_poses.add(scene, armature, space, pose, now)
            return
        hips = space.figure.bones["hips"]
        floor = space.footing[1] + floors.under_rig(space.figure, space.clip(pose), space.footing[1])[0]
        under = space.to_scene(pose.head(hips)[0] * [1, 0, 1] + [0, floor, 0])
        if self.kind == "turn":
            item = objects.new(scene, armature, "turn", now, now + round(_TURNING * armatures.frame_rate()))
            objects.shape_empty(item, under, leg)
        elif self.kind in objects.CUES:
            item = objects.new(scene, armature, self.kind, now, now)
            target = _selected_thing(context, armature)
            item.kinemime_direction.target = target
            objects.shape_empty(item, target.matrix_world.translation if target else under, leg)
        elif self.kind == "path":
            curve, (first, last) = bpy.data.curves.new("Path", "CURVE"), _path_frames(context)
            curve.dimensions = "3D"
            points = curve.splines.new("BEZIER").bezier_points
            points.add(2)
            for place, point in enumerate(points):
                point.co = space.axes[:, 2] * place / 2 * _STRIDE * leg * settings.seconds(scene)
                point.handle_left_type = point.handle_right_type = "AUTO"
            item = objects.new(scene, armature, "path", first, last, curve)
            item.location = under
        elif self.kind == "waypoint":
            item = objects.new(scene, armature, "waypoint", now, now)
            objects.shape_empty(item, under, leg, space.axes @ pose.turn(hips)[0, :, 2])
        elif fitting.can_reach(space.figure, self.kind):
            item = objects.new(scene, armature, self.kind, now, now)
            end = space.figure.bones.get(self.kind)
            at = fitting.tip(pose, space.figure, self.kind) if end is None else pose.head(end)
            objects.shape_empty(item, space.to_scene(at[0]), leg)
            if end is not None:
                item.rotation_euler = objects.euler(space.bone_axes(end, pose.turn(end)[0]))
        else:
            raise KinemimeError(f'"{armature.name}" has no bones for that limb. Choose them in the bone map.')
        objects.select_only(context, item)


class KINEMIME_OT_direction_use(_Directs, Operator):
    """Make directions of the selected objects: a curve is a path, and empties are waypoints or targets"""

    bl_idname = "kinemime.direction_use"
    bl_label = "Use Selected"

    kind: EnumProperty(
        name="Kind",
        description="What the objects become",
        items=[each for each in objects.KINDS if each[0] not in ("none", "pose", *objects.CUES)],
        default="path",
    )

    poll = requires(
        "Select a curve or an empty",
        lambda context: any(item.type in ("CURVE", "EMPTY") for item in context.view_layer.objects.selected),
    )

    def act(self, context: Context) -> None:
        wanted, now = "CURVE" if self.kind == "path" else "EMPTY", context.scene.frame_current
        items = [item for item in context.view_layer.objects.selected if item.type == wanted and not item.library]
        if not items:
            raise KinemimeError(f"No {wanted.lower()} of this file is selected. Select one first.")
        armature = _character(context)
        for item in items:
            objects.assign(item, armature, self.kind, *_path_frames(context) if wanted == "CURVE" else (now, now))
        objects.select_only(context, items[-1])


class KINEMIME_OT_direction_remove(_Directs, Operator):
    """Remove this direction. An object that Kinemime did not add stays in the scene"""

    bl_idname = "kinemime.direction_remove"
    bl_label = "Remove Direction"
    poll = requires("Choose a direction in the list", objects.active)

    def act(self, context: Context) -> None:
        item = objects.active(context)
        if armature := objects.directed_by(item):
            objects.select_only(context, armature)
        objects.remove([item])


class KINEMIME_OT_poses_from_keys(_Directs, Operator):
    """Make a key pose of each frame that the character's action has keys on, and fit the take's length to them"""

    bl_idname = "kinemime.poses_from_keys"
    bl_label = "Key Poses from Keyframes"
    poll = requires("Select a character that has keyframes", take_list.assigned)

    def act(self, context: Context) -> None:
        from ..scene.actions import writer
        from ..scene.directions import key_poses
        from ..scene.rigs.spaces import CharacterSpace

        scene, armature, now = context.scene, _character(context), context.scene.frame_current
        writer.bind_slot(armature.animation_data)
        frames, space = key_poses.blocked_frames(armature), CharacterSpace.of(armature)
        try:
            for frame in frames:
                scene.frame_set(frame)
                key_poses.add(scene, armature, space, key_poses.present(armature, space), frame)
        finally:
            scene.frame_set(now)
        options = scene.kinemime
        if len(frames) > 1 and not settings.uses_sequence(scene):
            scene.kinemime_directing.start_frame = frames[0]
            options.seconds = _seconds_for(frames[-1] + 1 - frames[0])
        if not options.is_property_set("prompt"):  # The poses say what happens, and the user has not asked for a walk.
            options.prompt = ""
        self.report({"INFO"}, f"Added {len(frames)} key poses. Generate fills the gaps, with or without a prompt")


class KINEMIME_OT_import_constraints(_Directs, Operator, OpensJson):
    """Add Kimodo's constraints as directions for the character, from where it stands"""

    bl_idname = "kinemime.import_constraints"
    bl_label = "Import Constraints"

    def act(self, context: Context) -> None:
        from ..jobs.models import choose, loaded
        from ..motion.constraints import read_constraints
        from ..scene.directions import from_constraints, read
        from ..scene.rigs import armatures, spaces

        model = loaded.motion_model(choose.motion_file(from_panel(context, {})["model"]))
        scene, skeleton, fps = context.scene, model.skeleton, model.fps
        constraints = read_constraints(absolute(self.filepath), skeleton)
        armature = _character(context)
        space = spaces.CharacterSpace.of(armature)
        frame_map = read.FrameMap(scene.kinemime_directing.start_frame, fps / armatures.frame_rate())
        from_constraints.Importer(scene, armature, space, spaces.Proportions(space, skeleton), frame_map).add(
            constraints
        )
        last = max((int(each.frames.max()) for each in constraints), default=0)
        scene.kinemime.seconds = max(scene.kinemime.seconds, _seconds_for(round(last / frame_map.rate) + 1))


class KINEMIME_OT_export_constraints(_Directs, Operator, SavesJson):
    """Write the character's directions as Kimodo's constraints, for the chosen model"""

    bl_idname = "kinemime.export_constraints"
    bl_label = "Export Constraints"
    bl_options: set[str] = set()
    poll = requires(
        "Select a character that has directions",
        lambda context: objects.in_use(context.scene, selection.character(context)),
    )

    def act(self, context: Context) -> None:
        from ..motion.cleanup import targets
        from ..motion.constraints import write_constraints
        from ..scene.takes.take_settings import TakeSettings
        from ..workflows.generate import Generate
        from ..workflows.to_character import ToTake

        to = ToTake(selection.character(context), TakeSettings(first=context.scene.kinemime_directing.start_frame))
        generation = Generate(from_panel(context, {"as_sequence": True}), to).generation
        constraints = targets.standing(generation.constraints, generation.model.skeleton)
        write_constraints(absolute(self.filepath), constraints)
        self.report({"INFO"}, f"Wrote {self.filepath}")
