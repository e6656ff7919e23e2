"""Makes a prop ride with a hand, in a way that Blender plays by itself and that leaves the prop's own motion alone.

A take keys one property of a bone for each prop. Drivers hand it to an empty, which hangs from a hand or stands in the
scene, and two constraints on the prop follow that empty for as long as the property says. So a hold is switched,
copied, trimmed and put in the NLA with its take.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import bpy
import numpy as np
from bpy.types import Constraint, FCurve, Object, PoseBone
from mathutils import Matrix, Quaternion

from ...motion.names import cut, distinct
from ...motion.rotations import Array
from ...retarget.roles.anatomy import SIDES
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace
from . import fcurves, shape_drivers, travel

# On the empty it holds the name of the bone's property, which begins with it too.
KEY = f"{shape_drivers.PREFIX}hold"
# The property's numbers: whether the take moves the prop, whether each hand has it, and where it is in that hand or
# else in the scene.
_MOVED, _HANDS, _LOCATION, _ROTATION, _SIZE = 0, slice(1, 3), slice(3, 6), slice(6, 10), 10
Change = tuple[int, str]  # A frame, and the side of the hand that has the prop from then on. Empty puts it down.


def write(armature: Object, space: CharacterSpace, prop: Object, changes: Sequence[Change], earlier: int = 0) -> None:
    """Key the changes in the assigned action, which is `earlier` than the scene's frames for now.

    Each is measured as Blender plays it, so the prop never jumps. Only holds that have ended before are kept.
    """
    grip = _grip_of(armature, prop) or _add_grip(armature, space, prop)
    curves, first = _curves(armature, grip, make=True), changes[0][0] - earlier
    down = put_down(armature, prop, first)
    rows = {frame: row for frame, row in _rows(curves).items() if down is not None and frame <= down}
    start = armature.animation_data.action.frame_range[0]
    rows = rows or ({start: np.zeros(_SIZE)} if start < first else {})
    removed = travel.stored(armature.animation_data.action)
    with armatures.evaluated(armature), armatures.evaluated(prop):
        for frame, side in changes:
            with ignored(armature, [prop]):
                armatures.go_to(frame)
                place = prop.matrix_world.copy()
            armatures.go_to(frame - earlier)
            if rows and (last := rows[max(rows)])[_MOVED]:
                place = _carrier(grip, last) @ _matrix(last)
            elif removed:  # The character is not where the prop is, so the prop comes to it.
                behind = space.axes @ removed.at(np.array([frame - earlier]))[0] / space.metres
                place = Matrix.Translation(-behind) @ place
            rows[frame - earlier] = _row(grip, side, place)
    _key(curves, rows)
    for constraint in _constraints(prop, grip):  # Of two characters that move one prop, the later wins.
        prop.constraints.move(prop.constraints[:].index(constraint), len(prop.constraints) - 1)
    armature.animation_data.action.update_tag()


def put_down(armature: Object, prop: Object, before: float) -> float | None:
    """The last frame before this one on which the assigned action puts the prop down."""
    rows = _rows(_curves(armature, grip)) if (grip := _grip_of(armature, prop)) else {}
    return max((at for at, row in rows.items() if at < before and row[_MOVED] and not row[_HANDS].any()), default=None)


def refresh(armature: Object) -> None:
    """After a change of the motion: props are put down where the hands are now."""
    for grip in _grips(armature):
        if not (rows := _rows(curves := _curves(armature, grip))):
            continue
        with armatures.evaluated(armature):
            for before, frame in zip(rows, list(rows)[1:], strict=False):
                if rows[before][_HANDS].any() and not rows[frame][_HANDS].any() and rows[frame][_MOVED]:
                    armatures.go_to(frame)
                    rows[frame] = _row(grip, "", _carrier(grip, rows[before]) @ _matrix(rows[before]))
            _key(curves, rows)


def hands(armature: Object, frames: Array, without: Sequence[Object] = ()) -> dict[str, Array]:
    """By side: 1 on the frames on which the assigned action has a prop in that hand."""
    found = np.zeros((len(frames), len(SIDES)))
    grips = [grip for grip in _grips(armature) if not any(_constraints(prop, grip) for prop in without)]
    for curves in filter(None, (_curves(armature, grip) for grip in grips)):
        found = np.maximum(found, [[curve.evaluate(frame) for curve in curves[_HANDS]] for frame in frames.tolist()])
    return {side: shares for side, shares in zip(SIDES, found.T, strict=True) if shares.any()}


def unkey(armature: Object) -> bool:
    """Take all props out of the assigned action. Return whether it had any."""
    keyed = [(grip, curves) for grip in _grips(armature) if (curves := _curves(armature, grip))]
    for grip, curves in keyed:
        for curve in curves:
            fcurves.channels_of(armature).fcurves.remove(curve)
        _holder(armature, grip)[grip[KEY]][_MOVED] = 0.0
    armature.update_tag()
    return bool(keyed)


@contextmanager
def ignored(armature: Object | None, props: Sequence[Object] | None = None) -> Iterator[None]:
    """Meanwhile, these props, or all, are where they would be without this character, or without any."""
    followers = (each for prop in props or bpy.context.scene.objects if not prop.library for each in prop.constraints)
    live = [each for each in followers if each.enabled and is_grip(getattr(each, "target", None))]
    live = [each for each in live if armature in (None, each.target.constraints[0].target)]
    try:
        for constraint in live:
            constraint.enabled = False
        bpy.context.view_layer.update()
        yield
    finally:
        for constraint in live:
            constraint.enabled = True
        bpy.context.view_layer.update()


def release(armature: Object) -> None:
    """Take away the empties, constraints and properties that no action keys any longer."""
    grips = _grips(armature)
    keyed = {curve.data_path for action in bpy.data.actions if grips for curve in fcurves.all_curves(action)}
    for grip in (each for each in grips if _path(armature, each) not in keyed):
        for prop in bpy.data.objects:
            for constraint in _constraints(prop, grip):
                constraint.driver_remove("influence")
                prop.constraints.remove(constraint)
                if (animation := prop.animation_data) and not (
                    animation.action or animation.nla_tracks or animation.drivers
                ):
                    prop.animation_data_clear()
        del _holder(armature, grip)[grip[KEY]]
        bpy.data.objects.remove(grip)


def loosen_unused(armature: Object, actions: Sequence[bpy.types.Action]) -> None:
    """For an export, in a copy of the file: only the props that these actions move belong to the character."""
    curves = (curve for action in actions for curve in fcurves.all_curves(action))
    keyed = {curve.data_path for curve in curves}
    for grip in _grips(armature):
        for constraint in (each for prop in bpy.data.objects for each in _constraints(prop, grip)):
            constraint.enabled = constraint.enabled and _path(armature, grip) in keyed


def is_grip(item: Object | None) -> bool:
    return bool(item and KEY in item and item.constraints)


def movers(prop: Object) -> list[Object]:
    """The armatures whose takes may move it."""
    targets = (getattr(each, "target", None) for each in prop.constraints if each.enabled)
    return [grip.constraints[0].target for grip in targets if grip and is_grip(grip)]


def _grips(armature: Object) -> list[Object]:
    found = (item for item in bpy.data.objects if is_grip(item) and not item.library)
    return [item for item in found if item.constraints[0].target == armature and _holder(armature, item)]


def _grip_of(armature: Object, prop: Object) -> Object | None:
    return next((grip for grip in _grips(armature) if _constraints(prop, grip)), None)


def _constraints(prop: Object, grip: Object) -> list[Constraint]:
    return [each for each in prop.constraints if getattr(each, "target", None) == grip]


def _holder(armature: Object, grip: Object) -> PoseBone:
    return next((bone for bone in armature.pose.bones if grip[KEY] in bone), None)


def _path(armature: Object, grip: Object) -> str:
    return shape_drivers.path(_holder(armature, grip), grip[KEY])


def _add_grip(armature: Object, space: CharacterSpace, prop: Object) -> Object:
    names = space.bone_map.bones
    bone = armature.pose.bones[names.get("root", names["hips"])]
    plain = "".join(letter for letter in prop.name if letter not in '"\\')
    taken = [item[KEY] for item in bpy.data.objects if KEY in item and item[KEY] in bone]
    slider = distinct([*taken, f"{KEY} {cut(plain, 40)}"])[-1]
    bone[slider] = [0.0] * _SIZE
    bone.property_overridable_library_set(f'["{slider}"]', True)
    grip = bpy.data.objects.new(f"{cut(prop.name, 50)} Grip", None)
    grip[KEY], grip.rotation_mode, grip.empty_display_size = slider, "QUATERNION", 0.01
    grip.hide_render = grip.hide_select = True
    for collection in [each for each in prop.users_collection if not (each.library or each.override_library)] or [
        bpy.context.scene.collection
    ]:
        collection.objects.link(grip)

    def drive(curve: FCurve, index: int) -> None:
        curve.keyframe_points.clear()  # Blender's default keys would round the value.
        curve.driver.type, target = "SUM", curve.driver.variables.new().targets[0]
        target.id, target.data_path = armature, f"{shape_drivers.path(bone, slider)}[{index}]"

    for index, curve in enumerate((*grip.driver_add("location"), *grip.driver_add("rotation_quaternion"))):
        drive(curve, _LOCATION.start + index)
    for index, side in enumerate(SIDES):
        hand = grip.constraints.new("CHILD_OF")
        hand.name, hand.target, hand.subtarget = f"{side.title()} Hand", armature, names.get(f"{side}.hand", "")
        hand.inverse_matrix, hand.set_inverse_pending = Matrix(), False
        drive(hand.driver_add("influence"), _HANDS.start + index)
    for kind in ("COPY_LOCATION", "COPY_ROTATION"):
        follow = prop.constraints.new(kind)
        follow.name, follow.target, follow.influence = f"Held by {cut(armature.name, 50)}", grip, 0
        drive(follow.driver_add("influence"), _MOVED)
    armature.update_tag()
    return grip


def _curves(armature: Object, grip: Object, make: bool = False) -> list[FCurve]:
    """The assigned action's, or none."""
    channels, path = fcurves.channels_of(armature), _path(armature, grip)
    found = [channels and channels.fcurves.find(path, index=index) for index in range(_SIZE)]
    if make:
        name = _holder(armature, grip).name
        found = [curve or channels.fcurves.new(path, index=index) for index, curve in enumerate(found)]
        for curve in found:
            curve.group = channels.groups.get(name) or channels.groups.new(name)
    return found if all(found) else []


def _rows(curves: list[FCurve]) -> dict[float, Array]:
    frames = sorted({key.co.x for curve in curves for key in curve.keyframe_points})
    return {frame: np.array([curve.evaluate(frame) for curve in curves]) for frame in frames}


def _key(curves: list[FCurve], rows: dict[float, Array]) -> None:
    for index, curve in enumerate(curves):
        curve.keyframe_points.clear()
        for frame, row in rows.items():
            curve.keyframe_points.insert(frame, row[index]).interpolation = "CONSTANT"
        curve.update()


def _carrier(grip: Object, row: Array) -> Matrix:
    """Where the hand that has the prop is now, or the scene's own origin."""
    for hand, has_it in zip(grip.constraints, row[_HANDS], strict=False):
        if has_it:
            return hand.target.matrix_world @ hand.target.pose.bones[hand.subtarget].matrix
    return Matrix()


def _matrix(row: Array) -> Matrix:
    return Matrix.LocRotScale(row[_LOCATION], Quaternion(row[_ROTATION]), None)


def _row(grip: Object, side: str, place: Matrix) -> Array:
    row = np.zeros(_SIZE)
    row[_MOVED], row[_HANDS] = 1, [each == side for each in SIDES]
    carrier = _carrier(grip, row)
    row[_LOCATION] = carrier.inverted_safe() @ place.translation
    row[_ROTATION] = carrier.decompose()[1].inverted() @ place.decompose()[1]
    return row
