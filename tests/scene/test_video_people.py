"""Several people and several shots of one video: in the scene, on characters, in files, and corrected."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from kinemime.bodies.capture import doubts, shots
from kinemime.errors import KinemimeError
from kinemime.jobs.capture import stages
from kinemime.motion.clip import with_fingers
from kinemime.motion.rotations import about
from kinemime.progress import finish
from kinemime.scene.actions import fcurves
from kinemime.scene.files import importing
from kinemime.workflows.base import ToCaller
from kinemime.workflows.photo import Photo
from kinemime.workflows.to_character import ToCharacter
from kinemime.workflows.to_file import ToFile
from PIL import Image
from support import rig_builders, studio, walker
from support.photo_scenes import joints, of_kind, photo_camera, reopen, seen

pytestmark = pytest.mark.usefixtures("addon", "one_thread")
CAMERA = studio.camera((0, 0.9, 0.6), 3.9, pitch=8, turn=80, size=(400, 300))
NEARER = studio.camera((0, 0.9, 1.5), 3.0, turn=20, size=(400, 300))
FPS, CUT, FRAMES = 10, 20, 25
FIRST = "street shot 1 (draft) 1"
HIPS = ["left.thigh", "right.thigh"]


def walkers():
    """Red crosses the picture. Green comes in late from the other side, and passes in front."""
    clip = walker.walk(frames=3 * FRAMES)[::3]
    rotations = clip.rotations.copy()
    for name, turn in (("LeftArm", -1.2), ("RightArm", 1.2)):
        rotations[:, clip.skeleton.names.index(name)] = about([0, 0, 1.0], turn)
    red = with_fingers(replace(clip, rotations=rotations))
    turn, rotations = about([0, 1.0, 0], np.pi), red.rotations.copy()
    rotations[:, 0] = turn @ rotations[:, 0]
    return red, replace(red, rotations=rotations, root_positions=red.root_positions @ turn.T + (0.7, 0, 2.3))


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """The workflow, and what it found."""
    folder, (red, green) = tmp_path_factory.mktemp("street"), walkers()
    empty = studio.photograph(CAMERA).pixels
    for frame in range(FRAMES):
        view = (CAMERA, red, (green, studio.GREEN)) if frame < CUT else (NEARER, red)
        wall = np.random.default_rng(frame // CUT).integers(170, 210, (15, 20, 1), "u1").repeat(20, 0).repeat(20, 1)
        pixels = studio.photograph(*view, frame=frame).pixels
        pixels = np.where((pixels == empty).all(2, keepdims=True), wall, pixels)
        Image.fromarray(pixels).save(folder / f"street_{frame}.png")
    values = {"all": True, "fps": FPS, "lens": 43, "mesh": "mannequin", "model": "draft"}
    workflow = Photo(folder / "street_####.png", values, ToCaller())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages, "STAGES", [])  # These figures are too small to show fingers or a face.
        return workflow, finish(workflow.run())


@pytest.fixture
def street(filmed):
    bpy.context.scene.render.fps = 2 * FPS
    bpy.context.scene.timeline_markers.new("Mine", frame=3)
    return filmed[0].finish(filmed[1], ToCharacter(None))


def hips(armature, frame):
    bpy.context.scene.frame_set(frame)
    return joints(armature, HIPS).mean(0)


def markers():
    return sorted((each.frame, each.name) for each in bpy.context.scene.timeline_markers)


def test_people_keep_their_identity_when_they_cross_and_a_cut_starts_new_takes(filmed):
    (first, second), (after,) = shots.of(filmed[1].bodies)

    assert [(shots.first_frame(each), each.clip.frames) for each in (first, second, after)] == [
        (0, 20),
        (0, 20),
        (20, 5),
    ]
    for body, truth in zip((first, second), walkers(), strict=True):
        found, true = body.camera.project(body.clip.root_positions), CAMERA.project(truth.root_positions[:CUT])
        assert np.abs(found - true)[8:].max() < 25  # Pixels. They end 100 apart, on the other side of each other.
    assert doubts.of(second.clip.origin)[0][::2] == (0, "not_yet")
    assert "hidden" in [each.reason for each in doubts.of(first.clip.origin)]


def test_doubts_are_named_and_marked_by_the_scenes_frames_and_do_not_pile_up(filmed, street):
    first, last, _ = next(each for each in doubts.of(filmed[1].bodies[0].clip.origin) if each.reason == "hidden")
    once = markers()

    filmed[0].finish(filmed[1], ToCharacter(None))

    assert (
        street.warnings[0].startswith("Shot 1, Person 1: ")
        and f"hidden in frames {2 * first + 1}" in street.warnings[0]
    )
    assert (2 * first + 1, f"¿ 1: Hidden to {2 * last + 1}") in once and markers() == once
    bpy.context.scene.kinemime_photo.mark_doubts = False
    assert markers() == [(3, "Mine")]


def test_each_shot_shows_its_own_bodies_over_its_own_frames(street):
    def shown():
        offset = photo_camera().data.background_images[0].image_user.frame_offset
        return offset, [each.name for each in of_kind("ARMATURE") if each.visible_get()]

    bpy.context.scene.frame_set(1)
    assert shown() == (-1, [FIRST, "street shot 1 (draft) 2"])
    bpy.ops.kinemime.photo_shot(shot=2)
    bpy.context.scene.frame_set(1)
    assert shown() == (CUT - 1, ["street shot 2 (draft)"])


def test_a_character_takes_a_persons_place_wherever_it_stands(street, tmp_path):
    from mathutils import Matrix

    character = rig_builders.humanoid().armature(Matrix.Translation((5, 2, 0)) @ Matrix.Rotation(1, 4, "Z"))
    name, place = character.name, np.array(character.matrix_world)
    reopen(tmp_path)
    character, person = bpy.data.objects[name], photo_camera().data.kinemime_photo.people[1]
    wanted = [hips(person.armature, frame) for frame in (17, 39)]

    person.character = character
    bpy.ops.kinemime.photo_cast()

    np.testing.assert_allclose([hips(character, frame) for frame in (17, 39)], wanted, atol=0.15)
    assert not person.mesh.visible_get() and np.allclose(character.matrix_world, place, atol=1e-5)
    with pytest.raises(RuntimeError, match="two people at once"):
        bpy.ops.kinemime.photo_cast(body=FIRST, rig=name)


def wrist(armature, frame):
    """The left one's pixel."""
    bpy.context.scene.frame_set(frame)
    return seen([armature.matrix_world @ armature.pose.bones["LeftHand"].head])[0]


def wrists(armature):
    return np.array([wrist(armature, frame) for frame in range(1, 2 * CUT)])


def test_a_dragged_joint_goes_to_its_pixel_and_takes_its_neighbours_along(street, tmp_path):
    reopen(tmp_path)
    armature, actions = bpy.data.objects[FIRST], len(bpy.data.actions)
    before = wrists(armature)
    goals = {11: before[10] + (-30, -25), 15: before[14] + (-20, -40)}

    for frame, pixel in goals.items():
        bpy.ops.kinemime.photo_solve(body=FIRST, joint="left_wrist", pixel=pixel, frame=frame)

    after = wrists(armature)
    moves = np.linalg.norm(after - before, axis=1)
    np.testing.assert_allclose(after[[10, 14]], [*goals.values()], atol=2)
    assert moves[8:17].min() > 15 and np.abs(np.diff(moves)).max() < 10 and moves[-3:].max() < 0.1
    assert len(bpy.data.actions) == actions
    bpy.ops.kinemime.photo_solve(body=FIRST, reset=True)
    np.testing.assert_allclose([wrist(armature, frame) for frame in (11, 13, 15)], before[10:15:2], atol=0.1)
    with pytest.raises(RuntimeError, match="outside the video's take"):
        bpy.ops.kinemime.photo_solve(body=FIRST, joint="nose", pixel=(9, 9), frame=500)


@pytest.mark.parametrize("is_shifted", [False, True])
def test_a_correction_keeps_what_the_user_did_to_the_take(street, is_shifted):
    armature = bpy.data.objects[FIRST]
    take, head, pixel = armature.animation_data.action, armature.pose.bones["Head"], wrist(armature, 11) - 30
    head.rotation_quaternion = nod = 0.8, 0.6, 0, 0
    head.keyframe_insert("rotation_quaternion", frame=35)
    for curve in fcurves.all_curves(take) if is_shifted else ():
        curve.keyframe_points.foreach_set("co", (fcurves.column(curve, "co") + np.float32([8, 0])).ravel())
    edited = fcurves.fingerprint(take)

    bpy.ops.kinemime.photo_solve(body=FIRST, joint="left_wrist", pixel=pixel, frame=11)

    assert fcurves.fingerprint(take) == edited and take.use_fake_user and armature.animation_data.action != take
    np.testing.assert_allclose(wrist(armature, 11), pixel, atol=2)
    bpy.context.scene.frame_set(35)
    assert np.allclose(head.rotation_quaternion, nod) != is_shifted


def test_files_beside_the_output_hold_the_rest_and_replace_nothing_of_the_users(filmed, tmp_path):
    (own := tmp_path / "a_shot2.bvh").write_text("mine")

    reports = [filmed[0].finish(filmed[1], ToFile.from_options(tmp_path / "a.bvh", {})).report for _ in range(2)]

    assert sorted(each.stem for each in tmp_path.iterdir()) == ["a", "a_shot1_person2", "a_shot2", "a_shot2_2"]
    assert own.read_text() == "mine" and len(reports[1]["more_outputs"]) == 2
    assert [each["frames"] for each in reports[1]["takes"]] == [[0, 19], [0, 19], [20, 24]]


def test_the_characters_of_a_rigs_file_move_together_in_one_glb(filmed, tmp_path):
    for name in ("Anna", "Bob"):
        rig_builders.humanoid().armature().name = name
    bpy.ops.wm.save_as_mainfile(filepath=str(rig := tmp_path / "cast.blend"), copy=True)
    first_shot = replace(filmed[1], bodies=filmed[1].bodies[:2])

    filmed[0].finish(first_shot, ToFile.from_options(tmp_path / "a.glb", {"rig": rig, "armature": "Bob, Anna"}))

    with pytest.raises(KinemimeError, match='no armature "Eve"'):
        filmed[0].check(ToFile.from_options(tmp_path / "a.glb", {"rig": rig, "armature": "Bob,Eve"}))
    importing.open_file(tmp_path / "a.glb", FPS)
    for frame in (9, 19):
        bob, anna = (hips(bpy.data.objects[name], frame) for name in ("Bob", "Anna"))
        red, green = (body.clip.root_positions[frame] for body in first_shot.bodies)
        np.testing.assert_allclose((anna - bob)[:2] * (1, -1), (green - red)[::2], atol=0.2)
