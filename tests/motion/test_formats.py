"""Kimodo's .npz, AMASS, G1's CSV and kimodo.cpp's folder."""

import re
from dataclasses import replace

import numpy as np
import pytest
from kinemime.errors import KinemimeError
from kinemime.motion import formats
from kinemime.motion.clip import Origin, with_fingers
from kinemime.motion.retime import resample
from kinemime.motion.rotations import from_quaternions, from_rotation_vectors, to_rotation_vectors
from kinemime.motion.skeleton import BUILT_IN, built_in, table
from numpy.testing import assert_allclose, assert_array_equal
from support.sample_clips import stranger, sway

ROUND_TRIPS = [(name, ending) for name in BUILT_IN for ending in (".npz", ".bvh")]
ROUND_TRIPS += [("soma30", ".f32"), ("g1", ".f32"), ("smplx", ".f32"), ("g1", ".csv"), ("smplx", ".amass.npz")]


def written(clip, path):
    formats.write(clip, path)
    return path


def edited(tmp_path, clip=None, **changes):
    """Our .npz with some arrays replaced, or left out where the value is None."""
    arrays = dict(np.load(written(clip or sway(), tmp_path / "clip.npz"))) | changes
    np.savez(tmp_path / "clip.npz", **{key: value for key, value in arrays.items() if value is not None})
    return tmp_path / "clip.npz"


@pytest.mark.parametrize(("skeleton", "ending"), ROUND_TRIPS)
@pytest.mark.parametrize("frames", [1, 12])
def test_a_clip_comes_back_as_it_was_written(tmp_path, skeleton, ending, frames):
    clip = sway(skeleton, frames)

    back = formats.read(written(clip, tmp_path / "Модели 模型" / f"clip{ending.upper()}"))

    clip = clip if ending == ".f32" else with_fingers(clip)
    assert back.skeleton is clip.skeleton
    assert back.fps == 30
    assert_allclose(back.positions, clip.positions, atol=1e-5)
    assert_allclose(back.rotations, clip.rotations, atol=1e-5)


@pytest.mark.parametrize("fps", [24, 30_000 / 1001, 60])
@pytest.mark.parametrize(("skeleton", "ending"), [("g1", end) for end in (".npz", ".bvh", ".csv", ".f32")])
def test_five_seconds_stay_five_seconds(tmp_path, skeleton, ending, fps):
    back = formats.read(written(sway(skeleton, round(5 * fps), fps), tmp_path / f"clip{ending}"))

    assert back.frames / back.fps == pytest.approx(5, abs=1 / 30)
    assert back.root_positions[round(2 * back.fps), 2] == pytest.approx(2, abs=0.01)  # It travels at 1 m/s.


def test_resampling_follows_the_motion_between_frames():
    assert_allclose(
        resample(sway(frames=48, fps=24), 60).positions[:110], sway(frames=110, fps=60).positions, atol=4e-3
    )


def test_npz_has_upstreams_arrays_and_keeps_the_origin(tmp_path):
    origin = Origin("starter", "CC-BY-4.0", ('she says "привет"',), 7, {"steps": 20})
    clip = replace(sway("soma30"), origin=origin)

    arrays = dict(np.load(path := written(clip, tmp_path / "clip.npz"), allow_pickle=False))

    assert arrays["posed_joints"].shape == (12, 77, 3)
    assert arrays["global_rot_mats"].shape == arrays["local_rot_mats"].shape == (12, 77, 3, 3)
    assert tuple(arrays["joint_names"]) == built_in("soma77").names
    assert_array_equal(arrays["foot_contacts"], clip.contacts[:, [0, 1, 1, 2, 3, 3]])
    assert formats.read(path).origin == origin
    assert_array_equal(formats.read(path).contacts, clip.contacts)


def test_contacts_are_estimated_where_a_file_has_none(tmp_path):
    clip = sway("g1", 1)
    rising = clip.root_positions + np.maximum(np.arange(12) - 6, 0)[:, None] * [0, 0.1, 0]
    clip = replace(sway("g1"), rotations=np.tile(np.eye(3), (12, 34, 1, 1)), root_positions=rising)

    contacts = formats.read(written(clip, tmp_path / "clip.f32")).contacts

    assert contacts[:5].all()
    assert not contacts[7:].any()


def test_npz_keeps_any_skeleton(tmp_path):
    clip = sway(stranger())

    back = formats.read(written(clip, tmp_path / "clip.npz"))

    assert back.skeleton.names == clip.skeleton.names
    assert_allclose(back.positions, clip.positions, atol=1e-5)


def test_a_batch_of_one_with_only_world_rotations_reads(tmp_path):
    clip = sway("soma30")
    np.savez(tmp_path / "demo.npz", global_rot_mats=clip.world_rotations[None], posed_joints=clip.positions[None])

    assert_allclose(formats.read(tmp_path / "demo.npz").positions, clip.positions, atol=1e-9)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"root_positions": np.full((12, 3), np.nan)}, "root_positions holds NaN or infinity in frame 0"),
        ({"root_positions": np.zeros((5, 3))}, r"root_positions has the shape \[5, 3\]"),
        ({"local_rot_mats": np.zeros((0, 77, 3, 3))}, "no frames"),
        ({"local_rot_mats": np.zeros((12, 77, 3, 3))}, "no rotation for Hips in frame 0"),
        ({"local_rot_mats": None, "global_rot_mats": None}, "holds no motion"),
        ({"local_rot_mats": np.array([{}], object)}, "pickled"),
        ({"local_rot_mats": np.tile(np.eye(3), (12, 9, 1, 1)), "joint_names": None}, "its 9 joints"),
        ({"joint_parents": np.arange(77)}, "no skeleton"),
        ({"foot_contacts": np.zeros((12, 5))}, "5 columns"),
        ({"fps": 0}, "frame rate"),
        ({"origin": "{"}, "origin is damaged"),
        ({"kinemime_version": 2}, "newer Kinemime"),
    ],
)
def test_a_faulty_npz_is_refused_with_the_cause(tmp_path, changes, cause):
    with pytest.raises(KinemimeError, match=rf"clip\.npz.*{cause}"):
        formats.read(edited(tmp_path, **changes))


@pytest.mark.parametrize(("skeleton", "ending"), [("g1", ".npz"), ("g1", ".bvh"), ("smplx", ".amass.npz")])
def test_a_file_cut_anywhere_is_refused_by_name(tmp_path, skeleton, ending):
    whole = (path := written(sway(skeleton, 3), tmp_path / f"clip{ending}")).read_bytes()

    for length in [0, *np.random.default_rng(0).integers(1, len(whole) - 12, 40)]:
        path.write_bytes(whole[:length])
        with pytest.raises(KinemimeError, match=rf"{re.escape(path.name)}.*(cut short|empty)"):
            formats.read(path)


def test_missing_and_unknown_files_are_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("walk")

    with pytest.raises(KinemimeError, match=r"gone\.bvh: No such file"):
        formats.read(tmp_path / "gone.bvh")
    with pytest.raises(KinemimeError, match=r"notes\.txt: its ending"):
        formats.read(tmp_path / "notes.txt")
    with pytest.raises(KinemimeError, match=r"folder with local_rotations_xyzw\.f32"):
        formats.read(tmp_path)


@pytest.mark.parametrize(
    ("ending", "cause"), [(".csv", "only the G1"), (".amass.npz", "only SMPL-X"), (".f32", "only")]
)
def test_a_format_refuses_a_skeleton_that_it_cannot_hold(tmp_path, ending, cause):
    with pytest.raises(KinemimeError, match=cause):
        formats.write(sway(stranger()), tmp_path / f"clip{ending}")
    assert not list(tmp_path.iterdir())


def test_raw_files_are_rewritten_in_their_folder_and_read_by_either_name(tmp_path):
    formats.write(sway("g1"), tmp_path / "clip.f32")
    formats.write(sway("soma77", 5), tmp_path / "clip.f32")

    back = formats.read(tmp_path / "clip.f32" / "root_positions.f32")

    assert (back.skeleton, back.frames) == (built_in("soma30"), 5)


@pytest.mark.parametrize(
    ("turns", "places", "cause"), [(16 * 31, 12, "fit no"), (16 * 30, 13, "fit no"), (0, 0, "no fr")]
)
def test_raw_sizes_that_fit_no_skeleton_are_refused(tmp_path, turns, places, cause):
    (tmp_path / "local_rotations_xyzw.f32").write_bytes(bytes(turns))
    (tmp_path / "root_positions.f32").write_bytes(bytes(places))

    with pytest.raises(KinemimeError, match=cause):
        formats.read(tmp_path)


def test_the_amass_archives_own_layout_reads(tmp_path):
    clip = sway("smplx")
    ours = np.load(written(clip, tmp_path / "ours.amass.npz"))
    np.savez(tmp_path / "smplh.npz", poses=ours["poses"][:, :156], trans=ours["trans"], mocap_framerate=120.0)

    back = formats.read(tmp_path / "smplh.npz")

    assert back.fps == 120
    assert_allclose(back.positions, clip.positions, atol=1e-5)


def test_amass_poses_with_y_up_stand_and_a_figure_on_its_back_stays_there(tmp_path):
    clip = sway("smplx")
    trans = clip.root_positions - table("smplx")["root_in_model"]
    np.savez(tmp_path / "y_up.npz", poses=to_rotation_vectors(clip.rotations), trans=trans)
    rotations = clip.rotations.copy()
    rotations[:, 0] = from_rotation_vectors([np.pi / 2, 0, 0])
    lying = replace(clip, rotations=rotations, root_positions=np.tile([0, 0.2, 0], (12, 1)))

    assert_allclose(formats.read(tmp_path / "y_up.npz").positions, clip.positions, atol=1e-5)
    assert_allclose(formats.read(written(lying, tmp_path / "a.amass.npz")).positions, lying.positions, atol=1e-5)


def test_moving_fingers_of_an_amass_file_are_not_dropped_in_silence(tmp_path):
    formats.read(path := written(sway("smplx"), tmp_path / "a.amass.npz"), (said := []).append)
    assert not said
    arrays = dict(np.load(path))
    arrays["pose_hand"][:, 5] = np.linspace(0, 1, 12)
    np.savez(path, **arrays)

    formats.read(path, said.append)

    assert len(said) == 1 and said[0].startswith("a.amass.npz: its fingers move")


HEADER = ["x", "y", "z", "qw", "qx", "qy", "qz", *(hinge["name"] for hinge in table("g1")["hinges"])]


def as_text(rows, delimiter=",", header=None):
    return "\n".join(delimiter.join(map(str, row)) for row in ([header] if header else []) + rows.tolist()) + "\n"


SHUFFLED = np.random.default_rng(0).permutation(36)
CSV_FORMS = {
    "windows": lambda rows: "\ufeff" + as_text(rows).replace("\n", "\r\n") + "\r\n",
    "tabs": lambda rows: as_text(rows, "\t"),
    "spaces": lambda rows: as_text(rows, "  "),
    "title and header": lambda rows: "Take 1, G1\n\n" + as_text(rows, ", ", HEADER),
    "semicolons and decimal commas": lambda rows: as_text(rows, ";", HEADER).replace(".", ","),
    "pandas": lambda rows: as_text(np.c_[np.arange(len(rows)), rows], ",", ["", *range(36)]),
    "times": lambda rows: as_text(np.c_[np.arange(len(rows)) / 30, rows], ",", ["time", *HEADER]),
    "centimetres and degrees": lambda rows: as_text(rows * ([100] * 3 + [1] * 4 + [180 / np.pi] * 29)),
    "notes": lambda rows: as_text(np.c_[rows.astype(str), ["seen"] * len(rows)], ",", [*HEADER, "note"]),
    "inches": lambda rows: as_text(rows / ([0.0254] * 3 + [1] * 33)),
    "a header in capitals": lambda rows: as_text(rows[:, ::-1], ",", [word.upper() for word in HEADER[::-1]]),
    "empty rows and a margin": lambda rows: "".join(f",,{line}\r,,,\r" for line in as_text(rows).splitlines()),
    "quoted decimal commas": lambda rows: as_text(np.char.mod('"%s"', np.char.replace(rows.astype(str), ".", ","))),
    "another order": lambda rows: as_text(rows[:, SHUFFLED], ",", [HEADER[column] for column in SHUFFLED]),
}


@pytest.mark.parametrize("form", CSV_FORMS)
def test_csv_from_other_programs_reads_like_ours(tmp_path, form):
    clip = sway("g1")
    rows = np.loadtxt(path := written(clip, tmp_path / "clip.csv"), delimiter=",")
    path.write_bytes(CSV_FORMS[form](rows).encode())

    back = formats.read(path)

    assert back.fps == 30
    assert_allclose(back.positions, clip.positions, atol=1e-5)


W_LAST = [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]


def facing(clip, degrees):
    turn, rotations = from_rotation_vectors([0, np.radians(degrees), 0]), clip.rotations.copy()
    rotations[:, 0] = turn @ rotations[:, 0]
    return replace(clip, rotations=rotations, root_positions=clip.root_positions @ turn.T)


def assert_read_in_both_orders(clip, path):
    rows = np.loadtxt(written(clip, path), delimiter=",")
    for order in (range(36), W_LAST):
        path.write_text(as_text(rows[:, order]))
        assert_allclose(formats.read(path).rotations[:, 0], clip.rotations[:, 0], atol=1e-5)


def g1_on_its_feet(lean):
    """It leans forwards at the hips by these angles, and its feet stay where they are."""
    clip, names = sway("g1", len(lean)), built_in("g1").names
    rotations = np.tile(np.eye(3), (len(lean), len(names), 1, 1))
    for hinge in table("g1")["hinges"]:
        rotations[:, hinge["joint"]] = from_quaternions(hinge["rest_xyzw"])
    rotations[:, 0] = from_rotation_vectors(np.outer(lean, [1, 0, 0]))
    rotations[:, [names.index(f"{side}_hip_pitch_skel") for side in ("left", "right")]] = rotations[:, :1].swapaxes(
        2, 3
    )
    clip = replace(clip, rotations=rotations)
    return replace(clip, root_positions=clip.root_positions - clip.positions[:, names.index("left_toe_base")])


@pytest.mark.parametrize("degrees", [0, 20, 90, 180, 270])
def test_the_order_of_a_csvs_quaternions_is_told_from_the_feet(tmp_path, degrees):
    assert_read_in_both_orders(facing(g1_on_its_feet(np.linspace(0, 0.1, 12)), degrees), tmp_path / "clip.csv")


@pytest.mark.parametrize("name", ["jog_arc", "stumble", "walk_wave"])
def test_real_g1_clips_are_read_in_both_orders(shared, tmp_path, name):
    for degrees in (0, 180):
        clip = facing(formats.read(shared / "clips" / f"g1_{name}.npz"), degrees)
        assert_read_in_both_orders(clip, tmp_path / "clip.csv")


def test_our_own_csv_opens_even_if_it_fits_both_orders(tmp_path):
    clip = g1_on_its_feet(np.zeros(12))

    assert_allclose(formats.read(written(clip, tmp_path / "clip.csv")).rotations, clip.rotations, atol=1e-5)


def test_a_csv_that_fits_both_orders_is_refused_until_its_columns_are_named(tmp_path):
    clip = g1_on_its_feet(np.zeros(12))
    rows = np.loadtxt(path := written(clip, tmp_path / "clip.csv"), delimiter=",")[:, W_LAST]
    path.write_text(as_text(rows))
    with pytest.raises(KinemimeError, match=r"w first as well as one with w last.*x,y,z,qx,qy,qz,qw"):
        formats.read(path)

    for header, degrees in (("x,y,z,qx,qy,qz,qw", 0), ("x,y,z,qw,qx,qy,qz", 180)):
        path.write_text(f"{header}\n{as_text(rows)}")
        assert_allclose(formats.read(path).rotations, facing(clip, degrees).rotations, atol=1e-5)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: as_text(rows)[:-100], "line 12 has .* columns.*cut short"),
        (lambda rows: as_text(rows[:, :30]), "30 columns"),
        (lambda rows: as_text(rows[:0], ",", HEADER), "no frames"),
        (lambda rows: as_text(np.where(np.arange(12)[:, None] == 4, np.nan, rows)), "NaN or infinity in frame 4"),
        (lambda rows: as_text(rows).replace("\n", "\nx", 1), "line 2 has 'x"),
        (lambda rows: "," + as_text(rows).partition(",")[2], "line 1 has an empty cell"),
        (lambda rows: as_text(np.c_[20 * np.arange(12), rows], ",", ["time_ms", *HEADER]), "step of 20.*Give seconds"),
        (lambda rows: as_text(rows).encode("utf-16").decode("latin-1"), "UTF-8"),
        (lambda rows: as_text(np.roll(rows, 7, 1)), "quaternion"),
        (lambda rows: as_text(np.c_[:12, rows[:, :-1]], ",", ["time", *HEADER[:-1]]), "no column for right_wrist_yaw"),
    ],
)
def test_a_faulty_csv_is_refused_with_the_cause(tmp_path, spoil, cause):
    rows = np.loadtxt(path := written(sway("g1"), tmp_path / "clip.csv"), delimiter=",")
    path.write_text(spoil(rows))

    with pytest.raises(KinemimeError, match=rf"clip\.csv.*{cause}"):
        formats.read(path)


@pytest.mark.parametrize(
    ("sample", "original", "first", "metres"),
    [
        ("soma77.npz", "soma_run_leap", 45, 1e-4),
        ("soma30_demo.npz", "soma_run_leap", 45, 1e-4),
        ("soma30_raw", "soma_run_leap", 45, 1e-4),
        ("soma_tpose_rest.bvh", "soma_run_leap", 45, 1e-4),
        ("soma_seed_rest.bvh", "soma_run_leap", 45, 1e-4),
        ("g1_raw", "g1_jog_arc", 90, 1e-4),
        ("g1_qpos.csv", "g1_jog_arc", 90, 0.011),  # The model's joints leave their hinges' axes.
        ("smplx_amass.npz", "smplx_walk", 0, 1e-4),
        ("smplx_raw", "smplx_walk", 0, 1e-4),
    ],
)
def test_nvidias_files_give_the_motion_they_were_made_from(shared, sample, original, first, metres):
    clip = with_fingers(formats.read(shared / "clips" / "formats" / sample))
    wanted = with_fingers(formats.read(shared / "clips" / f"{original}.npz"))

    assert clip.skeleton is wanted.skeleton
    assert_allclose(clip.positions, wanted.positions[first : first + 30], atol=metres)


def test_our_amass_file_holds_nvidias_numbers(shared, tmp_path):
    ours = np.load(written(formats.read(shared / "clips" / "smplx_walk.npz"), tmp_path / "walk.amass.npz"))
    theirs = np.load(shared / "clips" / "formats" / "smplx_amass.npz")

    assert set(theirs) <= set(ours)
    assert_allclose(ours["trans"][:30], theirs["trans"], atol=1e-5)
    assert_allclose(ours["pose_body"][:30], theirs["pose_body"], atol=1e-4)
