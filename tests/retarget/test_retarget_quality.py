"""The independent scorer judges retargets onto rigs that the tests build, by the limits that real rigs must meet."""

from dataclasses import replace

import kinemime
import numpy as np
import pytest
from kinemime.motion import formats
from kinemime.motion.clip import with_fingers
from kinemime.motion.rotations import about
from kinemime.scene.rigs import lookup
from kinemime.scene.takes import add
from mathutils import Euler, Matrix
from numpy.testing import assert_allclose
from support import rig_files, scorer, walker
from support.rig_builders import SEGMENTS, SIDES, curves, empty_scene, humanoid, play, walk

CROUCH = "a person crouches down"  # The starter clasps the hands.
WALKERS = ("g1", "smplx")
EXTRAS = ("hair", "face", "skirt", "wings", "tail", "sword", "ik", "ends")
# The humanoid, then its armature.
BUILDS = {
    "T-pose": (humanoid(), {}),
    "A-pose, odd rolls": (humanoid("A"), {"rolls": 1}),
    "centimetres": (humanoid("relaxed", spine=5, neck=2), {"rolls": 2, "matrix": Matrix.Scale(0.01, 4)}),
    "a giant, turned and moved": (
        humanoid("down", legs=1.3, arms=0.8),
        {"matrix": Matrix.LocRotScale((3, -2, 0), Euler((0, 0, 2.2)), (2.7, 2.7, 2.7))},
    ),
    "short legs, big feet": (humanoid("A", legs=0.5, arms=0.7, feet=1.3, spine=2), {"rolls": 3}),
    "twist bones beside": (humanoid("A", twist="beside"), {"rolls": 4}),
    "twist bones in line": (humanoid("relaxed", twist="in line"), {}),
    "bent limbs": (humanoid("bent"), {"rolls": 5}),
    "few bones": (humanoid(spine=1, lacks=("shoulders", "fingers", "toes", "root")), {}),
    "hair, wings, props": (humanoid("A", extras=EXTRAS), {}),
}


def generated(prompt):
    return kinemime.generate(prompt, model="starter", seconds=2, steps=8, seed=1, precision="exact", threads=1)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Their files. The starter makes some, with the shake and the rough contacts of a model's work."""
    made = {"walk": walk()} | {name: walker.walk(name, frames=60) for name in WALKERS}
    made |= {"run": generated("a person runs forward"), "kick": generated("a person kicks")}
    made["crouch"] = generated(CROUCH)
    files = {name: tmp_path_factory.mktemp("clips") / f"{name}.npz" for name in made}
    for name, file in files.items():
        formats.write(made[name], file)
    return files


def roles_of(names):
    """The scorer's labels, from the builder's own record and not from what Kinemime detects."""
    parts = {part: part for part in ("shoulder", *SEGMENTS, "hand", "foot", "toe")}
    parts |= {"index": "index.1", "little": "little.1"}
    sides = {side: {part: names.get(f"{side}.{key}") for part, key in parts.items()} for side in SIDES}
    return sides | {"head": names["head"]}


def misses(armature, roles, file):
    scores = scorer.score(armature, roles, file)
    return {name: scores[name] for name in scorer.failures(scores)}


def misses_by_clip(armature, roles, clips, **options):
    found = {}
    for name, file in clips.items():
        add.add(armature, formats.read(file), **options)
        found[name] = misses(armature, roles, file)
    return {name: each for name, each in found.items() if each}


@pytest.mark.parametrize("build", BUILDS)
def test_every_clip_meets_every_limit(clips, build):
    empty_scene()
    body, options = BUILDS[build]

    assert misses_by_clip(body.armature(**options), roles_of(body.names), clips) == {}


def test_feet_that_hang_from_the_root_and_euler_bones_meet_every_limit(clips):
    empty_scene()
    body = humanoid("relaxed")
    for side in SIDES:
        body.hang(f"{side}.foot", "root")
    armature = body.armature()
    for place, bone in enumerate(armature.pose.bones):
        bone.rotation_mode = ("XYZ", "ZXY", "YZX", "AXIS_ANGLE")[place % 4]

    assert misses_by_clip(armature, roles_of(body.names), clips) == {}


def test_rigify_meets_every_limit(clips):
    empty_scene()
    names = {  # The deform bones of upper arms and thighs share out the twist, so none of them shows all of it.
        f"{side}.{part}": f"{'ORG' if part in ('upper_arm', 'thigh') else 'DEF'}-{part}.{side[0].upper()}"
        for side in SIDES
        for part in (*SEGMENTS, "hand", "foot", "toe", "shoulder")
    }
    armature = rig_files.generate_rigify("basic_human")
    for bone in (each for each in armature.pose.bones if "IK_FK" in each):  # In IK, tweaks do what ORG- bones cannot.
        bone["IK_FK"] = 1.0
    armature.update_tag()

    assert misses_by_clip(armature, roles_of(names | {"head": "DEF-spine.006"}), clips, root_motion="root") == {}


def test_clasped_hands_stay_together(tmp_path):
    empty_scene()
    (body, options), clip = BUILDS["short legs, big feet"], with_fingers(generated(CROUCH))
    formats.write(clip, file := tmp_path / "crouch.npz")

    add.add(armature := body.armature(**options), clip)

    assert not misses(armature, roles_of(body.names), file)
    ours = play(armature, body.names, [60]).head
    left, right = (clip.positions[59, clip.skeleton.names.index(f"{side}HandMiddle2")] for side in ("Left", "Right"))
    assert np.linalg.norm(left - right) < 0.1
    assert_allclose(ours["left.middle.1"][0] - ours["right.middle.1"][0], left - right, atol=0.02)


@pytest.mark.parametrize("build", ["centimetres", "twist bones in line"])
def test_a_rig_passes_its_motion_on(clips, build):
    empty_scene()
    (first, options), second = BUILDS[build], humanoid("down", legs=0.9)
    add.add(source := first.armature(**options), formats.read(clips["walk"]))

    add.add(armature := second.armature(rolls=6), lookup.read_clip(source))

    assert misses(armature, roles_of(second.names), clips["walk"]) == {}


def turned(joint, axis, degrees, frames=slice(None)):
    def spoil(clip):
        rotations = clip.rotations.copy()
        rotations[frames, clip.skeleton.names.index(joint)] @= about(np.eye(3)["xyz".index(axis)], np.radians(degrees))
        return replace(clip, rotations=rotations)

    return spoil


WRONG_POSES = {
    "arm_cos_worst": turned("LeftArm", "z", 20),
    "limb_cos_mean": turned("RightArm", "z", 45),
    "limb_cos_worst": turned("RightForeArm", "y", 30),
    "twist_deg": turned("LeftArm", "x", 40),
    "hand_deg": turned("RightHand", "x", 45),
    "foot_deg": turned("LeftFoot", "y", 35),
    "sole_deg": turned("LeftFoot", "z", 20),
    "head_deg": turned("Head", "x", 15),
    "trunk_deg": turned("Spine1", "y", 25),
    "pop_deg": turned("Head", "y", 30, frames=20),
}


@pytest.mark.parametrize("measure", WRONG_POSES)
def test_the_scorer_fails_a_wrong_pose(clips, measure):
    empty_scene()
    body = humanoid("A")

    add.add(armature := body.armature(), WRONG_POSES[measure](formats.read(clips["walk"])))

    assert measure in misses(armature, roles_of(body.names), clips["walk"])


# A bone, one of its channels, and what becomes of the keys. The hips' Y points up, and their Z ahead.
WRONG_KEYS = {
    "planted_toe_cm": ("hips", "location", lambda keys: keys + np.array([0, 0.02, 0])),
    "lowest_toe_cm": ("hips", "location", lambda keys: keys - np.outer(np.arange(45) == 20, [0, 0.02, 0])),
    "extra_slide_cm_s": ("hips", "location", lambda keys: keys * [1, 1, 1.03]),
    "travel_ratio": ("hips", "location", lambda keys: keys * [1, 1, 0.8]),
    "pelvis_height_error_cm": ("hips", "location", lambda keys: keys + np.outer(np.arange(45), [0, 0.003, 0])),
    "subframe_detour_deg": ("head", "rotation_quaternion", lambda keys: np.vstack([keys[:20], -keys[20:]])),
}


@pytest.mark.parametrize("measure", WRONG_KEYS)
def test_the_scorer_fails_wrong_keys(clips, measure):
    empty_scene()
    body, (key, channel, spoil) = humanoid("A"), WRONG_KEYS[measure]
    action = add.add(armature := body.armature(), formats.read(clips["walk"])).action
    path = armature.pose.bones[body.names[key]].path_from_id(channel)
    keys = [curve.keyframe_points for curve in curves(action) if curve.data_path == path]

    values = spoil(np.array([[point.co.y for point in points] for points in keys]).T)
    for points, column in zip(keys, values.T, strict=True):
        for point, value in zip(points, column, strict=True):
            point.co.y = value

    assert measure in misses(armature, roles_of(body.names), clips["walk"])


def test_the_scorer_fails_a_wrong_heading_and_a_stretched_limb(clips):
    empty_scene()
    body = humanoid("A")
    add.add(armature := body.armature(), formats.read(clips["walk"]))

    armature.rotation_euler.z = np.radians(10)
    armature.pose.bones[body.names["left.forearm"]].scale = 1.02, 1.02, 1.02

    scores = scorer.score(armature, roles_of(body.names), clips["walk"], rest_matrix=np.eye(4))
    assert scorer.failures(scores) == ["heading_deg", "stretch_percent"]
