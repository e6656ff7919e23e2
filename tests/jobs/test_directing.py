"""Sequences, retakes, loops and constraints through the whole job: with noise for a model, and with the starter."""

import json
from dataclasses import asdict, replace

import kinemime
import numpy as np
import pytest
from kinemime import cli
from kinemime.engine.devices import Compute
from kinemime.errors import KinemimeError
from kinemime.jobs.generate import Generation, Request, request_of, split_prompts
from kinemime.models import store
from kinemime.models.catalogue import MINILM
from kinemime.motion import loops, travel
from kinemime.motion.cleanup import hinges
from kinemime.motion.clip import Clip, with_fingers
from kinemime.motion.constraints import KeyPoses, RootPath, Target, along, read_constraints
from kinemime.motion.rotations import about, angles_between, rotate, unit
from kinemime.motion.skeleton import built_in
from kinemime.motion.splicing import UP, headings, part, sampled, shifted, wrapped
from kinemime.progress import finish
from kinemime.retarget import transfer
from kinemime.retarget.source import SourceMotion
from kinemime.tools import synthetic
from kinemime.tools.benchmark_directing import misses, repeated, seam_ratios, slide
from numpy.testing import assert_allclose, assert_array_equal
from support.sample_clips import stranger
from support.walker import walk

WALK = "a person walks forward"
COMPUTE = Compute(precision="exact", threads=1)


def make(request):
    return finish(Generation(request).run())


@pytest.fixture
def noisy(tiny_pair):
    """Requests to a model that makes only jitter."""
    return lambda *prompts, **fields: Request(
        prompts, **{"model": tiny_pair[0], "encoder": tiny_pair[1], "steps": 2, "compute": COMPUTE} | fields
    )


@pytest.fixture
def starter():
    if store.locate(MINILM) is None:
        pytest.skip("needs the starter's encoder, which ./run prepares")
    return lambda *prompts, **fields: Request(prompts, model="starter", steps=10, compute=COMPUTE, **fields)


def on_stranger(clip, size=1.0):
    skeleton = stranger()
    skeleton = replace(skeleton, offsets=size * skeleton.offsets)
    rest = Clip(skeleton, np.tile(np.eye(3), (1, len(skeleton), 1, 1)), 0.96 * size * UP[None], np.ones((1, 4), bool))
    return transfer.moved_back(clip, rest)[0]


def assert_same_frames(clip, other, frames):
    for name in ("rotations", "root_positions", "contacts"):
        assert_array_equal(getattr(clip, name)[frames], getattr(other, name)[frames])


@pytest.mark.parametrize(
    ("prompt", "actions"),
    [
        ("walks forward, then waves", ["walks forward", "waves"]),
        ("A tired man runs and then he sits down.", ["A tired man runs", "A tired man sits down"]),
        ("Someone jumps. After that, spins; finally bows", ["Someone jumps", "Someone spins", "Someone bows"]),
        ("a person walks and waves now and then", ["a person walks and waves now and then"]),
        ("a person strengthens a 2.5 m wall.", ["a person strengthens a 2.5 m wall."]),
    ],
)
def test_a_prompt_is_cut_where_one_action_follows_another(prompt, actions):
    assert split_prompts.actions(prompt) == actions


def test_only_the_starter_makes_a_sequence_of_one_prompt(starter, noisy):
    generation = Generation(starter("a person walks, then waves", frames=[121]))

    assert [(beat.prompt, beat.frames) for beat in generation.beats] == [("a person walks", 60), ("a person waves", 61)]
    assert "made a sequence" in generation.notes[-1]
    assert len(Generation(noisy("a person walks, then waves")).beats) == 1


def test_a_new_seed_for_one_prompt_leaves_those_before_it(noisy):
    first, second = (make(noisy("a", "b", frames=[20, 15], seeds=[3, seed], cleanup=False)) for seed in (3, 4))

    assert first.frames == 35 and not np.allclose(first.rotations[20:], second.rotations[20:])
    assert_same_frames(first, second, slice(15))
    assert_same_frames(first, make(noisy("a", "b", frames=[20, 15], seed=3, cleanup=False)), slice(None))


def test_the_start_moves_the_motion_and_nothing_else(noisy):
    def take(x):
        path = RootPath(np.array([0, 25]), np.array([[x, 0], [x, 1.0]]))
        return make(noisy("a", "b", frames=[15], constraints=[path], cleanup=False))

    assert_allclose(take(40).positions, take(0).positions + np.array([40, 0, 0]), atol=1e-3)


@pytest.mark.parametrize("fps", [24, 30, 59.94])
@pytest.mark.parametrize("span", [(10, 20), (0, 8), (25, 39), (0, 39), (17, 17), (1, 38)])
@pytest.mark.parametrize("cleanup", [True, False])
def test_a_retake_changes_its_range_and_nothing_else(noisy, fps, span, cleanup):
    clip = replace(on_stranger(walk(frames=40)) if fps != 30 else with_fingers(walk(frames=40)), fps=fps)

    result = make(noisy(redo=clip, range=span, cleanup=cleanup))

    assert (result.frames, result.fps, result.skeleton) == (40, fps, clip.skeleton)
    assert_same_frames(result, clip, np.r_[: span[0], span[1] + 1 : 40])
    changed = np.abs(result.positions - clip.positions).max((1, 2))[span[0] : span[1] + 1]
    assert np.isfinite(changed).all() and changed.min() > 0


def test_a_retake_keeps_a_fist_and_may_be_longer_than_one_prompt(noisy):
    clip = with_fingers(walk(frames=400))
    clip.rotations[:, 20] = about([0, 0, 1], 1.2)

    result = make(noisy("a", redo=clip, range=(10, 389)))

    assert_allclose(result.rotations[:, 20], clip.rotations[:, 20], atol=1e-9)


@pytest.mark.parametrize(("frames", "fps", "more"), [(1, 30, 20), (30, 30, 20), (30, 24, 16), (30, 60, 40)])
def test_continuing_adds_frames_at_the_clips_rate(noisy, frames, fps, more):
    clip = replace(walk("smplx", frames), fps=fps)

    result = make(noisy("a", frames=[20], after=clip))

    assert result.frames == frames + more and result.skeleton is clip.skeleton
    assert_same_frames(result, clip, slice(frames))


@pytest.mark.parametrize("skeleton", ["soma30", "g1skel34", "smplx22"])
@pytest.mark.parametrize("cleanup", [True, False])
def test_every_model_loops_and_redoes(noisy, tmp_path, skeleton, cleanup):
    model = synthetic.write(synthetic.motion_inventory(skeleton, 32, 1, 2, 128), tmp_path / "model.gguf")

    loop = make(noisy("a", frames=[20], model=model, loop=True, in_place=True, cleanup=cleanup))
    redone = make(noisy("b", model=model, redo=walk(frames=20), range=(5, 12), cleanup=cleanup))

    assert loop.frames == redone.frames == 20
    assert_allclose(loop.positions[-1], loop.positions[0], atol=1e-6)
    if cleanup:
        assert_allclose(hinges.limited(loop).rotations, loop.rotations, atol=1e-9)


@pytest.mark.parametrize("frames", [24, 46, 75])
def test_a_cycle_of_a_known_walk_is_whole_strides(frames):
    cycle = loops.closed(loops.placed(loops.best_cycle(walk(frames=150), frames), np.array([1.0, 2.0]), np.pi / 2))

    stride = walk().root_positions[30, 2]
    x, _, z = loops.travel(cycle) / stride
    assert cycle.frames == frames and x > 0.9 and (x, z) == pytest.approx((round(x), 0), abs=0.01)
    assert max(seam_ratios(repeated(cycle), [frames - 1])) < 1.05 and slide(repeated(cycle)) < 0.5
    assert max(seam_ratios(repeated(travel.in_place(cycle)), [frames - 1])) < 1.05


@pytest.mark.parametrize("kind", ["sequence", "loop", "redo", "after"])
def test_an_origin_makes_its_take_again(noisy, tiny_pair, tmp_path, kind):
    kept, pose = make(noisy("first", frames=[30])), part(walk(), slice(1))
    keys = [KeyPoses(np.array([12]), pose, np.zeros((1, 2))), Target(np.array([15]), "LeftHand", np.ones((1, 3)))]
    fields = {
        "sequence": {"constraints": keys, "seeds": [5, 6], "start": (1.0, 0.0), "heading": 2.0},
        "loop": {"loop": True, "in_place": True},
        "redo": {"redo": kept, "range": (8, 20), "constraints": keys},
        "after": {"after": kept},
    }[kind]
    take = make(noisy("a", "b", seconds=[0.4], seed=7, **fields))
    kinemime.save(take, tmp_path / "take.npz")

    request = request_of(kinemime.load(tmp_path / "take.npz").origin, kept)
    again = make(replace(request, model=tiny_pair[0], encoder=tiny_pair[1]))

    assert_allclose(again.positions, take.positions, atol=1e-4)
    assert json.loads(json.dumps(asdict(take.origin)))["settings"] == take.origin.settings


def test_a_retake_with_only_a_new_seed_keeps_the_prompt_of_its_frames(noisy):
    clip = make(noisy("c", redo=make(noisy("a", "b", frames=[30])), range=(50, 59)))

    prompts = [Generation(noisy(redo=clip, range=span)).beats[0].prompt for span in ((5, 20), (32, 45), (52, 58))]

    assert prompts == ["a", "b", "c"]
    assert Generation(noisy("", redo=clip, range=(5, 20))).beats[0].prompt == ""


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"frames": [20], "constraints": [along(np.eye(2), 10, 30)]},
            "frames 20 to 30, but the motion runs .* 0 to 19",
        ),
        ({"constraints": [Target(np.array([3]), "Tail", np.zeros((1, 3)))]}, "at frame 3.*Tail"),
        ({"redo": walk(), "range": (10, 20), "constraints": [along(np.eye(2), 20, 21)]}, "frame 21.*Widen the range"),
        ({"redo": walk(), "range": (60, 90)}, "range 60 90 .* 0 to 89"),
        ({"redo": walk(), "range": (9, 3)}, "range 9 3"),
        ({"redo": walk()}, "both redo CLIP and range"),
        ({"after": shifted(walk(), np.nan)}, "NaN"),
        ({"after": walk(), "loop": True}, "after and loop"),
        ({"loop": True, "frames": [4]}, "loop needs at least 10"),
        ({"seeds": [1, 2]}, "seeds has 2 values for 1"),
        ({"seeds": [-1]}, "seeds must be from 0"),
        ({"heading": np.inf}, "finite"),
    ],
)
def test_bad_direction_is_refused_before_any_work(noisy, fields, message):
    with pytest.raises(KinemimeError, match=message):
        Generation(noisy("a", **fields))


def test_a_range_with_one_frame_for_each_prompt_is_refused(noisy):
    with pytest.raises(KinemimeError, match="too short for 2 prompts"):
        Generation(noisy("a", "b", redo=walk(), range=(0, 1)))


def test_key_poses_need_no_prompt_and_say_that_fingers_are_not_moved(noisy):
    pose = with_fingers(part(walk(), slice(1)))
    generation = Generation(noisy(frames=[10], constraints=[KeyPoses(np.array([5]), pose, np.zeros((1, 2)))]))

    assert "does not move fingers" in generation.notes[0]
    assert misses(finish(generation.run()), generation.constraints)["key poses, cm"] < 0.01


def test_a_target_out_of_reach_gets_a_warning(noisy):
    generation = Generation(noisy(frames=[10], constraints=[Target(np.array([5]), "LeftHand", 9 * UP[None])]))
    finish(generation.run())

    assert "LeftHand stays" in generation.warnings[-1] and "frame 5" in generation.warnings[-1]


def test_the_command_line_redoes_continues_and_loops(tiny_pair, tmp_path):
    def run(name, *flags):
        common = ["--model", tiny_pair[0], "--encoder", tiny_pair[1], "--steps", 2, "--precision", "exact"]
        assert cli.main(["generate", "a", "-o", *map(str, [tmp_path / name, *common, *flags])]) == 0
        return np.load(tmp_path / name)["local_rot_mats"]

    loop = run("loop.npz", "--frames", 20, "--loop", "--in-place", "--seeds", 4)
    redone = run("redone.npz", "--redo", tmp_path / "loop.npz", "--range", 5, 9)
    longer = run("longer.npz", "--after", tmp_path / "loop.npz", "--frames", 10)

    assert_array_equal(loop[0], loop[-1])
    assert np.flatnonzero((redone != loop).any((1, 2, 3))).tolist() == [5, 6, 7, 8, 9]
    assert len(longer) == 30 and (longer[:20] == loop).all()


@pytest.mark.parametrize("other_rig", [False, True])
def test_the_command_line_writes_a_clips_frames_as_constraints(tiny_pair, tmp_path, other_rig):
    clip, step = (sampled(on_stranger(walk(), 0.5), np.arange(0, 89, 0.5), 60), 2) if other_rig else (walk(), 1)
    kinemime.save(clip, tmp_path / "walk.npz")
    flags = ["--path", 0, 30 * step, "--waypoints", 45 * step, "--poses", 60 * step, 0, "--left-hand", 70 * step]
    files = [tmp_path / "walk.npz", "-o", tmp_path / "keys.json", "--model", tiny_pair[0]]

    assert cli.main(["constraints", *map(str, files + flags)]) == 0

    constraints = read_constraints(tmp_path / "keys.json", built_in("soma30"))
    assert [each.frames.tolist() for each in constraints] == [list(range(31)), [45], [0, 60], [70]]
    assert constraints[3].parts == ("LeftHand",)
    if other_rig:  # Its proportions differ, but it comes out at the model's size.
        assert_allclose(constraints[1].points, walk().root_positions[[45], ::2], atol=0.06)
    else:
        found = misses(walk(), constraints)
        assert found.pop("path, cm") < 6 and max(found.values()) < 0.01


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "Nothing is kept"), (["--poses", "90"], "no frame 90"), (["--path", "9", "3"], "--path 9 3 must end after")],
)
def test_constraints_of_frames_that_a_clip_lacks_are_refused(tmp_path, capsys, flags, message):
    kinemime.save(walk(), tmp_path / "walk.npz")

    assert cli.main(["constraints", str(tmp_path / "walk.npz"), "-o", str(tmp_path / "keys.json"), *flags]) == 2

    assert message in capsys.readouterr().err and not (tmp_path / "keys.json").exists()


@pytest.mark.parametrize("size", [0.3, 1.0, 2.5])
@pytest.mark.parametrize("model", ["soma30", "g1", "smplx"])
def test_a_clip_goes_to_a_models_skeleton_and_back(size, model):
    clip = on_stranger(walk(frames=40), size)

    moved = transfer.moved_onto(clip, built_in(model))
    back, _ = transfer.moved_back(moved, clip)

    travels = [np.ptp(each.root_positions[:, 2]) for each in (moved, clip)]
    assert travels[0] == pytest.approx(travels[1] * transfer.size_ratio(clip, built_in(model)), rel=0.01)
    assert np.linalg.norm(back.positions - clip.positions, axis=-1).mean() < 0.025 * size


def test_key_poses_from_another_body_keep_a_raised_arm_and_their_height():
    poses = on_stranger(part(walk(), np.array([0, 20])), 0.5)
    poses.rotations[1, poses.skeleton.names.index("LeftArm")] = about([0, 0, 1], 1.3)
    poses = shifted(poses, np.array([[0, 0, 0], [0, 0.25, 0]]))

    moved = transfer.poses_onto(poses, built_in("soma30"))

    arms = [
        SourceMotion(each).position("left.forearm") - SourceMotion(each).position("left.upper_arm")
        for each in (moved, poses)
    ]
    assert_allclose(unit(arms[0]), unit(arms[1]), atol=0.01)
    assert_allclose(moved.positions[..., 1].min(1), [0.02, 0.52], atol=0.04)


@pytest.mark.parametrize("angle", np.arange(4) * np.pi / 2)
def test_the_character_faces_the_way_that_a_path_goes(starter, angle):
    path = along(np.array([3, -2]) + rotate(about(UP, angle), np.array([[0, 0, 0], [0, 0, 2.2]]))[:, ::2], 0, 59)

    raw = make(starter(WALK, frames=[60], constraints=[path], cleanup=False))
    clean = kinemime.clean_up(raw, [path])

    assert np.abs(wrapped(headings(raw) - angle)).mean() < np.radians(20)
    assert misses(clean, [path])["path, cm"] < 6 and slide(clean) < 1.5


@pytest.mark.parametrize("other_rig", [False, True])
def test_both_seams_of_a_retake_are_like_the_rest_of_the_run(starter, other_rig):
    clip = make(starter("a person runs forward", frames=[140]))
    clip = sampled(on_stranger(clip, 0.5), np.arange(0, 139, 0.5), 60) if other_rig else clip
    first, last = (120, 200) if other_rig else (60, 100)

    result = make(starter("a person runs forward", redo=clip, range=(first, last), seed=1))

    assert_same_frames(result, clip, np.r_[:first, last + 1 : clip.frames])
    assert np.abs(result.positions - clip.positions).max() > 0.02
    for order in (1, 2):  # Speed and acceleration.
        new, old = (np.linalg.norm(np.diff(each.positions, order, 0), axis=-1).mean(1) for each in (result, clip))
        assert new[np.r_[first - 4 : first + 3, last - 3 : last + 4]].max() <= 1.05 * old.max()


def test_a_walk_loops_and_goes_on_smoothly(starter):
    loop = make(starter(WALK, frames=[60], loop=True))
    longer = make(starter(WALK, "a person waves", frames=[45], after=loop))

    assert loops.travel(loop)[2] > 1 and angles_between(loop.rotations[0], loop.rotations[-1]).max() < 1e-6
    assert max(seam_ratios(repeated(loop), [59])) < 1.1 and slide(repeated(loop)) < 1.5
    assert max(seam_ratios(longer, [60, 100, 105])) < 1.1 and slide(longer) < 1.5


def test_a_loop_whose_length_changes_its_pace_names_the_length_that_keeps_it():
    clip, told = walk(frames=150), []
    natural = loops.best_cycle(part(clip, slice(55)), None).frames

    loops.best_cycle(clip, natural, told.append)
    loops.best_cycle(clip, round(1.35 * natural), told.append)

    assert len(told) == 1 and f"about {natural / clip.fps:.1f} s" in told[0]
