"""Drivers that make shape keys follow the face's sliders, which are custom properties of one bone. It needs no numpy.

A take keys the sliders. So its face is switched, copied, edited and mixed in the NLA with its body, on any number of
meshes, and Blender plays it without Python. The slider `FACE` says how much the take replaces the keys' own values.
"""

from collections.abc import Iterable, Sequence

import bpy
from bpy.types import FCurve, Key, Object, PoseBone, ShapeKey

from .slots import channel_bags, playing

PREFIX = "kinemime_"
FACE = f"{PREFIX}face"
_OWN = "kinemime_own_values"  # On a mesh's shape keys: by name, the values that they had before they were driven.

_seen: dict[int, tuple[tuple[int, int], ...]] = {}  # The user's actions with their sizes, by the keys' session number.


def holder(armature: Object) -> PoseBone | None:
    """The bone that has the sliders."""
    return next((bone for bone in armature.pose.bones if FACE in bone), None)


def path(bone: PoseBone, slider: str) -> str:
    return f'{bone.path_from_id()}["{slider}"]'


def is_slider(data_path: str) -> bool:
    return f'"]["{PREFIX}' in data_path


def add_sliders(bone: PoseBone, sliders: Iterable[str]) -> None:
    for slider in sliders:
        if slider not in bone:
            bone[slider] = 0.0
            bone.id_properties_ui(slider).update(min=0.0, max=1.0, soft_min=0.0, soft_max=1.0, default=0.0)
            bone.property_overridable_library_set(f'["{slider}"]', True)


def driver_of(key: ShapeKey) -> FCurve | None:
    animation = key.id_data.animation_data
    return animation.drivers.find(key.path_from_id("value")) if animation else None


def follows(key: ShapeKey, armature: Object | None = None) -> bool:
    """Whether it has one of these drivers, for that armature or for any."""
    variable = (curve := driver_of(key)) and curve.driver.variables.get(FACE)
    return bool(variable and armature in (None, variable.targets[0].id))


def link(key: ShapeKey, bone: PoseBone, sliders: Sequence[str], strength: float) -> None:
    """Make a key that has no driver follow the mean of the sliders."""
    keys = key.id_data
    keys[_OWN] = {**keys.get(_OWN, {}), key.name: key.value}
    curve = key.driver_add("value")
    curve.keyframe_points.clear()  # Blender's default keys would round the value.
    driver = curve.driver
    for slider in (FACE, *sliders):
        variable = driver.variables.new()
        variable.name, target = slider, variable.targets[0]
        target.id, target.data_path = bone.id_data, path(bone, slider)
    driver.expression = f"{strength / len(sliders):g} * ({' + '.join(sliders)}) + (1 - {FACE}) * {key.value:g}"


def unlink(key: ShapeKey) -> None:
    key.driver_remove("value")
    own = key.id_data.get(_OWN, {})
    key.value = own.pop(key.name, 0)
    if not own:
        key.id_data.pop(_OWN, None)


def refresh(keys: Key) -> None:
    """A driver overrides the user's own animation of its key, so it must hand that on.

    It reads its own key for that. Blender reports a dependency cycle, but plays it right, since animation is evaluated
    before drivers. Every other driver has the value that its key had before as a number.
    """
    animated = {curve.data_path for each in playing(keys) for curve in each.curves() if not curve.mute}
    for key in filter(follows, keys.key_blocks):
        path, value = key.path_from_id("value"), keys.get(_OWN, {}).get(key.name, 0)
        driver = keys.animation_data.drivers.find(path).driver
        start, found, old = driver.expression.partition(f"(1 - {FACE}) * ")
        own = "own" if path in animated else f"{value:g}"
        if not found or old == own:
            continue
        if variable := driver.variables.get("own"):
            driver.variables.remove(variable)
        if own == "own":
            variable = driver.variables.new()
            variable.name, target = own, variable.targets[0]
            target.id_type = "KEY"
            target.id, target.data_path = keys, path
        driver.expression = start + found + own
    keys.update_tag()


def catch_up() -> None:
    """Refresh the shape keys whose own animation has changed."""
    for keys in bpy.data.shape_keys:
        if _OWN in keys and not keys.library:
            actions = [each.action for each in playing(keys)]
            now = tuple((each.session_uid, sum(len(bag.fcurves) for bag in channel_bags(each))) for each in actions)
            if _seen.get(keys.session_uid) != now:
                _seen[keys.session_uid] = now
                refresh(keys)
