"""Real rigs and real clips, judged by the independent scorer. With KINEMIME_ALL_CLIPS=1, every rig gets every clip."""

import os
import zlib

import bpy
import numpy as np
import pytest
from kinemime.errors import KinemimeError
from kinemime.motion import formats
from kinemime.retarget.roles.detect import detect
from kinemime.scene.rigs import armatures, lookup
from kinemime.scene.takes import add
from numpy.testing import assert_allclose
from support import rig_files, scorer
from support.rig_builders import empty_scene, humanoid, play

RIGS = [
    *("biped", "character_creator", "cmu_bvh", "daz_poser_bvh", "joint_named_bvh", "kaykit_knight", "loose_feet"),
    *("mixamo_fbx", "mixamo_glb", "mixamo_no_prefix", "mmd", "numbered_bones", "rigify_deform", "rigify_metarig"),
    *("roblox_r15", "smplx", "ue4_mannequin", "ue5_manny", "vrm0_avatar", "vroid"),
]
ALL_CLIPS = bool(os.environ.get("KINEMIME_ALL_CLIPS"))


def clips_for(shared, rig):
    clips = sorted(path for path in (shared / "clips").glob("*.npz") if "skin" not in path.name)
    return clips if ALL_CLIPS else [clips[(zlib.crc32(rig.encode()) + step) % len(clips)] for step in (0, 6)]


@pytest.mark.parametrize("name", [*RIGS, *(["rigify_generated"] if ALL_CLIPS else [])])
def test_a_real_rig_gets_its_roles_and_meets_every_limit(shared, name):
    empty_scene()
    rig = rig_files.load_rig(shared / "rigs" / f"{name}.json")
    armature, labels = rig_files.build_armature(rig), rig["roles"]

    found = detect(armatures.read(armature)).bones

    wanted = {f"{side}.{part}": bone for side in ("left", "right") for part, bone in labels[side].items()}
    if wanted.get("left.palm", "") is None:  # Knuckles are labelled only to give a palm its axes.
        wanted = {role: bone for role, bone in wanted.items() if not role.endswith(("index", "little"))}
    for role, bone in (wanted | {"hips": labels["hips"], "head": labels["head"]}).items():
        if not role.endswith("palm"):
            assert found.get(role, found.get(f"{role}.1")) in (bone, *rig.get("also_accepted", {}).get(role, ())), role
    for clip in clips_for(shared, name):
        add.add(armature, formats.read(clip))
        assert scorer.failures(scorer.score(armature, labels, clip)) == [], clip.name
    assert rig_files.rest_unchanged(armature, rig)


@pytest.mark.parametrize("name", RIGS)
def test_a_real_rig_needs_no_names_rolls_size_or_heading(shared, name):
    empty_scene()
    rig, random = rig_files.load_rig(shared / "rigs" / f"{name}.json"), np.random.default_rng(0)
    if name == "mmd":  # Its IK limits belong to its rolls.
        rig["bones"] = [bone | {"constraints": []} for bone in rig["bones"]]
    for bone in rig["bones"]:
        bone["roll"] = random.uniform(-3, 3)
    armature = rig_files.build_armature(rig)
    armature.scale *= 2.7
    armature.rotation_euler.z += 2.2
    bones = {bone.name: bone for bone in armature.data.bones}
    for place, bone in zip(random.permutation(len(bones)), bones.values(), strict=True):
        bone.name = f"Bone.{place:03}"
    labels = {
        side: {part: bone and bones[bone].name for part, bone in rig["roles"][side].items()}
        for side in ("left", "right")
    }
    clip = shared / "clips" / "smplx_walk.npz"

    add.add(armature, formats.read(clip))

    assert scorer.failures(scorer.score(armature, labels | {"head": bones[rig["roles"]["head"]].name}, clip)) == []


@pytest.mark.parametrize(
    ("name", "cause"), [("carrot", "too few bones"), ("fox", "four legs"), ("collapsed_rest_bvh", "rest pose")]
)
def test_an_unfit_rig_is_refused_with_the_cause(shared, name, cause):
    empty_scene()

    with pytest.raises(KinemimeError, match=f"{cause}.*Roles not found"):
        lookup.check(rig_files.build_armature(shared / "rigs" / "unfit" / f"{name}.json"))


def test_both_rest_poses_of_an_imported_soma_bvh_give_one_motion(shared):
    body, played = humanoid(), []
    for name in ("tpose", "seed"):
        empty_scene()
        bpy.ops.import_anim.bvh(filepath=str(shared / "clips" / "formats" / f"soma_{name}_rest.bvh"))
        clip = lookup.read_clip(source := bpy.context.object)
        add.add(armature := body.armature(), clip)
        played.append(play(armature, body.names, range(1, 31)).joints())

    assert_allclose(*played, atol=0.002)
    with pytest.raises(KinemimeError, match="rest pose is no standing figure"):
        lookup.check(source)


@pytest.mark.parametrize("name", ["cmu_bvh", "ue5_manny", "loose_feet", "vrm0_avatar"])
def test_a_real_rig_passes_its_motion_on(shared, name):
    empty_scene()
    clip, rig = shared / "clips" / "soma_zombie.npz", rig_files.load_rig(shared / "rigs" / "mixamo_no_prefix.json")
    add.add(source := rig_files.build_armature(shared / "rigs" / f"{name}.json"), formats.read(clip))
    recorded = lookup.read_clip(source)
    bpy.data.objects.remove(source)

    add.add(armature := rig_files.build_armature(rig), recorded)

    # What the first rig cannot show is lost, and contacts are estimated anew.
    lost = {"trunk_deg", "extra_slide_cm_s", "pelvis_height_error_cm"}
    assert set(scorer.failures(scorer.score(armature, rig["roles"], clip))) <= lost
