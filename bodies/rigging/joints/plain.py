"""A plain layout of joints in a mesh's bounds, as a start for marking by hand."""

import numpy as np

from ....motion.rotations import Array
from .layout import BodyJoints

Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # Left, up and forward of a character in Blender, in columns.

# An average adult, in heights: left, up and forward.
_TRUNK = {"hips": 0.55, "spine.1": 0.61, "spine.2": 0.68, "spine.3": 0.75, "neck.1": 0.84, "head": 0.9}
_LEG = {
    "thigh": (0.055, 0.52, 0),
    "shin": (0.06, 0.28, 0.005),
    "foot": (0.06, 0.045, -0.01),
    "toe": (0.06, 0.015, 0.06),
}
_TOE_TIP, _COLLAR, _SHOULDER = (0.06, 0.015, 0.1), (0.025, 0.82, 0), (0.1, 0.81, 0)
_ARM = {"upper_arm": 0, "forearm": 0.16, "hand": 0.305}  # From the shoulder.
_ARM_LENGTH = 0.41


def plain_joints(vertices: Array, axes: Array = Z_UP) -> BodyJoints:
    """An average adult as tall as the mesh, with the arms raised until they span its width."""
    low, high = (vertices @ axes).min(0), (vertices @ axes).max(0)
    height = float(high[1] - low[1]) or float((high - low).max()) or 1.0
    floor = np.array([(low[0] + high[0]) / 2, low[1], (low[2] + high[2]) / 2])
    out = float(np.clip(((high[0] - low[0]) / height / 2 - _SHOULDER[0]) / _ARM_LENGTH, 0.3, 1))
    arm = np.array([out, -np.sqrt(1 - out**2), 0])

    heads = {role: np.array([0, up, 0]) for role, up in _TRUNK.items()}
    tips, palms = {"head": np.array([0, 1.0, 0])}, {}
    limbs = {"shoulder": _COLLAR, **{part: _SHOULDER + far * arm for part, far in _ARM.items()}, **_LEG}
    for side, mirror in (("left", np.array([1, 1, 1])), ("right", np.array([-1, 1, 1]))):
        heads |= {f"{side}.{part}": mirror * place for part, place in limbs.items()}
        tips |= {f"{side}.hand": mirror * (_SHOULDER + _ARM_LENGTH * arm), f"{side}.toe": mirror * _TOE_TIP}
        palms[side] = axes @ (mirror * (arm[1], -arm[0], 0))

    def placed(places: dict[str, Array]) -> dict[str, Array]:
        return {role: axes @ (floor + height * place) for role, place in places.items()}

    return BodyJoints(axes, placed(heads), placed(tips), palms)
