"""Every front end runs the same workflows, and they ask little of Blender."""

import subprocess
import sys

import bpy
import kinemime
import pytest
from kinemime.cli import main
from kinemime.scene.files.output import Output
from kinemime.scene.rigs import armatures, lookup, mapping
from kinemime.workflows.base import ToCaller
from kinemime.workflows.generate import Generate
from kinemime.workflows.to_file import ToFile
from mathutils import Matrix
from numpy.testing import assert_allclose
from support.rig_builders import humanoid

pytestmark = pytest.mark.usefixtures("one_thread")
WAVE = {"prompt": "a person waves", "frames": 8, "steps": 2, "seed": 3, "mirror": True, "precision": "exact"}


@pytest.fixture
def armature(addon):
    return humanoid("A").armature(Matrix(), 1)


@pytest.mark.parametrize("more", [{"hands": "fist"}, {"hands": "pose", "variations": 2}])
def test_a_generate_reads_the_armature_once_before_and_once_after(armature, monkeypatch, more):
    bpy.context.scene.frame_set(12)
    bpy.ops.kinemime.direction_add(kind="right.hand")
    reads, read = [], armatures.read
    monkeypatch.setattr(armatures, "read", lambda armature: reads.append(armature) or read(armature))

    bpy.ops.kinemime.generate(steps=1, **more)

    assert reads == [armature, armature] and len(bpy.data.actions) == more.get("variations", 1)
    assert '"right.hand"' in armature.animation_data.action["kinemime_shot"]


def test_an_armature_is_read_again_once_it_has_moved_or_a_constraint_has_changed(armature):
    constraint = armature.pose.bones[-1].constraints.new("COPY_ROTATION")
    with mapping.read_once():
        first = mapping.read(armature)[0]
        assert mapping.read(armature)[0] is first
        armature.scale *= 2
        assert_allclose(mapping.read(armature)[0].heads, 2 * first.heads, atol=1e-5)
        constraint.influence = 0.25
        assert [link.influence for (link,) in mapping.read(armature)[0].links.values()] == [0.25]


def test_every_front_end_makes_the_same_clip(addon, tmp_path):
    kinemime.save(kinemime.generate(**WAVE), tmp_path / "python.npz")
    wanted = kinemime.load(tmp_path / "python.npz")
    flags = ["--frames", "8", "--steps", "2", "--seed", "3", "--mirror", "--precision", "exact"]
    main(["generate", WAVE["prompt"], *flags, "-o", str(tmp_path / "command.npz")])
    (tmp_path / "jobs.toml").write_text('[[job]]\nprompt = "a person waves"\noutput = "batch.npz"\n')
    kinemime.bake(tmp_path / "jobs.toml", tmp_path, **{key: WAVE[key] for key in WAVE.keys() - {"prompt"}})
    bpy.context.scene.render.fps = 30
    bpy.ops.kinemime.generate(**WAVE)

    for name in ("command.npz", "batch.npz"):
        assert_allclose(kinemime.load(tmp_path / name).positions, wanted.positions, atol=1e-4)
    assert lookup.read_clip(bpy.context.object).origin.settings["edits"] == wanted.origin.settings["edits"]


def test_one_result_goes_to_several_destinations(tmp_path):
    workflow = Generate(WAVE, ToCaller())
    (clip,) = workflow.complete().made

    for name in ("wave.npz", "wave.bvh"):
        assert workflow.finish([clip], ToFile(Output(tmp_path / name))).report["frames"] == 8
        assert kinemime.load(tmp_path / name).frames == 8


def test_a_script_animates_an_armature_that_is_in_no_scene(armature):
    for collection in armature.users_collection:
        collection.objects.unlink(armature)

    action = kinemime.animate(armature, kinemime.generate(**WAVE))

    assert armature.animation_data.action == action and len(bpy.data.armatures) == 1


def test_enabling_imports_no_numpy():
    """The bpy module loads numpy itself, so any later import of it is made to fail."""
    code = "import bpy, os, sys; sys.modules['numpy'] = None; import kinemime; kinemime.register(); os._exit(7)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 7
