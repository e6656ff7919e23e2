"""Paths, waypoints, key poses and targets, as an animator sets them, measured on the rig that Blender evaluates."""

import json

import bpy
import numpy as np
import pytest
from conftest import PORTABLE
from kinemime.motion.constraints import read_constraints
from kinemime.motion.skeleton import built_in
from kinemime.panels import directing
from kinemime.panels.generate import KINEMIME_PT_generate
from kinemime.scene.actions import writer
from kinemime.scene.directions import objects
from kinemime.scene.directions.markers import follow
from kinemime.scene.properties import status
from kinemime.scene.rigs import selection
from kinemime.scene.rigs.characters import new_mannequin
from kinemime.scene.takes import take_list
from kinemime.tools import synthetic
from mathutils import Euler, Matrix, Quaternion, Vector
from numpy.testing import assert_allclose
from support.layouts import draw
from support.rig_builders import humanoid

pytestmark = pytest.mark.usefixtures("addon", "one_thread")
ops = bpy.ops.kinemime
ELSEWHERE = Matrix.Translation((3, -2, 0.5)) @ Matrix.Rotation(2.0, 4, "Z")


class Character:
    def __init__(self, matrix=ELSEWHERE, rolls=1, pose="A", **build):
        body = humanoid(pose, **build)
        self.names, self.armature = body.names, body.armature(matrix, rolls)
        bpy.context.view_layer.update()

    def bone(self, key):
        return self.armature.pose.bones[self.names[key]]

    def at(self, frame, *keys):
        """The heads of these bones, or of all, in the world. With no frame, as they are now."""
        bpy.context.view_layer.update() if frame is None else bpy.context.scene.frame_set(frame)
        return np.array([self.armature.matrix_world @ self.bone(key).head for key in keys or self.names]).squeeze()

    def facing(self, frame):
        across = np.subtract(*self.at(frame, "left.thigh", "right.thigh"))
        return np.array([across[1], -across[0]]) / np.hypot(*across[:2])

    def turn(self, key, axis, angle):
        """About an axis of the armature, whatever the bone's roll."""
        bone = self.bone(key)
        bone.rotation_quaternion = Quaternion(bone.bone.matrix_local.to_3x3().inverted() @ Vector(axis), angle)

    def step(self, offset):
        self.bone("root").location = self.bone("root").bone.matrix_local.to_3x3().inverted() @ Vector(offset)


def add(kind, frame, location=None):
    bpy.context.scene.frame_set(frame)
    ops.direction_add(kind=kind)
    if location is not None:
        bpy.context.object.location = location
    return bpy.context.object


def her_curve(points):
    curve = bpy.data.curves.new("Route", "CURVE")
    curve.bevel_depth = 0.2
    spline = curve.splines.new("POLY")
    spline.points.add(len(points) - 1)
    spline.points.foreach_set("co", [value for x, y in points for value in (x, y, 0, 1)])
    item = bpy.data.objects.new("Route", curve)
    bpy.context.scene.collection.objects.link(item)
    objects.select_only(bpy.context, item)
    return item


def said():
    return " ".join(text for _, text in status.messages["motion"])


def markers():
    return sorted((marker.frame, marker.name.removeprefix("» ")) for marker in bpy.context.scene.timeline_markers)


@pytest.mark.parametrize("way", [(1, 0), (-1, 0), (0, 1), (0, -1)])
def test_the_character_faces_the_way_of_travel_along_a_straight_curve(addon, way):
    hero, addon.seconds = Character(), 2
    her_curve([(0, 0), 2 * np.array(way)]).location = 4, -1, 0
    ops.direction_use(kind="path")

    ops.generate(steps=10, seed=1)

    for frame in (1, 16, 32, 48):
        assert np.linalg.norm(hero.at(frame, "hips")[:2] - [4, -1] - np.multiply(way, 2 * (frame - 1) / 47)) < 0.07
        assert hero.facing(frame) @ way > 0.9
    assert selection.character(bpy.context) == hero.armature and len(bpy.data.armatures) == 1


@pytest.mark.parametrize(("size", "unit", "fps"), [(1, 1, 24), (0.2, 1, 60), (100, 0.01, 25)])
def test_waypoints_and_targets_are_met_at_any_size_unit_and_frame_rate(addon, size, unit, fps):
    scene, addon.seconds = bpy.context.scene, 2
    scene.unit_settings.scale_length, scene.render.fps = unit, fps
    hero = Character(ELSEWHERE @ Matrix.Scale(size, 4), legs=0.7, arms=0.8)
    mark, handle, stair = (hero.armature.matrix_world @ Vector(at) for at in ((1, -1, 0), (0.5, -0.9, 1), (1, -1, 0.3)))
    add("waypoint", 2 * fps, mark).rotation_euler.z = np.pi / 2  # Its arrow points along +X.
    add("right.hand", fps, handle).kinemime_direction.hold = 3
    add("left.foot", 2 * fps, stair)

    ops.generate(steps=10, seed=1)

    assert np.linalg.norm(hero.at(2 * fps, "hips")[:2] - mark[:2]) < 0.06 * size and hero.facing(2 * fps)[0] > 0.95
    assert_allclose([hero.at(frame, "right.hand") for frame in (fps, fps + 3)], [handle] * 2, atol=0.01 * size)
    assert_allclose(hero.at(2 * fps, "left.foot"), stair, atol=0.01 * size)
    hand = np.array([hero.at(frame, "right.hand") for frame in range(1, 2 * fps)])
    assert np.linalg.norm(np.diff(hand, axis=0), axis=-1).max() * fps < 5 * size  # m/s: it does not jump there.


def test_a_raised_arm_and_a_fist_that_were_never_keyed_show_at_their_frame(addon):
    hero, addon.seconds = Character(twist="in line", legs=1.2), 2
    bpy.context.scene.frame_set(30)
    hero.turn("left.upper_arm", (0, 1, 0), -2)
    for place in "123":
        hero.turn(f"left.index.{place}", (0, 1, 0), 1.2)
    posed = hero.at(None)
    assert hero.at(None, "left.hand")[2] > hero.at(None, "head")[2]

    ops.direction_add(kind="pose")
    ops.generate(prompt="", steps=10, seed=1)
    assert_allclose(hero.at(30), posed, atol=0.002)
    assert np.abs(hero.at(1) - posed).max() > 0.02 and "fingers" in said()

    (ghost,) = objects.of(bpy.context.scene, hero.armature)
    ghost.location.x += 0.5
    ops.generate(prompt="", steps=4, seed=1)
    assert_allclose(hero.at(30)[1:] - posed[1:], np.tile([0.5, 0, 0], (len(posed) - 1, 1)), atol=0.002)


def test_one_click_turns_blocking_into_key_poses_and_no_prompt_is_needed(addon):
    hero, posed = Character(Matrix.Rotation(1, 4, "Z") @ Matrix.Scale(0.01, 4)), {}
    for frame, ahead in ((1001, 0), (1020, 0.6), (1041, 1.0)):
        hero.step((0, -ahead, 0))
        hero.turn("right.upper_arm", (0, 1, 0), 2 * ahead)
        hero.bone("root").keyframe_insert("location", frame=frame)
        hero.bone("right.upper_arm").keyframe_insert("rotation_quaternion", frame=frame)
        posed[frame] = hero.at(frame)[1:]
    blocking = writer.assigned(hero.armature)

    ops.poses_from_keys()
    ops.generate(steps=10)

    assert writer.origin(take_list.active(bpy.context)).prompts == ("",) and blocking.use_fake_user
    assert take_list.active(bpy.context).frame_range[:] == (1001, 1041)
    assert markers() == [(frame, "Key Pose") for frame in posed]
    for frame, joints in posed.items():
        assert_allclose(hero.at(frame)[1:], joints, atol=2e-5)  # 2 mm at this size.
    with pytest.raises(RuntimeError, match="select only those"):
        ops.poses_from_keys()


def test_a_directed_take_runs_again_after_its_directions_are_gone():
    hero = Character(arms=0.7)
    add("left.hand", 12).location.z += 0.3
    ops.generate(seed=1)
    first = hero.at(12)
    ops.direction_remove()

    ops.take_again(same_seed=True)
    assert_allclose(hero.at(12), first, atol=1e-4)
    ops.take_again()

    assert_allclose(hero.at(12, "left.hand"), first[list(hero.names).index("left.hand")], atol=0.01)
    assert len(bpy.data.actions) == 3 and not markers()


def test_a_target_rides_on_a_moving_prop():
    hero = Character(Matrix())
    target = add("right.hand", 10)
    for frame, height in ((10, 1.0), (20, 1.3)):
        target.location = -0.25, -0.3, height
        target.keyframe_insert("location", frame=frame)
    target.kinemime_direction.hold = 10

    ops.generate(prompt="a person stands still", seed=1)

    for frame in (10, 15, 20):
        assert_allclose(hero.at(frame, "right.hand"), target.matrix_world.translation, atol=0.01)


def test_bad_directions_are_refused_or_warned_of_with_their_names_and_the_scenes_frames():
    Character(Matrix())
    bpy.context.scene.kinemime_directing.start_frame = 101
    late = add("waypoint", 130, (0, -9, 0))
    with pytest.raises(RuntimeError, match='"Waypoint" is at frame 130, but the take ends at frame 124'):
        ops.generate()
    assert not bpy.data.actions

    late.kinemime_direction.frame = 117
    add("waypoint", 117, (9, 0, 0))
    add("left.hand", 105, (0, 0, 4))
    ops.generate(steps=2)

    assert '"Waypoint" and "Waypoint.001" contradict each other at frame 117' in said()
    assert "between frames 101 and 117" in said() and "cm from its target at frame 105" in said()


def test_a_prompt_that_reads_like_a_warning_gives_a_take_and_is_quoted_as_it_is():
    hero, prompt = Character(Matrix()), "a clerk files Constraint 7 of the tax returns in frame 3 {0}"
    bpy.context.scene.kinemime_directing.start_frame = 101
    add("waypoint", 117, (0, -0.5, 0))

    assert ops.generate(prompt=prompt, steps=2) == {"FINISHED"}

    assert hero.armature.animation_data.action and prompt in said()


def test_each_character_has_its_own_directions_which_survive_reopening(tmp_path):
    hero, extra = Character(), Character(Matrix())
    add("waypoint", 5)
    route = her_curve([(0, 0), (1, 0)])
    bpy.context.scene.kinemime_character = "NEW_MANNEQUIN"
    with pytest.raises(RuntimeError, match="several characters"):
        ops.direction_use(kind="path")
    hero.armature.select_set(True)
    ops.direction_use(kind="path")
    names = hero.armature.name, extra.armature.name, route.name
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))

    scene, (hero, extra, route) = bpy.context.scene, map(bpy.data.objects.get, names)
    assert objects.of(scene, hero) == [route] and len(objects.of(scene, extra)) == 1
    assert "<last_frame>" in draw(directing.KINEMIME_PT_directions) and "1 direction" in draw(KINEMIME_PT_generate)
    ops.direction_remove()
    assert route.users_scene and markers() == [(5, "Waypoint")]
    bpy.data.objects.remove(objects.of(scene, extra)[0])
    bpy.context.view_layer.update()
    assert not markers()


def test_constraints_go_out_and_come_back_onto_another_character(addon, tmp_path):
    hero, addon.seconds = Character(legs=0.8), 2
    hero.turn("left.upper_arm", (0, 1, 0), -2)
    add("pose", 1)
    add("path", 1).kinemime_direction.last_frame = 25
    add("waypoint", 41, (4, -1, 0.5)).rotation_euler = Euler((np.pi / 2, 0, 1))
    add("right.hand", 33)
    ops.export_constraints(filepath=str(tmp_path / "first.json"))
    Character(Matrix.Scale(3, 4), rolls=2, pose="T")

    ops.import_constraints(filepath=str(tmp_path / "first.json"))
    ops.export_constraints(filepath=str(tmp_path / "second.json"))

    first, second = (read_constraints(tmp_path / f"{name}.json", built_in("soma30")) for name in ("first", "second"))
    assert [each.frames.tolist() for each in second] == [list(range(31)), [40], [50], [0], [40]]
    assert [entry["type"] for entry in json.loads((tmp_path / "first.json").read_bytes())][2:] == [
        "fullbody",
        "right-hand",
    ]
    for before, after in zip(first[:2], second[:3:2], strict=True):
        assert_allclose(
            np.hstack([after.points, after.headings]), np.hstack([before.points, before.headings]), atol=1e-3
        )
    assert_allclose(second[3].poses.positions, first[2].poses.positions, atol=0.03)
    before, after, wrist = first[3].poses, second[4].poses, built_in("soma30").names.index("RightHand")
    assert_allclose(after.positions[:, wrist], before.positions[:, wrist], atol=1e-3)
    assert_allclose(after.world_rotations[:, wrist], before.world_rotations[:, wrist], atol=1e-3)


@pytest.mark.parametrize("kind", ["left.hand", "right.foot"])
def test_a_target_can_turn_the_bone_too(addon, kind):
    hero, addon.seconds = Character(), 1.5
    target = add(kind, 30)
    assert_allclose(
        target.matrix_basis.to_3x3(), (hero.armature.matrix_world @ hero.bone(kind).matrix).to_3x3(), atol=1e-5
    )
    target.rotation_euler.rotate_axis("X", 0.7)
    target.location.z += 0.2
    target.kinemime_direction.use_rotation = True

    ops.generate(prompt="", steps=5, seed=1)

    bpy.context.scene.frame_set(30)
    assert_allclose(hero.armature.matrix_world @ hero.bone(kind).matrix, target.matrix_basis, atol=0.01)


def test_an_imported_hand_key_keeps_its_rotation(tmp_path):
    file, body = PORTABLE / "constrained.constraints.json", built_in("soma30")
    Character()

    ops.import_constraints(filepath=str(file))
    ops.export_constraints(filepath=str(tmp_path / "again.json"))

    before, after = (
        {
            (name, frame): each.poses.world_rotations[row, body.names.index(name)]
            for each in read_constraints(path, body)
            for name in getattr(each, "parts", None) or ()
            for row, frame in enumerate(each.frames.tolist())
        }
        for path in (file, tmp_path / "again.json")
    )
    assert before
    for (name, frame), turn in before.items():  # The scene's 24 frames a second can move a key by one.
        near = [each for (other, at), each in after.items() if other == name and abs(at - frame) <= 1]
        assert min(np.abs(each - turn).max() for each in near) < 1e-3


def drag(frames, by):
    """As the Timeline does, which tells nobody. The add-on looks a few times a second."""
    for marker in [each for each in bpy.context.scene.timeline_markers if each.frame in frames]:
        marker.frame += by
    follow(bpy.context.scene)


def test_dragging_a_marker_retimes_the_sequence(addon):
    directing = bpy.context.scene.kinemime_directing
    for _ in range(3):
        ops.beat_add()
    for beat in directing.beats:
        beat.prompt, beat.seconds = "walks", 2

    drag([49], 12)
    assert [beat.seconds for beat in directing.beats] == [2.5, 1.5, 2]
    drag([1, 61, 97], 10)
    assert [beat.seconds for beat in directing.beats] == [2.5, 1.5, 2] and directing.start_frame == 11
    drag([107], 1000)
    assert directing.beats[1].seconds == 10 and [frame for frame, _ in markers()] == [11, 71, 311]


def test_dragging_a_marker_moves_its_directions(addon):
    Character()
    path, waypoint, hand = add("path", 1), add("waypoint", 20), add("left.hand", 20)
    end = path.kinemime_direction.last_frame

    drag([20, end], -5)

    assert [objects.frames(item)[-1] for item in (path, waypoint, hand)] == [end - 5, 15, 15]
    assert markers() == [(1, "Path"), (15, "Waypoint, Left Hand"), (end - 5, "Path End")]


def test_a_file_with_an_unknown_joint_adds_nothing(tmp_path):
    entry = {"type": "target", "frame_indices": [3], "joint_name": "Tail", "positions": [[0, 0, 0]]}
    (tmp_path / "bad.json").write_text(json.dumps([entry]))

    with pytest.raises(RuntimeError, match="Tail"):
        ops.import_constraints(filepath=str(tmp_path / "bad.json"))

    assert not bpy.data.objects


@pytest.mark.parametrize("name", ["soma_pick_up", "soma_walk_path", "soma_move_object"])
def test_upstreams_examples_become_directions_that_generate(shared, name):
    ops.import_constraints(filepath=str(shared / "clips" / f"{name}.constraints.json"))

    ops.generate(prompt="", steps=1)

    assert writer.origin(take_list.active(bpy.context)).settings["constraint_entries"] and "contradict" not in said()


def test_a_sequence_shows_as_markers_and_keeps_the_seeds_that_are_pinned(addon):
    scene, addon.seconds = bpy.context.scene, 14
    scene.timeline_markers.new("Mine", frame=3)
    assert "[kinemime.beat_add]" in draw(KINEMIME_PT_generate)
    ops.beat_add()
    walk, wave = scene.kinemime_directing.beats
    assert (walk.seconds, wave.prompt) == (7, addon.prompt)
    walk.seconds, walk.seed, walk.keep_seed = 1.5, 7, True
    wave.seconds, wave.seed, wave.prompt = 1, 2_000_000, "a person waves"

    ops.generate()

    settings = writer.origin(take_list.active(bpy.context)).settings
    assert settings["frames"] == [45, 30] and settings["seeds"] == [7, wave.seed] and wave.seed != 2_000_000
    assert markers() == [(1, addon.prompt), (3, "Mine"), (37, "a person waves")]
    assert "Generate 2.5 s" in draw(KINEMIME_PT_generate)
    ops.take_again(same_seed=True)
    assert writer.origin(take_list.active(bpy.context)).settings == settings
    ops.beat_move(by=-1)
    assert markers() == [(1, "a person waves"), (3, "Mine"), (25, addon.prompt)]
    ops.beat_remove(), ops.beat_remove()
    assert markers() == [(3, "Mine")] and "<seconds>" in draw(KINEMIME_PT_generate)


def test_the_panel_says_that_the_starter_made_a_sequence():
    ops.generate(prompt="a person walks forward, then waves", seconds=2, steps=1)

    assert "made a sequence" in draw(KINEMIME_PT_generate)


@pytest.mark.parametrize("on_robot", [True, False])
def test_the_robots_model_is_directed_on_its_own_mannequin_and_on_a_person(tmp_path, tiny_pair, on_robot):
    model = synthetic.motion_inventory(width=32, layers=1, heads=2, text_width=128, skeleton="g1skel34")
    chosen = {"model": str(synthetic.write(model, tmp_path / "g1.gguf")), "encoder": str(tiny_pair[1]), "steps": 1}
    chosen["seed"] = 2
    bpy.context.scene.render.fps = 30  # Between its own frames, a model with random weights is anywhere.
    armature = new_mannequin(bpy.context, built_in("g1")) if on_robot else Character().armature
    add("pose", 10)
    posed = np.array([bone.head for bone in armature.pose.bones])

    ops.generate(prompt="a", **chosen)
    ops.generate(prompt="a", range=(5, 15), **chosen)

    bpy.context.scene.frame_set(10)
    assert np.linalg.norm([bone.head for bone in armature.pose.bones] - posed, axis=-1).mean() < 0.02
    assert len(bpy.data.actions) == 2


def test_a_loop_follows_a_path_and_a_target(addon):
    hero, addon.seconds = Character(arms=0.8), 2
    bpy.context.scene.kinemime_directing.loop = True
    add("path", 1)
    target = add("left.hand", 24, hero.armature.matrix_world @ Vector((0.3, -1.3, 1.3)))

    ops.generate(seed=1)

    way = hero.at(48, "hips") - hero.at(1, "hips")
    assert np.linalg.norm(way) == pytest.approx(1.3 * 0.84 * 2, abs=0.1)
    assert_allclose([hero.at(24, "left.hand"), hero.at(71, "left.hand") - way], [target.location] * 2, atol=0.01)


def test_a_take_from_a_model_file_runs_again(tiny_pair):
    ops.generate(model=str(tiny_pair[0]), encoder=str(tiny_pair[1]), prompt="a", frames=6, steps=1, no_cleanup=True)
    first = writer.origin(take_list.active(bpy.context))

    ops.take_again(same_seed=True)

    assert writer.origin(take_list.active(bpy.context)) == first and len(bpy.data.actions) == 2
