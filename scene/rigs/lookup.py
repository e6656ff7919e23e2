"""Armatures as the targets and as the sources of motion."""

from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ...errors import KinemimeError
from ...motion.clip import Clip
from ...motion.limits import check_animation
from ...motion.travel import remembering
from ...retarget import face_bones, recording
from ...retarget.figure import HumanoidRig
from ...retarget.rig import Rig
from ...retarget.roles.bone_map import BoneMap
from ...retarget.roles.find import NoHumanoidError
from ..actions import travel, writer
from ..actions.slots import TAKE_KEY
from ..export import credits
from . import armatures, bone_maps, face_keys, mapping, playback


def check(armature: Object, bone_map: BoneMap | None = None) -> None:
    """Refuse, before any long work, an armature that a take cannot go onto."""
    target(armature, bone_map)


def target(armature: Object, bone_map: BoneMap | None = None) -> tuple[Rig, BoneMap]:
    """Read an armature that is to be animated. The map is the one given, or the one kept on it, or else a new one."""
    check_editable(armature)
    return mapped(armature, bone_map)


def mapped(armature: Object, bone_map: BoneMap | None = None) -> tuple[Rig, BoneMap]:
    return mapping.read(armature, bone_map or bone_maps.stored(armature))


def check_editable(armature: Object) -> None:
    if armature.library:
        raise KinemimeError(
            f'"{armature.name}" is linked from another file, so changes to it would be lost on saving. '
            "Use Object > Library Override > Make on it first."
        )
    if armature.override_library and armature.override_library.is_system_override:
        raise KinemimeError(
            f'The library override of "{armature.name}" is not editable. '
            "Select the armature and use Object > Library Override > Make."
        )


def read_clip(
    armature: Object, *leaders: Object, span: tuple[float, float] | None = None, still_face: bool = False
) -> Clip:
    """Sample an armature as Blender plays it: on the frames of `span`, or else all on which it or its leaders move.

    With `still_face`, shape keys that hold one value count as an expression.
    """
    armatures.check_posed(armature)
    first, last = span or playback.frame_range(armature, *leaders)
    with armatures.frame_kept():
        armatures.go_to(first)  # The object may move too: it rests where it starts.
        try:
            rig, bone_map = mapped(armature)
        except NoHumanoidError:  # Its motion may still show one.
            rig, bone_map = armatures.read(armature), None
        check_animation(rig.name, count := round(last - first) + 1, len(rig))
        frames = first + np.arange(count)
        recorder = face_keys.FaceRecorder(armature, face_keys.of(armature))
        turns, heads = armatures.sample(armature, rig, frames.tolist(), with_object=True, also=recorder.record)
        height = armature.matrix_world.translation.z * bpy.context.scene.unit_settings.scale_length
    played = [layer.action for layer in playback.layers(armature) if layer.action]
    takes = list(dict.fromkeys(filter(lambda action: TAKE_KEY in action, played)))
    origin = writer.origin(takes[0]) if len(takes) == 1 else credits.of(takes)
    clip = recording.to_clip(rig, bone_map, turns, heads, height, armatures.frame_rate(), origin)
    face = recorder.face(if_still=still_face)
    if face and bone_map and not any(name.startswith("eyeLook") for name in face):
        face = {**face, **face_bones.looks(HumanoidRig(rig, bone_map.bones), turns)}
    clip = replace(clip, face=face)
    removed = travel.stored(played[0]) if played[:1] == [writer.assigned(armature)] else None
    return remembering(clip, removed.at(frames)) if removed else clip
