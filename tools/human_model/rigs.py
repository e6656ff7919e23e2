"""The four skeletons. Mixamo's and Unreal's are MakeHuman's own; Rigify's and SOMA's take Unreal's weights."""

import json
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .makehuman import SKIN, Array, MakeHuman, Mix, between, mean_of, mixed

_FINGERS = ("thumb", "index", "middle", "ring", "pinky")
_SIDES = ("l", "Left"), ("r", "Right")
_FORWARD = np.array([0, 0, 1.0])


@dataclass(frozen=True)
class RigBone:
    parent: str
    head: Mix
    tail: Mix
    z_axis: Array = field(default_factory=lambda: _FORWARD)  # It sets the roll.
    weights: Array | float = 0.0  # For each of MakeHuman's vertices.


Bones = dict[str, RigBone]  # Parents come before their children.


def skeletons(source: MakeHuman) -> dict[str, Bones]:
    unreal, mixamo = _standard(source, "game_engine"), _standard(source, "mixamo")
    del unreal["Root"]
    ground = source.joint("ground")
    unreal = {"root": RigBone("", ground, between(ground, source.joint("pelvis"), 0.2)), **unreal}
    unreal["pelvis"] = replace(unreal["pelvis"], parent="root")

    for side, word in _SIDES:
        _free_ribs(source, unreal, "spine_03", f"clavicle_{side}", f"upperarm_{side}")
        _free_ribs(source, mixamo, "mixamorig:Spine2", f"mixamorig:{word}Shoulder", f"mixamorig:{word}Arm")
    # With Rigify's rolls, every finger curls about its X axis.
    rolls = _described(source, "rigify/rig.human")
    for (side, word), finger, part in product(_SIDES, _FINGERS, "123"):
        z_axis = _z_axis(source, rolls[_rigify_finger(finger, part, side)])
        for bones, name in (
            (unreal, f"{finger}_0{part}_{side}"),
            (mixamo, f"mixamorig:{word}Hand{finger.title()}{part}"),
        ):
            bones[name] = replace(bones[name], z_axis=z_axis)
    return {
        "mixamo": mixamo,
        "unreal": unreal,
        "rigify": _rigify(source, unreal),
        "soma": _soma(source, unreal, mixamo),
    }


def _free_ribs(source: MakeHuman, bones: Bones, chest: str, collarbone: str, arm: str) -> None:
    """With MakeHuman's weights, a raised arm pulls the ribs out like a wing. Give them to the chest."""
    shoulder, elbow = source.place(bones[arm].head), source.place(bones[arm].tail)
    down = np.cross(elbow - shoulder, _FORWARD) * np.sign(shoulder[0])
    under_arm = (source.vertices - shoulder) @ down / np.linalg.norm(down)
    on_trunk = np.interp(np.abs(source.vertices[:, 0]), (0.15, 0.2), (1, 0))
    for name, reach in ((arm, (0.03, 0.1)), (collarbone, (0.06, 0.15))):
        freed = bones[name].weights * np.interp(under_arm, reach, (0, 1)) * on_trunk
        bones[name] = replace(bones[name], weights=bones[name].weights - freed)
        bones[chest] = replace(bones[chest], weights=bones[chest].weights + freed)


def _rigify_finger(finger: str, part: str, side: str) -> str:
    return f"{'f_' * (finger != 'thumb')}{finger}.0{part}.{side.upper()}"


def _described(source: MakeHuman, path: str) -> dict[str, Any]:
    rig = source.json(f"rigs/{path}")
    return rig.get("bones", rig)


def _end(source: MakeHuman, end: dict[str, Any]) -> Mix:
    if end["strategy"] == "CUBE":
        return source.joint(end["cube_name"].removeprefix("joint-"))
    return mean_of(end.get("vertex_indices") or [end["vertex_index"]])


def _z_axis(source: MakeHuman, bone: dict[str, Any]) -> Array:
    """Blender swings its Y axis onto a bone, and then rolls it. Blender's Y is our -Z."""
    along = source.place(_end(source, bone["tail"])) - source.place(_end(source, bone["head"]))
    along /= np.linalg.norm(along)
    halfway = along - _FORWARD
    z = np.array([0, 1.0, 0]) - 2 * halfway * halfway[1] / (halfway @ halfway)
    return z * np.cos(bone["roll"]) + np.cross(along, z) * np.sin(bone["roll"])


def _standard(source: MakeHuman, name: str) -> Bones:
    rig, weights = _described(source, f"standard/rig.{name}"), source.json(f"rigs/standard/weights.{name}")["weights"]
    bones: Bones = {}

    def add_children(parent: str) -> None:
        for child, bone in rig.items():
            if bone["parent"] == parent:
                shares = np.zeros(len(source.vertices))
                for vertex, weight in weights.get(child, ()):
                    shares[vertex] = weight
                head, tail = _end(source, bone["head"]), _end(source, bone["tail"])
                bones[child] = RigBone(parent, head, tail, _z_axis(source, bone), shares)
                add_children(child)

    add_children("")
    return bones


def _chain(source: MakeHuman, parent: str, heads: dict[str, Mix], end: Mix, weights: Array | float) -> Bones:
    """Bones up the spine that share out these weights by height."""
    ends = [*heads.values(), end]
    levels = np.array([source.place(each)[1] for each in ends])
    middles, bones = levels[:-1] + np.minimum(np.diff(levels) / 2, 0.06), {}
    for number, name in enumerate(heads):
        share = np.interp(source.vertices[:, 1], middles, np.arange(len(heads)) == number)
        bones[name] = RigBone(parent, ends[number], ends[number + 1], weights=share * weights)
        parent = name
    return bones


def _palm(source: MakeHuman, side: str, finger: int) -> Mix:
    """Where a finger's bone in the palm begins."""
    return between(source.joint(f"{side}-hand"), source.joint(f"{side}-finger-{finger}-1"), 0.33)


def _rigify(source: MakeHuman, unreal: Bones) -> Bones:
    """The bones of Rigify's human metarig, without its face."""
    joint, rolls = source.joint, _described(source, "rigify/rig.human")
    bones: Bones = {}

    def add(name: str, parent: str, like: str, **changes: Any) -> None:
        bones[name] = replace(unreal[like], parent=parent, z_axis=_z_axis(source, rolls[name]), **changes)

    add("spine", "", "pelvis", head=between(joint("l-upper-leg"), joint("r-upper-leg"), 0.5))
    add("spine.001", "spine", "spine_01")
    add("spine.002", "spine.001", "spine_02")
    add("spine.003", "spine.002", "spine_03", tail=joint("neck"))
    neck = {"spine.004": joint("neck"), "spine.005": between(joint("neck"), joint("head"), 0.5)}
    bones |= _chain(source, "spine.003", neck, joint("head"), unreal["neck_01"].weights)
    add("spine.006", "spine.005", "head")
    for side, suffix in (("l", ".L"), ("r", ".R")):
        arm = {"shoulder": "clavicle", "upper_arm": "upperarm", "forearm": "lowerarm", "hand": "hand"}
        leg = {"thigh": "thigh", "shin": "calf", "foot": "foot", "toe": "ball"}
        for parent, limb in (("spine.003", arm), ("spine", leg)):
            for name, like in limb.items():
                add(name + suffix, parent, f"{like}_{side}")
                parent = name + suffix
        bones["hand" + suffix] = replace(
            bones["hand" + suffix], tail=between(joint(f"{side}-hand"), joint(f"{side}-finger-3-1"), 0.7)
        )
        for number in range(1, 5):
            name, knuckle = f"palm.0{number}{suffix}", joint(f"{side}-finger-{number + 1}-1")
            add(name, "hand" + suffix, f"hand_{side}", head=_palm(source, side, number + 1), tail=knuckle, weights=0.0)
        for number, finger in enumerate(_FINGERS):
            parent = f"palm.0{max(number, 1)}{suffix}"
            for part in "123":
                add(name := _rigify_finger(finger, part, side), parent, f"{finger}_0{part}_{side}")
                parent = name
        bones["heel.02" + suffix] = RigBone("foot" + suffix, *_heel(source, side), np.array([0, 1.0, 0]))
    return bones


def _heel(source: MakeHuman, side: str) -> tuple[Mix, Mix]:
    """Two points across the back of the sole, from the inside out. Rigify rolls the foot about them."""
    ankle, ground = source.place(source.joint(f"{side}-ankle")), source.place(source.joint("ground"))[1]
    places = ((ankle[0] + np.sign(ankle[0]) * across, ground, ankle[2] - 0.04) for across in (-0.03, 0.03))
    inner, outer = (mean_of([np.linalg.norm(source.vertices[:SKIN] - place, axis=1).argmin()]) for place in places)
    return inner, outer


def _soma(source: MakeHuman, unreal: Bones, mixamo: Bones) -> Bones:
    joint = source.joint
    hips = between(joint("l-upper-leg"), joint("r-upper-leg"), 0.5)
    # As far up from the hip joints to the neck as SOMA has them.
    shares = {"Hips": 0.155, "Spine1": 0.247, "Spine2": 0.378, "Chest": 0.517}
    spine = {name: between(hips, joint("neck"), share) for name, share in shares.items()}
    torso = sum(unreal[name].weights for name in ("pelvis", "spine_01", "spine_02", "spine_03"))
    bones = _chain(source, "", spine, joint("neck"), torso)
    neck = {"Neck1": joint("neck"), "Neck2": between(joint("neck"), joint("head"), 0.55)}
    bones |= _chain(source, "Chest", neck, joint("head"), unreal["neck_01"].weights)
    bones["Head"], bones["Jaw"] = unreal["head"], RigBone("", joint("mouth"), joint("jaw"), np.array([0, 1.0, 0]))
    for side, word in _SIDES:
        eye = joint(f"{side}-eye")
        ahead = mixed((1, eye), (0.1, joint("l-eye")), (0.1, joint("r-eye")), (-0.2, joint("head")))
        bones[f"{word}Eye"] = RigBone("", eye, ahead, np.array([0, 1.0, 0]))
        limbs = {"Shoulder": "clavicle", "Arm": "upperarm", "ForeArm": "lowerarm", "Hand": "hand"}
        limbs |= {"Leg": "thigh", "Shin": "calf", "Foot": "foot", "ToeBase": "ball"}
        for name, like in limbs.items():
            roll = mixamo["mixamorig:" + word + {"Leg": "UpLeg", "Shin": "Leg"}.get(name, name)].z_axis
            bones[word + name] = replace(unreal[f"{like}_{side}"], z_axis=roll)
        bones[f"{word}ToeBase"] = replace(bones[f"{word}ToeBase"], tail=joint(f"{side}-foot-2"))
        for number, finger in enumerate(_FINGERS, 1):
            name, first = f"{word}Hand{finger.title()}", 1 + (number > 1)
            for part in range(3):
                bones[f"{name}{first + part}"] = unreal[f"{finger}_0{part + 1}_{side}"]
            if number > 1:
                knuckle = bones[f"{name}2"]
                bones[f"{name}1"] = RigBone("", _palm(source, side, number), knuckle.head, knuckle.z_axis)

    soma = json.loads((Path(__file__).parents[2] / "motion" / "skeletons.json").read_bytes())["soma77"]
    ordered: Bones = {}
    for name, number in zip(soma["names"], soma["parents"], strict=True):
        parent = soma["names"][number] if number >= 0 else ""
        if name.endswith("End"):
            last = bones[parent]
            bones[name] = RigBone("", last.tail, between(last.head, last.tail, 1.3), last.z_axis)
        ordered[name] = replace(bones[name], parent=parent)
    return ordered
