"""The face in the action that an armature plays: keys on its sliders (see `shape_drivers`), and on its eye bones."""

from collections.abc import Collection

import bpy
import numpy as np
from bpy.types import FCurve, Object, PoseBone

from ...motion import face as weights
from ...motion.face import ARKIT, Face
from ...motion.names import listed
from ...motion.rotations import Array, rotate
from ...motion.warp import runs
from ...retarget import face_bones
from ...retarget.figure import HumanoidRig
from ..rigs import armatures, face_keys
from ..rigs.face_keys import FaceKey
from . import fcurves, shape_drivers
from .keying import Channel, evaluated, rotation_name
from .shape_drivers import FACE, PREFIX

_SLIDERS = (FACE, *(PREFIX + name for name in ARKIT))
_STILL = 1e-5
_UNSEEN = 0.02  # Of a weight. That is under a millimetre, even for the jaw.


def write(armature: Object, figure: HumanoidRig, face: Face, first: int = 1) -> list[str]:
    """Key the face from frame `first`, in place of the one that the action has. Return warnings."""
    found, bone = face_keys.of(armature), _holder(armature, figure)
    shaped = {name for each in found for name in each.weights}
    for number, turns in face_bones.turns(figure, face, shaped).items():
        _turn(armature, figure, number, turns, first)
    if not found:
        return []
    _link(armature, bone, face, found)
    # Every slider is keyed, or another take's face would show.
    sliders = {FACE: np.ones(1)} | {PREFIX + name: face.get(name, np.zeros(1)) for name in ARKIT}
    for slider, values in sliders.items():
        if slider in bone:
            _key(armature, bone, shape_drivers.path(bone, slider), 0, values.clip(0, 1), first)
    return _unplayed(armature, found, face)


def aim_eyes(armature: Object, figure: HumanoidRig, look: Face, shares: Array, first: int) -> None:
    """Go a share [frames] of the way to a look, from frame `first`. The rest of the face stays as it is keyed."""
    found, bone, frames = face_keys.of(armature), _holder(armature, figure), first + np.arange(len(shares))
    wanted: dict[tuple[str, int], tuple[PoseBone, float, Array]] = {}  # With the value that it has when unkeyed.
    for number, turns in face_bones.turns(figure, look, {name for each in found for name in each.weights}).items():
        channel, values = _turned(armature, figure, number, turns)
        for index, own in enumerate(channel.present):
            wanted[channel.path, index] = channel.owner, own, values[:, index]
    if found:
        _link(armature, bone, look, found)
        sliders = {PREFIX + name: values for name, values in look.items() if PREFIX + name in bone}
        wanted |= {(shape_drivers.path(bone, slider), 0): (bone, 0.0, values) for slider, values in sliders.items()}
    start, end = armature.animation_data.action.frame_range
    for (path, index), (owner, own, values) in wanted.items():
        curve = _curve(armature, owner, path, index)
        if not len(curve.keyframe_points):
            curve.keyframe_points.insert(start, own).interpolation = "LINEAR"
        fcurves.unroll(curve, int(start), int(end))
        old = evaluated(curve, frames.tolist())
        new = old + shares * (values - old)
        fcurves.splice(curve, first, new, before=start < first, after=end > int(frames[-1]), thinned=True)
    armature.animation_data.action.update_tag()


def lacking(armature: Object, *, face: bool, fingers: bool = False) -> list[str]:
    """One note for a `face` that the character cannot show, and for `fingers` that it does not have."""
    lacks = ["no finger bones"] * fingers
    lacks += ["no shape keys with ARKit's or VRM's names for the face"] * (face and not face_keys.of(armature))
    return [f'"{armature.name}" has {" and ".join(lacks)}, so it plays the rest of the motion.'] if lacks else []


def _holder(armature: Object, figure: HumanoidRig) -> PoseBone:
    head = figure.rig.names[figure.bones.get("head", figure.bones["hips"])]
    return shape_drivers.holder(armature) or armature.pose.bones[head]


def _link(armature: Object, bone: PoseBone, names: Collection[str], found: list[FaceKey]) -> None:
    """Add the sliders, and drivers for the keys that play them. A key that has a driver keeps it."""
    if armature.override_library:  # Blender would not save them.
        return
    shape_drivers.add_sliders(bone, _SLIDERS)
    for key, played, strength in found:
        if any(name in names for name in played) and not (shape_drivers.driver_of(key) or _is_linked(key.id_data)):
            shape_drivers.link(key, bone, [PREFIX + name for name in played], strength)
    for keys in {each.key.id_data for each in found if not _is_linked(each.key.id_data)}:
        shape_drivers.refresh(keys)
    armature.update_tag()


def _is_linked(keys: bpy.types.Key) -> bool:
    return bool(keys.library or keys.user.override_library)


def _unplayed(armature: Object, found: list[FaceKey], face: Face) -> list[str]:
    played = {name for each in found if shape_drivers.follows(each.key, armature) for name in each.weights}
    stuck = [each.key for each in found if any(name in face and face[name].any() for name in {*each.weights} - played)]
    if not stuck:
        return []
    if armature.override_library or _is_linked(stuck[0].id_data):
        return [f'The face of "{armature.name}" is linked from another file, so it does not move. Make it local.']
    if shape_drivers.follows(stuck[0]):
        return [f'"{armature.name}" shares its face with another character. Use Object > Relations > Make Single User.']
    names = listed(list(dict.fromkeys(key.name for key in stuck)))
    return [f"The shape keys {names} keep their own drivers, so the take does not move them."]


def _turn(armature: Object, figure: HumanoidRig, number: int, turns: Array, first: int) -> None:
    channel, values = _turned(armature, figure, number, turns)
    for index, column in enumerate(values.T):
        _key(armature, channel.owner, channel.path, index, column, first)


def _turned(armature: Object, figure: HumanoidRig, number: int, turns: Array) -> tuple[Channel, Array]:
    rig, bone = figure.rig, armature.pose.bones[figure.rig.names[number]]
    if (eye := face_bones.aimer(figure, number)) is None:
        channel = Channel(armature, bone, rotation_name(bone))
        values = channel.numbers(rig.axes[number].T @ turns @ rig.axes[number], np.array(channel.present))
    else:
        channel, sight = Channel(armature, bone, "location"), rig.heads[number] - rig.heads[eye]
        values = (rotate(turns, sight) - sight) @ rig.axes[number] / armatures.placement(armature)[1]
    return channel, values


def _curve(armature: Object, bone: PoseBone, path: str, index: int) -> FCurve:
    channels = fcurves.channels_of(armature)
    if not (curve := channels.fcurves.find(path, index=index)):
        curve = channels.fcurves.new(path, index=index)
        curve.group = channels.groups.get(bone.name) or channels.groups.new(bone.name)
    return curve


def _key(armature: Object, bone: PoseBone, path: str, index: int, values: Array, first: int) -> None:
    curve = _curve(armature, bone, path, index)
    fcurves.splice(curve, first, values[:1] if np.ptp(values) < _STILL else values, before=False, after=False)
    if armature.animation_data.action.use_cyclic:
        fcurves.repeat(curve)


def curves(armature: Object) -> dict[str, FCurve]:
    """The action's, by ARKit's names."""
    found = {curve.data_path.rpartition(f'["{PREFIX}')[2][:-2]: curve for curve in fcurves.curves_of(armature)}
    return {name: found[name] for name in ARKIT if name in found}


def keyed(armature: Object, frames: range) -> Face:
    return {name: np.array([curve.evaluate(frame) for frame in frames]) for name, curve in curves(armature).items()}


def attach(armature: Object) -> None:
    """Let the character play the face of its action, which may have been made for another one."""
    if own := curves(armature):
        start = next(iter(own.values())).data_path.rpartition('["')[0]
        for bone in (bone for bone in armature.pose.bones if bone.path_from_id() == start):
            used = [name for name, curve in own.items() if fcurves.column(curve, "co")[:, 1].any()]
            _link(armature, bone, used, face_keys.of(armature))


def mirror(armature: Object) -> None:
    for name, curve in curves(armature).items():
        curve.data_path = curve.data_path.removesuffix(f'{name}"]') + f'{weights.twin(name)}"]'
    attach(armature)


def relax(armature: Object, last: int, end: int) -> None:
    """Carry the face on from its `last` frame to a new `end`."""
    fps, own = armatures.frame_rate(), curves(armature)
    for name, values in weights.relaxing(keyed(armature, range(last, last + 1)), end - last, fps).items():
        if own[name].evaluate(last):
            fcurves.splice(own[name], last + 1, values, before=True, after=False, thinned=True)


def thin(armature: Object) -> None:
    """Keep only the keys that the face's straight curves need."""
    for curve in filter(fcurves.is_linear, curves(armature).values()):
        times, values = fcurves.column(curve, "co").T
        kept = np.isin(np.arange(len(times)), (0, len(times) - 1))
        while len(times) and (misses := np.abs(np.interp(times, times[kept], values[kept]) - values)).max() > _UNSEEN:
            for run in runs(misses > _UNSEEN):
                kept[run.start + misses[run].argmax()] = True
        for index in np.flatnonzero(~kept)[::-1].tolist():
            curve.keyframe_points.remove(curve.keyframe_points[index], fast=True)
        curve.update()


def release(armature: Object) -> None:
    """Take the sliders and their drivers away, unless an action still keys them."""
    bone = shape_drivers.holder(armature)
    if not bone or armature.override_library:
        return
    start = shape_drivers.path(bone, PREFIX)[:-2]
    if any(curve.data_path.startswith(start) for action in bpy.data.actions for curve in fcurves.all_curves(action)):
        return
    for key in (key for keys in bpy.data.shape_keys for key in keys.key_blocks):
        if shape_drivers.follows(key, armature):
            shape_drivers.unlink(key)
    for slider in _SLIDERS:
        bone.pop(slider, None)


def show(armature: Object, face: Face, *, key: bool) -> None:
    """Set the face's first frame as a hand would, on the shape keys themselves unless they follow sliders."""
    now, bone = {name: float(curve[0]) for name, curve in face.items()}, shape_drivers.holder(armature)
    for shape, played, strength in face_keys.of(armature):
        if bone and shape_drivers.follows(shape, armature):
            for name in played:
                bone[PREFIX + name] = now.get(name, 0.0)
                if key:
                    armature.keyframe_insert(shape_drivers.path(bone, PREFIX + name), group=bone.name)
        elif not (shape_drivers.driver_of(shape) or _is_linked(shape.id_data)):
            shape.value = strength * sum(now.get(name, 0) for name in played) / len(played)
            if key:
                shape.keyframe_insert("value")
    armature.update_tag()
