"""BVH files, ours and those of other programs."""

import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from kinemime.errors import KinemimeError
from kinemime.motion import formats
from kinemime.motion.formats import bvh_text
from kinemime.motion.rotations import from_rotation_vectors, unit
from kinemime.motion.skeleton import BUILT_IN, built_in
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from support.sample_clips import stranger, sway

Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
SAME = np.eye(3)


def foreign_text(clip, order="ZXY", metres=0.01, axes=SAME, world=SAME, six_channels=False, root=False):
    """Write a BVH independently of the product. `axes` turns the whole file, `world` only its motion."""
    skeleton, lines, columns = clip.skeleton, [], []
    rotations = axes @ clip.rotations @ axes.T
    rotations[:, 0] = world @ rotations[:, 0]
    channels = " ".join(f"{axis}rotation" for axis in order)

    def add(joint):
        offset = axes @ skeleton.offsets[joint] / metres
        end, moves = skeleton.names[joint].endswith("_End"), six_channels or not joint
        lines.extend(["End Site" if end else f"{'JOINT' if joint or root else 'ROOT'} {skeleton.names[joint]}", "{"])
        lines.append("  OFFSET {:.6f} {:.6f} {:.6f}".format(*offset))
        if not end:
            lines.append(f"  CHANNELS {'6 Xposition Yposition Zposition' if moves else 3} {channels}")
            if moves:
                places = np.tile(offset, (clip.frames, 1))
                columns.append(places if joint else clip.root_positions @ (world @ axes).T / metres)
            columns.append(Rotation.from_matrix(rotations[:, joint]).as_euler(order, degrees=True))
        for child in np.flatnonzero(np.array(skeleton.parents) == joint):
            add(child)
        lines.append("}")

    add(0)
    if root:
        lines = ["ROOT Origin", "{", "OFFSET 0 0 0", f"CHANNELS 3 {channels}", *lines, "}"]
        columns.insert(0, np.zeros((clip.frames, 3)))
    rows = [" ".join(f"{value:.6f}" for value in row) for row in np.concatenate(columns, 1)]
    return "\n".join(["HIERARCHY", *lines, "MOTION", f"Frames: {clip.frames}", "Frame Time: 0.0333", *rows, ""])


def read(tmp_path, text):
    (tmp_path / "clip.bvh").write_bytes(text.encode())
    return formats.read(tmp_path / "clip.bvh")


FORMS = [{"order": "".join(order)} for order in permutations("XYZ")]
FORMS += [{"metres": metres} for metres in (1, 0.0254, 0.001)]
FORMS += [{"axes": Z_UP}, {"world": Z_UP}, {"axes": Z_UP, "world": Z_UP.T}, {"six_channels": True}, {"root": True}]


@pytest.mark.parametrize("skeleton", [stranger(), built_in("soma77")], ids=["stranger", "soma"])
@pytest.mark.parametrize("form", FORMS)
def test_orders_units_and_axes_do_not_change_the_motion(tmp_path, skeleton, form):
    clip = sway(skeleton)

    back = read(tmp_path, foreign_text(clip, **form))

    assert (back.skeleton.name, back.skeleton.names, back.fps) == (skeleton.name, skeleton.names, 30)
    assert_allclose(back.positions, clip.positions, atol=1e-4)
    assert_allclose(back.skeleton.offsets, skeleton.offsets, atol=1e-4)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t").replace("\n", " \n\n"),
        lambda text: text.replace("\n{", " {"),
        lambda text: text.replace("End Site", "End site").replace("rotation", "Rotation"),
        lambda text: text.replace(".", ","),
        lambda text: re.sub(r"(\d{6}) (-?\d+\.\d+) (?=.{80})", "\\1\n\\2 ", text),
    ],
)
def test_line_ends_and_spelling_do_not_change_the_motion(tmp_path, respell):
    clip = sway(stranger())

    assert_allclose(read(tmp_path, respell(foreign_text(clip))).positions, clip.positions, atol=1e-4)


def test_a_joint_below_an_end_site_is_kept(tmp_path):
    text = foreign_text(sway(stranger())).replace("JOINT Neck", "End Site\n{\nOFFSET 0 0 0\nJOINT Neck")

    assert "Head" in read(tmp_path, text.replace("JOINT LeftShoulder", "}\nJOINT LeftShoulder")).skeleton.names


def test_names_keep_their_spaces_and_script(tmp_path):
    text = foreign_text(sway(stranger())).replace("LeftArm", "Bip01 L 上腕").replace("JOINT Neck", "JOINT Chest")

    names = read(tmp_path, text).skeleton.names

    assert "Bip01 L 上腕" in names
    assert len(set(names)) == len(stranger())


def test_a_body_in_no_known_unit_and_off_the_floor_stands_on_it(tmp_path):
    clip = sway(stranger())

    back = read(tmp_path, foreign_text(replace(clip, root_positions=clip.root_positions - [0, 0.9, 0]), metres=0.056))

    assert np.ptp(back.skeleton.rest_positions[:, 1]) == pytest.approx(1.7, abs=0.05)
    assert_allclose(back.positions[..., 1].min(1), 0.02, atol=1e-3)


@pytest.mark.parametrize("axes", [SAME, Z_UP])
@pytest.mark.parametrize("facing", [0, np.pi / 2])
@pytest.mark.parametrize("droop", [0, 0.9])
def test_up_is_found_in_a_t_pose_or_an_a_pose_facing_any_way(tmp_path, axes, facing, droop):
    soma = built_in("soma77")
    offsets = soma.offsets.copy()
    offsets[13:39] = offsets[13:39] @ from_rotation_vectors([0, 0, droop])
    offsets[41:67] = offsets[41:67] @ from_rotation_vectors([0, 0, -droop])
    names = tuple(f"Bone.{number:03}" for number in range(77))
    clip = sway(replace(soma, name="custom", names=names, offsets=offsets @ from_rotation_vectors([0, facing, 0])))

    assert_allclose(read(tmp_path, foreign_text(clip, axes=axes)).positions, clip.positions, atol=1e-4)


def test_a_spine_that_stretches_is_not_taken_for_the_root(tmp_path):
    clip = sway(stranger())
    lines = foreign_text(clip, six_channels=True).split("\n")
    lines[-2] = " ".join(str(float(word) + 2 * (column == 7)) for column, word in enumerate(lines[-2].split()))

    assert_allclose(read(tmp_path, "\n".join(lines)).positions, clip.positions, atol=1e-4)


def test_a_crawl_is_not_taken_for_z_up(tmp_path):
    clip = sway(stranger())
    rotations = clip.rotations.copy()
    rotations[:, 0] = from_rotation_vectors([1.5, 0, 0])
    clip = replace(clip, rotations=rotations)
    clip = replace(clip, root_positions=clip.root_positions - clip.positions[..., 1].min(1)[:, None] * [0, 1, 0])

    assert_allclose(read(tmp_path, foreign_text(clip)).positions, clip.positions, atol=1e-4)


def test_another_skeleton_survives_our_own_writer(tmp_path):
    clip = sway(stranger())
    formats.write(clip, tmp_path / "clip.bvh")

    back = formats.read(tmp_path / "clip.bvh")

    assert back.skeleton.names == clip.skeleton.names
    assert_allclose(back.positions, clip.positions, atol=1e-5)


@pytest.mark.parametrize("skeleton", BUILT_IN)
def test_zero_rotations_are_a_standing_t_pose(tmp_path, skeleton):
    formats.write(sway(skeleton), tmp_path / "clip.bvh")
    nodes = bvh_text.parse((tmp_path / "clip.bvh").read_text().split("\n"))[0]
    places = []
    for node in nodes:
        places.append(node.offset + (places[node.parent] if node.parent >= 0 else 0))

    def place(pattern):
        return next(place for node, place in zip(nodes, places, strict=True) if re.match(pattern, node.name))

    shoulder, elbow, wrist = map(
        place, ["LeftArm|left_shoulder(_roll|$)", "LeftFore|left_elbow", "LeftHand|left_wrist"]
    )
    assert unit(elbow - shoulder)[0] > 0.95
    assert unit(wrist - elbow)[0] > 0.95
    assert unit(shoulder - place("LeftFoot|left_ankle"))[1] > 0.98
    assert np.min(places, axis=0)[1] == pytest.approx(0, abs=1)  # Centimetres.


def test_angles_do_not_jump_in_a_full_turn(tmp_path):
    clip = sway(frames=73)
    rotations = clip.rotations.copy()
    rotations[:, 0] = from_rotation_vectors(np.radians(np.arange(73) * 10 + 5)[:, None] * [0, 1, 0])
    formats.write(replace(clip, rotations=rotations), tmp_path / "turn.bvh")

    values = bvh_text.parse((tmp_path / "turn.bvh").read_text().split("\n"))[1]

    assert np.abs(np.diff(values, axis=0)).max() == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_any_rotation_survives_even_in_gimbal_lock(tmp_path, seed):
    clip = sway("smplx")
    rotations = Rotation.random(12 * 22, seed).as_matrix().reshape(12, 22, 3, 3)
    rotations[::2, 1:] = Rotation.from_euler("ZYX", [20 * seed, 90, 50], degrees=True).as_matrix()
    formats.write(replace(clip, rotations=rotations), tmp_path / "clip.bvh")

    assert_allclose(formats.read(tmp_path / "clip.bvh").rotations, rotations, atol=1e-5)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:-900], r"cut short: it has \d+ of its 12 frames"),
        (lambda text: text[: text.index("0.0333") + 7].replace("Frames: 12", "Frames: 0"), "no frames"),
        (lambda text: text.rstrip().rpartition(" ")[0] + " nan\n", "NaN or infinity in frame 11"),
        (lambda text: text.rstrip().rpartition(" ")[0] + " 1.#QNAN\n", r"'1\.#QNAN' in place of a number"),
        (lambda text: text.replace("0.0333\n", "0.0333\n1 "), "frame 0 has 67 values for 66 channels"),
        (lambda text: text.replace("0.0333", "0", 1), "frame rate"),
        (lambda text: text.replace("}\n", "", 1), "brace"),
        (lambda text: text.replace("Xrotation", "Wrotation", 1), "'Wrotation' in place of a channel"),
        (lambda text: text.replace("MOTION", "ROOT Other\n{\n}\nMOTION"), "second skeleton"),
    ],
)
def test_a_faulty_bvh_is_refused_with_the_cause(tmp_path, spoil, cause):
    with pytest.raises(KinemimeError, match=rf"clip\.bvh.*{cause}"):
        read(tmp_path, spoil(foreign_text(sway(stranger()))))


def test_a_joint_that_slides_away_from_its_parent_is_named(tmp_path):
    lines, said = foreign_text(sway(stranger()), six_channels=True).splitlines(), []
    for shift in (0, 20):
        values = lines[-1].split()
        values[4 * 6 + 1] = str(10 + shift)
        (path := tmp_path / "clip.bvh").write_text("\n".join([*lines[:-1], " ".join(values)]))
        formats.read(path, said.append)

    assert len(said) == 1 and said[0].startswith("clip.bvh: Head slides")
