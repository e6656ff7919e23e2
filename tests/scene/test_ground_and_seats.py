"""Takes on the ground and on seats, measured on the mesh as Blender plays it."""

import bpy
import kinemime
import numpy as np
import pytest
from kinemime import KinemimeError
from kinemime.edits.staging import seat_shape
from kinemime.errors import code_of
from kinemime.motion.environment import Surface
from kinemime.motion.rotations import about
from kinemime.motion.splicing import part, wrapped
from kinemime.scene.directions import objects
from kinemime.scene.rigs.spaces import CharacterSpace
from kinemime.scene.takes.play import play
from kinemime.tools.benchmark_scene import PlayedSkin
from numpy.testing import assert_allclose
from support import sets
from support.walker import walk

WALK = walk(frames=100)  # 2.3 m.
FLOOR = ((-3, -0.1, -3), (3, 0, 9))
STEPS = [((-2, 0, 0.9 + 0.3 * step), (2, 0.17 * (step + 1), 9)) for step in range(3)]
CHAIR = [((-0.23, 0, -0.22), (0.23, 0.45, 0.22)), ((-0.23, 0, -0.26), (0.23, 0.9, -0.22))]
QUICK = {"model": "starter", "steps": 3, "seed": 1, "threads": 1, "precision": "exact"}


class Person:
    def __init__(self):
        bpy.context.scene.render.fps = 30
        self.armature = kinemime.body(detail="low")
        self.skin = PlayedSkin(self.armature)
        parts = self.skin.parts()
        self.feet = [np.isin(parts, (f"{side}.foot", f"{side}.toe")) for side in ("left", "right")]
        self.seat = np.isin(parts, ("hips", "left.thigh", "right.thigh"))

    def warnings(self, clip, **options):
        return play(self.armature, kinemime.edit(clip, rig=self.armature, **options), "hips").report.warnings

    def points(self, frames):
        """With Y up."""
        return self.skin.play(frames)[0] @ [[1, 0, 0], [0, 0, -1], [0, 1, 0]]

    def gaps(self, boxes, frames):
        """[frames, 2]: how far each foot is from the boxes. Negative inside them."""
        points = self.points(frames)
        return np.transpose([distances(points[:, foot], boxes).min(1) for foot in self.feet])


def distances(points, boxes):
    low, high = np.transpose(boxes, (1, 0, 2))
    beyond = np.abs(points[..., None, :] - (low + high) / 2) - (high - low) / 2
    return (np.linalg.norm(beyond.clip(min=0), axis=-1) + beyond.max(-1).clip(max=0)).min(-1)


@pytest.fixture
def person(addon):
    return Person()


def direct(person, kind, frame, place, hold=0):
    item = objects.new(bpy.context.scene, person.armature, kind, frame, frame + hold)
    item.location = place[0], -place[2], place[1]
    return item


def test_a_walk_climbs_stairs_under_an_upper_storey_and_fitting_it_again_changes_little(person):
    boxes, frames = [FLOOR, *STEPS], range(1, 101, 2)
    sets.add("Stairs", *boxes, ((-3, 2.8, -3), (3, 3, 9)))
    planted = WALK.contacts[::2, ::2]

    assert person.warnings(WALK, ground="Stairs") == ()

    gaps, hips = person.gaps(boxes, frames), person.skin.joints(frames)[:, 0]
    assert gaps.min() > -0.02 and gaps[planted].max() < 0.015
    assert hips[-1, 2] - hips[0, 2] == pytest.approx(0.51, abs=0.08)
    kinemime.edit(person.armature, ground=bpy.data.objects["Stairs"])
    assert person.gaps(boxes, frames).min() > -0.02
    assert_allclose(person.skin.joints(frames)[:, 0], hips, atol=0.06)


def test_a_ground_may_be_a_collection_with_instances_modifiers_and_hidden_objects(person):
    scene, (ground, kit) = bpy.context.scene, map(bpy.data.collections.new, ("Set", "Kit"))
    scene.collection.children.link(ground)
    floor, slab = sets.add("Floor", ((-3, -0.1, -1), (3, 0, 0))), sets.add("Slab", ((-2, 0, 0), (2, 0.12, 5)))
    floor.modifiers.new("Array", "ARRAY").relative_offset_displace, floor.hide_viewport = (0, -1, 0), True
    scene.collection.objects.unlink(slab)
    kit.objects.link(slab)
    instance = bpy.data.objects.new("Kerb", None)
    instance.instance_type, instance.instance_collection, instance.location.y = "COLLECTION", kit, -1
    for item in (floor, instance, *person.skin.meshes):
        ground.objects.link(item)

    assert person.warnings(WALK, ground="Set") == ()

    assert person.points([100])[0, :, 1].min() == pytest.approx(0.12, abs=0.015) and floor.hide_viewport


@pytest.mark.parametrize(
    ("code", "boxes"),
    [
        ("edge", [((-3, -0.1, -3), (3, 0, 0.8))]),
        ("hole", [((-3, -0.1, -3), (3, 0, 0.3)), ((-3, -0.1, 1.9), (3, 0, 9))]),
        ("too high", [FLOOR, ((-3, 0, 1), (3, 0.7, 9))]),
        ("too high", [FLOOR, ((-3, 0, 1), (3, 3, 9))]),
    ],
)
def test_ground_that_cannot_be_walked_is_named_with_its_frames(person, code, boxes):
    sets.add("Yard", *boxes)

    (warning,) = person.warnings(WALK, ground="Yard")

    assert code_of(warning) == code and '"Yard"' in warning and "at frame" in warning
    assert person.skin.joints(range(1, 101, 9))[:, 0, 2].min() > 0.6


def test_an_unknown_name_is_refused_with_those_that_there_are(person):
    sets.add("Stairs", FLOOR)
    objects.select_only(bpy.context, person.armature)

    with pytest.raises(RuntimeError, match=r'Ground: .* named "Stiars"\. It has "Stairs", "Human"'):
        bpy.ops.kinemime.generate(ground="Stiars")
    with pytest.raises(KinemimeError, match='seat: a clip has no object "Stairs"'):
        kinemime.edit(WALK, seat="Stairs")
    with pytest.raises(KinemimeError, match="seat_range does nothing alone"):
        kinemime.edit(WALK, seat_range=(1, 5))
    assert not bpy.data.actions


def test_a_raised_waypoint_raises_the_floor_and_a_continuation_stays_on_it(person):
    direct(person, "waypoint", 40, (0, 0.4, 1.2), hold=5)
    direct(person, "hips", 60, (0, 1.0, 1.2))
    direct(person, "waypoint", 60, (0, 0.4, 1.2))
    objects.select_only(bpy.context, person.armature)

    bpy.ops.kinemime.generate(prompt="a person walks", frames=60, **QUICK)
    objects.remove(objects.of(bpy.context.scene, person.armature))
    objects.select_only(bpy.context, person.armature)
    bpy.ops.kinemime.continue_take(prompt="a person stands still", frames=30, **QUICK)

    assert_allclose(person.points([1, 45, 70, 90])[..., 1].min(1), [0, 0.4, 0.4, 0.4], atol=0.03)
    assert_allclose(person.skin.joints([60])[0, 0], [0, -1.2, 1.0], atol=0.005)


def test_with_no_ground_a_direction_that_stands_on_the_set_has_its_steps_climbed(person):
    sets.add("Stairs", *STEPS)
    direct(person, "waypoint", 70, (0, 0.51, 1.9), hold=5)
    objects.select_only(bpy.context, person.armature)

    bpy.ops.kinemime.generate(prompt="a person walks forward", frames=76, **QUICK)

    gaps = person.gaps([FLOOR, *STEPS], range(1, 77, 2))
    assert gaps.min() > -0.02 and gaps.min(1).max() < 0.03


@pytest.mark.parametrize("seed", range(4))
def test_a_chair_is_sat_on_from_its_open_side_wherever_the_sitter_comes_from(person, seed):
    random = np.random.default_rng(seed)
    heading, near = random.uniform(-3, 3), random.normal(size=3) * [2, 0, 2]
    arms = [((x, 0, -0.22), (x + 0.08, 0.65, 0.22)) for x in (-0.31, 0.23)][: 2 * (seed % 2)]
    chair = Surface.joined("Chair", [sets.box(*each) @ about([0, 1, 0], heading).T for each in CHAIR + arms])

    shape = seat_shape.found(chair, near, heading + np.pi, CharacterSpace.of(person.armature).figure, False)

    assert abs(wrapped(shape.heading - heading)) < 0.01 and shape.has_back
    assert_allclose(shape.edge @ shape.axes, [0, 0.45, 0.22], atol=0.025)


def test_a_generated_take_goes_to_its_seat_and_its_sit_fits_a_bar_stool_too(person):
    chair = sets.add("Chair", *CHAIR)
    chair.location, chair.rotation_euler.z = (0, -1.2, 0), np.pi
    turned = [((-x1, y0, 1.2 - z1), (-x0, y1, 1.2 - z0)) for (x0, y0, z0), (x1, y1, z1) in CHAIR]
    direct(person, "seat", 95, (0, 0, 0), hold=15).kinemime_direction.target = chair
    objects.select_only(bpy.context, person.armature)

    bpy.ops.kinemime.generate(prompt="a person sits down", frames=150, **QUICK)

    points = person.points([1, 95, 110, 150])
    assert np.abs(points[0, person.seat, 2]).max() < 0.5 and points[3, :, 1].max() > 1.5
    assert_allclose(distances(points[1:3, person.seat], turned[:1]).min(1), 0, atol=0.02)
    assert distances(points[1:3], turned).min() > -0.02
    assert_allclose(points[1:3, :, 1].min(1), 0, atol=0.015)
    sets.add("Stool", stool := ((-0.2, 0, 1), (0.2, 0.85, 1.4)))
    kinemime.edit(person.armature, seat="Stool")
    points = person.points([100])[0]
    assert distances(points[person.seat], [stool]).min() == pytest.approx(0, abs=0.02) and points[:, 1].min() > 0.1


def test_a_take_that_only_stands_sits_on_the_frames_that_are_given(person):
    sets.add("Box", box := ((-0.3, 0, -0.7), (0.3, 0.4, -0.2)))
    standing = part(WALK, np.zeros(70, int))

    assert [code_of(each) for each in person.warnings(standing, seat="Box")] == ["no sit"]
    person.warnings(standing, seat="Box", seat_range=(40, 69))

    points = person.points([1, 60])
    assert points[0, :, 1].max() > 1.5 > points[1, :, 1].max()
    assert distances(points[1, person.seat], [box]).min() == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(("gap", "codes"), [(0.6, []), (0.24, ["too small"])])
def test_a_seat_that_is_too_narrow_is_named_with_its_frames(person, gap, codes):
    arms = [((x, 0, -0.7), (x + 0.08, 0.65, -0.2)) for x in (-0.08 - gap / 2, gap / 2)]
    sets.add("Armchair", ((-gap / 2, 0, -0.7), (gap / 2, 0.42, -0.2)), ((-0.3, 0, -0.75), (0.3, 0.9, -0.7)), *arms)

    warnings = person.warnings(part(WALK, np.zeros(50, int)), seat="Armchair", seat_range=(35, 49))

    assert [code_of(each) for each in warnings] == codes
    assert all('"Armchair"' in each and "frames 36 to 50" in each for each in warnings)
