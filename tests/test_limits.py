"""What lies past a limit of docs/reference/limits.md is refused in little memory, and no file can run code."""

import io
import json
import pickle
import struct
import tracemalloc
import zipfile

import bpy
import kinemime
import numpy as np
import pytest
from kinemime import KinemimeError
from kinemime.motion import constraints, formats
from kinemime.motion.skeleton import Skeleton, built_in
from kinemime.retarget.roles import bone_map
from kinemime.scene.rigs import armatures, lookup
from kinemime.tools import synthetic
from support.checkpoints import write_checkpoint
from support.rig_builders import empty_scene, humanoid, walk
from support.sample_clips import stranger, sway

JOINT = "JOINT a\n{\nOFFSET 0 1 0\nCHANNELS 1 Xrotation\n"


def refused(cause, function, *arguments, **options):
    tracemalloc.start()
    try:
        with pytest.raises(KinemimeError, match=cause):
            function(*arguments, **options)
        assert tracemalloc.get_traced_memory()[1] < 30e6  # Bytes, numpy's among them.
    finally:
        tracemalloc.stop()


def bvh(joints=2, frames=1, step=0.04):
    return f"HIERARCHY\n{JOINT * joints}" + "}\n" * joints + f"MOTION\nFrames: {frames}\nFrame Time: {step}\n"


def npy_that_claims(*shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": shape})
    return file.getvalue()


def read_constraints(path):
    constraints.read_constraints(path, built_in("soma30"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("frames.bvh", lambda: bvh(frames=500_001), "more than 500,000 frames"),
        ("poses.bvh", lambda: bvh(100, 200_001), "more than 200,000 frames"),
        ("joints.bvh", lambda: bvh(2001), "more than 2,000 joints"),
        ("hours.bvh", lambda: bvh(frames=15_000, step=1), "over 4 hours"),
        ("milliseconds.bvh", lambda: bvh(frames=1000, step=8.33), "frame rate"),
        ("head.bvh", lambda: "HIERARCHY\n" + "{\n" * 100_000, "no MOTION in its first"),
        ("line.bvh", lambda: "0 " * 6_000_000, "a line of over"),
        ("frames.csv", lambda: ("0," * 35 + "1\n") * 501_000, "more than 500,000 frames"),
        ("row.csv", lambda: "0," * 100_000, "line 1 has over"),
    ],
)
def test_too_large_a_clip_file(tmp_path, name, text, cause):
    (path := tmp_path / name).write_text(text())

    refused(cause, formats.read, path)
    path.unlink()


@pytest.mark.parametrize(
    ("name", "size", "read"),
    [
        ("a.bvh", 1_001, formats.read),
        ("a.csv", 1_001, formats.read),
        ("a.json", 101, read_constraints),
        ("a.json", 2, bone_map.load),
    ],
)
def test_too_many_megabytes(tmp_path, name, size, read):
    with (path := tmp_path / name).open("wb") as file:
        file.truncate(size * 1_000_000)

    refused(f"more than {size - 1:,} MB", read, path)
    path.unlink()


@pytest.mark.parametrize(
    ("content", "cause"),
    [(lambda: bytes(110_000_000), "would unpack to 110 MB"), (lambda: npy_that_claims(10**16, 77, 3, 3), "cut short")],
)
def test_a_small_npz_that_would_grow(tmp_path, content, cause):
    with zipfile.ZipFile(path := tmp_path / "clip.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("local_rot_mats.npy", content())

    refused(cause, formats.read, path)


def test_too_many_constraints(tmp_path):
    (path := tmp_path / "many.json").write_text(json.dumps([{}] * 20_001))

    refused("20,001 constraints", read_constraints, path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prompt": "walk " * 2001}, "10,005 characters"),
        ({"prompt": ["walk"] * 1001}, "1000 prompts"),
        ({"seconds": 1e9}, "to 10 for one prompt"),
        ({"frames": 301}, "to 300 for one prompt"),
        ({"steps": 1001}, "from 1 to 1000"),
        ({"threads": 257}, "from 1 to 256"),
        ({"constraints": [constraints.RootPath(np.array([999_999]), np.zeros((1, 2)))]}, "at frame 999999"),
    ],
)
def test_too_large_a_request(tiny_pair, options, cause):
    refused(cause, kinemime.generate, **{"prompt": "walk", "model": tiny_pair[0], "encoder": tiny_pair[1]} | options)


@pytest.mark.parametrize("count", [2**16 + 1, 2**63])
def test_a_weight_file_that_claims_too_much(tmp_path, count):
    (path := tmp_path / "model.gguf").write_bytes(struct.pack("<4sIQQ", b"GGUF", 3, count, 1))

    refused(f"claims {count} items", kinemime.generate, "walk", model=path)


def test_too_long_a_result(tmp_path):
    refused("over 100,000 frames", kinemime.edit, sway(), speed=1e-6)
    refused("a GIF can show 600", kinemime.save, sway(stranger(), 601, fps=1), tmp_path / "long.gif")


@pytest.mark.parametrize(
    "use",
    [lookup.read_clip, kinemime.reduce, lambda armature: kinemime.edit(armature, loop=True)],
    ids=["as a source", "reduced", "edited"],
)
def test_an_action_with_a_stray_key_far_away(addon, use):
    armature = humanoid().armature()
    action = kinemime.animate(armature, walk(3))
    armature.pose.bones[1].keyframe_insert("location", frame=1_000_000)

    refused("1,000,000 frames.*stray key", use, armature)
    assert list(bpy.data.actions) == [action]


def test_an_armature_of_too_many_bones(monkeypatch):
    empty_scene()
    monkeypatch.setattr(armatures, "MOST_BONES", 50)

    refused("53 bones, and the limit is 50", kinemime.animate, humanoid().armature(), walk(2))


def test_a_chain_deeper_than_pythons_own_calls_is_within_the_limits(tmp_path):
    body, count = stranger(), 1200
    names, parents = [f"Hair{number}" for number in range(count)], [4, *range(len(body), len(body) + count - 1)]
    offsets = np.vstack([body.offsets, np.tile([0, 0, -1e-4], (count, 1))])
    hairy = Skeleton("custom", (*body.names, *names), (*body.parents, *parents), offsets)

    kinemime.save(sway(hairy, 1), tmp_path / "hair.bvh")
    kinemime.save(clip := kinemime.load(tmp_path / "hair.bvh"), tmp_path / "hair.gif")

    assert names[-1] in clip.skeleton.names and (tmp_path / "hair.gif").exists()


class Trap:
    """Unpickling it makes a file."""

    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return open, (str(self.marker), "w")


def test_nothing_is_unpickled(tmp_path, tiny_pair):
    trap = np.array([Trap(marker := tmp_path / "ran")])
    np.savez(tmp_path / "clip.npz", local_rot_mats=trap)
    np.savez(tmp_path / "amass.npz", poses=np.zeros((2, 66)), trans=np.zeros((2, 3)), notes=trap)
    np.save(tmp_path / "array.npy", trap)
    (tmp_path / "model.pt").write_bytes(pickle.dumps(trap))
    inventory = synthetic.motion_inventory(width=8, layers=1, heads=2, text_width=16)
    with_statistics, with_config = (write_checkpoint(inventory, tmp_path / name) for name in "ab")
    np.save(with_statistics / "stats/motion/body/std.npy", trap)
    (with_config / "config.yaml").write_text(f"!!python/object/apply:open [{json.dumps(str(marker))}, w]")

    assert kinemime.load(tmp_path / "amass.npz").frames == 2
    refused("pickled", kinemime.load, tmp_path / "clip.npz")
    refused(r"array\.npy", kinemime.generate, model=tiny_pair[0], embedding=tmp_path / "array.npy")
    for model, cause in ((tmp_path / "model.pt", "not a GGUF"), (with_statistics, "std"), (with_config, "config")):
        refused(cause, kinemime.generate, "walk", model=model)
    assert not marker.exists()
