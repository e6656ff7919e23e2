"""Scores a retargeted animation against the clip that it came from. It uses none of Kinemime's code.

It reads only evaluated bones in the world, so keys, constraints, drivers and the object's animation count alike. A
part's axes come from joint positions, so rolls play no role. Centimetres are at the source's size. Angles are means
over the clip, for the worse side. Score in a scene of 30 frames a second: at other rates it reads between keys.

It does not measure fingers, forearm twist or the curve of the spine.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

Json = dict[str, Any]
Array = np.ndarray

SKELETONS = Path(__file__).resolve().parents[2] / "motion" / "skeletons.json"
CLIP_FPS = 30
SIDES = ("left", "right")
LIMBS = {"upper_arm": "forearm", "forearm": "hand", "thigh": "shin", "shin": "foot"}
UP = np.array([0.0, 0.0, 1.0])
Y_UP_TO_Z_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]])

# Role -> joint. "a b" takes the position from joint a and the rotation from joint b.
_SOMA = {
    "upper_arm": "{S}Arm",
    "forearm": "{S}ForeArm",
    "hand": "{S}Hand",
    "thigh": "{S}Leg",
    "shin": "{S}Shin",
    "foot": "{S}Foot",
    "toe": "{S}ToeBase",
    "head": "Head",
}
SOURCE_JOINTS = {
    "soma30": _SOMA,
    "soma77": _SOMA,
    "smplx": {
        "upper_arm": "{s}_shoulder",
        "forearm": "{s}_elbow",
        "hand": "{s}_wrist",
        "thigh": "{s}_hip",
        "shin": "{s}_knee",
        "foot": "{s}_ankle",
        "toe": "{s}_foot",
        "head": "head",
    },
    "g1": {
        "upper_arm": "{s}_shoulder_roll_skel {s}_shoulder_yaw_skel",
        "forearm": "{s}_elbow_skel",
        "hand": "{s}_wrist_pitch_skel {s}_wrist_yaw_skel",
        "thigh": "{s}_hip_roll_skel {s}_hip_yaw_skel",
        "shin": "{s}_knee_skel",
        "foot": "{s}_ankle_roll_skel",
        "toe": "{s}_toe_base",
    },
}
SOURCE_CHESTS = {"soma30": "Chest", "soma77": "Chest", "smplx": "spine3", "g1": "waist_pitch_skel"}

# The lowest and highest acceptable value of each measure.
LIMITS = {
    "heading_deg": (-5, 5),  # The turn of the whole motion away from where the rig faces.
    "limb_cos_mean": (0.98, 1),  # The direction cosine, over the eight limb segments.
    "limb_cos_worst": (0.92, 1),  # Loose, because planted feet bend short legs.
    "arm_cos_worst": (0.99, 1),
    "twist_deg": (0, 25),  # The roll of upper arms, thighs and shins.
    "hand_deg": (0, 30),
    "foot_deg": (0, 25),
    "sole_deg": (0, 10),  # Its tilt.
    "head_deg": (0, 10),
    "trunk_deg": (0, 15),  # The hip and shoulder lines, and the lean between them.
    "lowest_toe_cm": (-1, 1),  # Above its rest height.
    "planted_toe_cm": (-1, 1),  # The median during contacts.
    "extra_slide_cm_s": (-math.inf, 1),  # The speed of planted ankles and toes, less the source's.
    "travel_ratio": (0.85, 1.15),  # Along the source's path, if that is over a metre long.
    "pelvis_height_error_cm": (0, 3),  # A standard deviation.
    "pop_deg": (0, 12),  # The largest step between frames, beyond the source's.
    "subframe_detour_deg": (0, 20),  # The largest detour between two keys: a quaternion or Euler flip.
    "stretch_percent": (0, 1),  # The largest change of a limb's length.
}


# Motion of a body, keyed by "head" and "left.thigh"-style roles, in a Z-up world


@dataclass
class Body:
    """Rest positions [3], positions [T,3] and world rotations away from rest [T,3,3]."""

    rest: dict[str, Array]
    position: dict[str, Array]
    turn: dict[str, Array]

    def leg_length(self) -> float:
        """Thigh plus shin at rest, averaged over both sides."""
        return float(sum(_norm(_limb(self.rest, s, limb)) for s in SIDES for limb in ("thigh", "shin")) / 2)

    def forward(self) -> Array:
        """The horizontal direction that the rest pose faces."""
        return _unit(np.cross(_across(self.rest, "thigh"), UP))


def source_body(clip: Mapping[str, Array]) -> Body:
    """The clip's motion; its skeleton is recognised by the joint count."""
    skeletons = json.loads(SKELETONS.read_text(encoding="utf-8"))
    world = np.array(clip["local_rot_mats"], float)
    kinds = {len(skeletons[kind]["names"]): kind for kind in SOURCE_JOINTS}
    if world.shape[1] not in kinds:
        raise ValueError(f"the clip has {world.shape[1]} joints; expected one of {sorted(kinds)}")
    kind = kinds[world.shape[1]]
    skeleton = skeletons[kind]
    rest = np.array(skeleton["offsets"], float)
    for joint, parent in enumerate(skeleton["parents"][1:], start=1):
        rest[joint] += rest[parent]
        world[:, joint] = world[:, parent] @ world[:, joint]
    body = Body({}, {}, {})
    for role, pattern in SOURCE_JOINTS[kind].items():
        for side in SIDES:
            joints = [skeleton["names"].index(n) for n in pattern.format(s=side, S=side.title()).split()]
            key = role if role == "head" else f"{side}.{role}"
            body.rest[key] = Y_UP_TO_Z_UP @ rest[joints[0]]
            body.position[key] = clip["posed_joints"][:, joints[0]] @ Y_UP_TO_Z_UP.T
            body.turn[key] = Y_UP_TO_Z_UP @ world[:, joints[-1]] @ Y_UP_TO_Z_UP.T
    # A "socket" is where the arm would start if the clavicle kept still: all that a rig without one can show.
    chest = skeleton["names"].index(SOURCE_CHESTS[kind])
    turn = Y_UP_TO_Z_UP @ world[:, chest] @ Y_UP_TO_Z_UP.T
    for side in SIDES:
        body.rest[f"{side}.socket"] = body.rest[f"{side}.upper_arm"]
        offset = body.rest[f"{side}.socket"] - Y_UP_TO_Z_UP @ rest[chest]
        body.position[f"{side}.socket"] = clip["posed_joints"][:, chest] @ Y_UP_TO_Z_UP.T + turn @ offset
    return body


def sample_body(armature: bpy.types.Object, roles: Json, frames: Array, rest_matrix: Array) -> Body:
    """The armature's evaluated motion at the given (fractional) scene frames."""
    names = {f"{side}.{role}": name for side in SIDES for role, name in roles[side].items() if name}
    names["head"] = roles["head"]
    turners = names | {
        f"{side}.{limb}": _last_segment(armature, roles[side][limb], roles[side][LIMBS[limb]])
        for side in SIDES
        for limb in ("upper_arm", "thigh")
    }
    turners |= {f"{side}.hand": roles[side]["palm"] for side in SIDES if roles[side].get("palm")}
    posed = {name: np.empty((len(frames), 4, 4)) for name in (*names.values(), *turners.values())}
    scene = bpy.context.scene
    before = scene.frame_current, scene.frame_subframe
    for row, frame in enumerate(frames):
        scene.frame_set(math.floor(frame), subframe=frame % 1.0)
        evaluated = armature.evaluated_get(bpy.context.evaluated_depsgraph_get())
        for name, matrices in posed.items():
            matrices[row] = evaluated.matrix_world @ evaluated.pose.bones[name].matrix
    scene.frame_set(before[0], subframe=before[1])
    rest = {name: rest_matrix @ np.array(armature.data.bones[name].matrix_local) for name in posed}
    body = Body({}, {}, {})
    for key, name in names.items():
        left, _, right = np.linalg.svd(posed[turners[key]][:, :3, :3] @ np.linalg.inv(rest[turners[key]][:3, :3]))
        body.rest[key], body.position[key], body.turn[key] = rest[name][:3, 3], posed[name][:, :3, 3], left @ right
    return body


def _last_segment(armature: bpy.types.Object, upper: str, lower: str) -> str:
    """The bone just above an elbow or knee: in a limb split into twist segments, only it needs the whole twist."""
    above = [bone.name for bone in armature.data.bones[lower].parent_recursive]
    return above[0] if upper in above else upper


def _add_missing_toes(target: Body, source: Body, scale: float) -> None:
    """Give a toeless foot a point where the source has its toe."""
    for side in SIDES:
        foot, toe = f"{side}.foot", f"{side}.toe"
        if toe not in target.rest:
            reach = source.rest[toe] - source.rest[foot]
            offset = scale * (target.forward() * (reach @ source.forward()) + UP * reach[2])
            target.rest[toe] = target.rest[foot] + offset
            target.position[toe] = target.position[foot] + target.turn[foot] @ offset
            target.turn[toe] = target.turn[foot]


# Geometry


def _norm(v: Array) -> Array:
    return np.linalg.norm(v, axis=-1)


def _unit(v: Array) -> Array:
    return v / np.maximum(_norm(v), 1e-30)[..., None]


def _dot(a: Array, b: Array) -> Array:
    return (a * b).sum(-1)


def _degrees(cosine: Array) -> Array:
    return np.degrees(np.arccos(np.clip(cosine, -1.0, 1.0)))


def _between(a: Array, b: Array) -> Array:
    """The angle between two rotations, in degrees."""
    return _degrees(((a * b).sum((-1, -2)) - 1.0) / 2.0)


def _frame(main: Array, hint: Array) -> Array:
    """The rotation whose first column is `main` and whose second leans towards `hint`."""
    x = _unit(main)
    z = _unit(np.cross(x, hint))
    return np.stack([x, np.cross(z, x), z], axis=-1)


def _limb(points: Mapping[str, Array], side: str, limb: str) -> Array:
    return points[f"{side}.{LIMBS[limb]}"] - points[f"{side}.{limb}"]


def _across(points: Mapping[str, Array], role: str) -> Array:
    return _unit(points[f"left.{role}"] - points[f"right.{role}"])


def _middle(points: Mapping[str, Array], role: str) -> Array:
    return (points[f"left.{role}"] + points[f"right.{role}"]) / 2


def _hinge(body: Body, side: str, limb: str) -> Array:
    """The axis of the elbow or knee at rest: elbows bend forwards, knees backwards."""
    if limb in ("thigh", "shin"):
        return np.cross(body.forward(), _limb(body.rest, side, "thigh"))
    return np.cross(_limb(body.rest, side, "upper_arm"), body.forward())


def _rest_frame(body: Body, key: str) -> Array:
    """Anatomical axes of a part at rest, from joint positions alone: bone roll plays no role."""
    side, _, role = key.partition(".")
    if role in LIMBS:
        return _frame(_limb(body.rest, side, role), _hinge(body, side, role))
    if role != "hand":
        return _frame(UP, body.forward())
    forearm = _rest_frame(body, f"{side}.forearm")
    if f"{side}.index" not in body.rest or f"{side}.little" not in body.rest:
        return _frame(forearm[:, 0], -forearm[:, 2])
    index, little = body.rest[f"{side}.index"], body.rest[f"{side}.little"]
    return _frame((index + little) / 2 - body.rest[key], index - little)


def _orientation(body: Body, key: str) -> Array:
    return body.turn[key] @ _rest_frame(body, key)


def _trunk(body: Body, top: str) -> Array:
    """Orientations [2,T,3,3] of the hip line and the shoulder line about the trunk, relative to standing at rest."""
    now, rest = (
        np.stack([_frame(_across(p, line), _middle(p, top) - _middle(p, "thigh")) for line in ("thigh", top)])
        for p in (body.position, body.rest)
    )
    return now @ rest[:, None].swapaxes(-1, -2) @ _frame(UP, body.forward())


def _twist(a: Array, b: Array) -> Array:
    """The part of the rotation between two frames that is about their first axis, in degrees."""
    m = a.swapaxes(-1, -2) @ b
    return np.abs(np.degrees(np.arctan2(m[:, 2, 1] - m[:, 1, 2], m[:, 1, 1] + m[:, 2, 2])))


def _yaw(start: Array, end: Array) -> float:
    """The turn about the vertical that best takes the vectors `start` to `end`."""
    return math.atan2(np.cross(start, end)[..., 2].sum(), (start * end)[..., :2].sum())


# Measures


def _alignment(target: Body, source: Body) -> tuple[float, Array]:
    """The turn about the vertical that best lays the source's hips on the target's: angle and matrix."""
    yaw = _yaw(_across(source.position, "thigh"), _across(target.position, "thigh"))
    return yaw, np.array(Matrix.Rotation(yaw, 3, "Z"))


def _pose_measures(target: Body, source: Body) -> Json:
    yaw, align = _alignment(target, source)
    cosines, twists = {}, {}
    for side in SIDES:
        for limb in LIMBS:
            key = f"{side}.{limb}"
            wanted = _unit(_limb(source.position, side, limb)) @ align.T
            cosines[key] = _dot(_unit(_limb(target.position, side, limb)), wanted)
            twists[key] = _twist(align @ _orientation(source, key), _orientation(target, key)).mean()

    def error(*keys: str) -> float:
        return max(_between(align @ _orientation(source, k), _orientation(target, k)).mean() for k in keys)

    means = {key: value.mean() for key, value in cosines.items()}
    worst = min(means, key=means.__getitem__)
    top = "upper_arm" if "left.shoulder" in target.rest else "socket"
    return {
        "heading_deg": (math.degrees(yaw - _yaw(source.forward(), target.forward())) + 180) % 360 - 180,
        "limb_cos_mean": np.mean(list(means.values())),
        "limb_cos_worst": means[worst],
        "limb_worst": worst,
        "arm_cos_worst": min(value for key, value in means.items() if key.endswith("arm")),
        "limb_cos_worst_frame": min(value.min() for value in cosines.values()),
        "twist_deg": max(value for key, value in twists.items() if not key.endswith("forearm")),
        "hand_deg": error("left.hand", "right.hand") if "left.hand" in source.turn else None,
        "foot_deg": error("left.foot", "right.foot"),
        "sole_deg": max(
            _degrees(_dot(source.turn[k] @ UP @ align.T, target.turn[k] @ UP)).mean()
            for k in ("left.foot", "right.foot")
        ),
        "head_deg": error("head") if "head" in source.turn else None,
        "trunk_deg": _between(align @ _trunk(source, top), _trunk(target, "upper_arm")).mean(axis=1).max(),
        "limb_cos": means,
        "limb_twist_deg": twists,
    }


def _slide(body: Body, contacts: Array) -> float | None:
    """Mean horizontal speed of ankles and toes between two frames that are both flagged."""
    points = np.stack([body.position[f"{s}.{r}"] for s in SIDES for r in ("foot", "toe")], axis=1)
    held = contacts[1:] & contacts[:-1]
    return float(_norm(np.diff(points, axis=0)[..., :2])[held].mean() * CLIP_FPS) if held.any() else None


def _ground_measures(target: Body, source: Body, contacts: Array, scale: float) -> Json:
    cm = 100 / scale
    planted = contacts[:, [1, 3]]
    toes = np.stack([target.position[f"{s}.toe"][:, 2] - target.rest[f"{s}.toe"][2] for s in SIDES], axis=1)
    source_toes = np.stack([source.position[f"{s}.toe"][:, 2] for s in SIDES], axis=1)
    source_floor = np.median(source_toes[planted]) if planted.any() else 0.0
    slide, source_slide = _slide(target, contacts), _slide(source, contacts)
    pelvis = _middle(target.position, "thigh") / scale
    source_pelvis = _middle(source.position, "thigh") @ _alignment(target, source)[1].T
    steps, source_steps = (np.diff(p[:, :2], axis=0) for p in (pelvis, source_pelvis))
    path, source_path = _dot(steps, _unit(source_steps)).sum(), _norm(source_steps).sum()
    return {
        "lowest_toe_cm": toes.min() * cm,
        "source_lowest_toe_cm": (source_toes.min() - source_floor) * 100,
        "planted_toe_cm": np.median(toes[planted]) * cm if planted.any() else None,
        "slide_cm_s": None if slide is None else slide * cm,
        "source_slide_cm_s": None if source_slide is None else source_slide * 100,
        "extra_slide_cm_s": None if slide is None else slide * cm - source_slide * 100,
        "travel_ratio": path / source_path if source_path > 1.0 else None,
        "pelvis_height_error_cm": np.std(pelvis[:, 2] - source_pelvis[:, 2]) * 100,
    }


def _continuity_measures(target: Body, halfway: Body, source: Body) -> Json:
    keys = [key for key in source.turn if not key.endswith("toe")]
    steps, source_steps = (
        np.stack([_between(b.turn[key][1:], b.turn[key][:-1]) for key in keys]) for b in (target, source)
    )
    turns, halves = (np.stack([b.turn[key] for key in halfway.turn]) for b in (target, halfway))
    first, second = turns[:, :-1], turns[:, 1:]
    detours = _between(first, halves) + _between(halves, second) - _between(first, second)
    stretch = [
        _norm(_limb(target.position, s, limb)) / _norm(_limb(target.rest, s, limb)) - 1 for s in SIDES for limb in LIMBS
    ]
    return {
        "jump_deg": steps.max(initial=0.0),
        "source_jump_deg": source_steps.max(initial=0.0),
        "pop_deg": (steps - source_steps).max(initial=0.0),
        "subframe_detour_deg": detours.max(initial=0.0),
        "stretch_percent": np.abs(stretch).max() * 100,
    }


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return round(float(value), 4) if isinstance(value, (float, np.floating)) else value


def score(
    armature: bpy.types.Object,
    roles: Json,
    clip: Mapping[str, Array] | str | Path,
    frame_start: float = 1,
    rest_matrix: Any = None,
) -> Json:
    """Measure the armature's animation against the clip, whose first frame is at `frame_start`.

    The clip is played at its own speed whatever the scene's frame rate. `rest_matrix` is the
    object's world matrix before retargeting; pass it if the object itself was moved or animated.
    """
    if isinstance(clip, (str, Path)):
        clip = dict(np.load(clip))
    source = source_body(clip)
    contacts = np.asarray(clip["foot_contacts"]) > 0.5
    if contacts.shape[1] == 6:
        contacts = contacts[:, [0, 1, 3, 4]]
    bpy.context.view_layer.update()
    rest = np.array(armature.matrix_world if rest_matrix is None else rest_matrix, float)
    render = bpy.context.scene.render
    step = render.fps / render.fps_base / CLIP_FPS
    frames = frame_start + step * np.arange(len(contacts))
    target = sample_body(armature, roles, frames, rest)
    halfway = sample_body(armature, roles, frames[:-1] + step / 2, rest)
    scale = target.leg_length() / source.leg_length()
    _add_missing_toes(target, source, scale)
    if not roles["left"].get("palm", True):
        del source.turn["left.hand"], source.turn["right.hand"]
    return _plain(
        {"frames": len(frames), "scale": scale}
        | _pose_measures(target, source)
        | _ground_measures(target, source, contacts, scale)
        | _continuity_measures(target, halfway, source)
    )


def failures(scores: Json) -> list[str]:
    """The names of the measures outside LIMITS. A measure that does not apply (None) passes."""
    return [
        name for name, (low, high) in LIMITS.items() if scores[name] is not None and not low <= scores[name] <= high
    ]
