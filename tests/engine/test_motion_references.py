"""The motion model against what NVIDIA's PyTorch code computes on the same synthetic weights."""

import json

import kinemime
import numpy as np
import pytest
from conftest import KERNELS, PORTABLE, strictly_on
from kinemime.engine.kimodo import sampler
from kinemime.engine.kimodo.features import Layout
from kinemime.engine.kimodo.loading import load_kimodo
from kinemime.engine.kimodo.network import Denoiser, sinusoids
from kinemime.engine.kimodo.observations import observe
from kinemime.engine.kimodo.sequence import sample_sequence
from kinemime.engine.sampling import Guidance, Segment
from kinemime.engine.text.prompts import sanitise
from kinemime.motion.clip import Clip, with_fingers
from kinemime.motion.constraints import read_constraints
from kinemime.motion.root_path import smooth_path
from kinemime.motion.skeleton import built_in
from kinemime.progress import finish
from numpy.testing import assert_array_equal

TINY_RUNS = """text_soma text_soma_100_steps text_soma_5_steps text_soma_empty text_g1 text_smplx root_path
root_waypoints full_body end_effectors overlap mixed_g1 mixed_smplx sequence sequence_constrained""".split()  # noqa: SIM905


def assert_within(values, golden, tolerance):
    assert np.shape(values) == golden.shape
    assert np.abs(values - golden).max() <= tolerance


def assert_same_motion(clip, golden):
    assert_within(clip.positions, golden["posed_joints"], 5e-5)
    assert_within(clip.root_positions, golden["root_positions"], 5e-5)
    assert_within(clip.rotations, golden["local_rot_mats"], 5e-4)
    clear = np.abs(golden["contact_values"] - 0.5) >= 1e-3
    assert_array_equal(clip.contacts[clear], golden["foot_contacts"][clear])


@pytest.fixture
def references(shared):
    return shared / "reference" / "motion"


@pytest.fixture
def run(references, synthesise):
    """Repeat a reference run. Returns its features, its clip and its golden arrays."""

    def repeat(name, backend):
        settings = json.loads((references / "runs" / "index.json").read_text())[name]
        golden = np.load(references / "runs" / f"{name}.npz")
        model = load_kimodo(synthesise(references / settings["model"]))
        file = settings["constraints"]
        constraints = read_constraints(references / "runs" / file, model.layout.skeleton) if file else []
        segments = [Segment(text, golden[f"noise_{n}"]) for n, text in enumerate(golden["embeddings"])]
        guidance = Guidance(settings["text_weight"], settings["constraint_weight"])
        job = sample_sequence(
            Denoiser(model, backend), segments, constraints, guidance, settings["steps"], settings["heading"]
        )
        features = finish(job)
        return model.scaling.normalise(features), model.layout.decode(features), golden

    return repeat


@pytest.mark.parametrize("device", ["numpy", "auto"])
@pytest.mark.parametrize("name", ["text", "constrained"])
def test_the_public_function_matches_upstream(tiny_model, name, device):
    settings, golden = json.loads((PORTABLE / "index.json").read_text())[name], np.load(PORTABLE / f"{name}.npz")
    inputs = {"embedding": golden["embedding"], "noise": golden["noise"], "steps": settings["steps"]}
    constraints = settings["constraints"] and PORTABLE / settings["constraints"]

    clip = kinemime.generate(
        model=tiny_model, constraints=constraints, cleanup=False, precision="exact", device=device, **inputs
    )

    assert_same_motion(clip, golden)
    assert_within(with_fingers(clip).positions, golden["posed_joints_77"], 5e-5)


@pytest.mark.parametrize("name", TINY_RUNS)
def test_whole_runs_match(run, backend, name):
    features, clip, golden = run(name, backend)

    assert_same_motion(clip, golden)
    if "sample_1" not in golden:
        assert_within(features, golden["sample_0"], 3e-4)


@pytest.mark.parametrize("name", [*TINY_RUNS, "full_soma"])
def test_fast_runs_stay_within_two_millimetres(run, fast_backend, name):
    _, clip, golden = run(name, fast_backend)

    assert np.linalg.norm(clip.positions - golden["posed_joints"], axis=-1).max() < 2e-3


@pytest.mark.parametrize("name", [*TINY_RUNS, "full_soma"])
def test_fast_runs_on_a_gpu_stay_within_two_millimetres(run, real_gpu, name):
    _, clip, golden = run(name, strictly_on(real_gpu, fast=True))

    assert np.linalg.norm(clip.positions - golden["posed_joints"], axis=-1).max() < 2e-3


@pytest.mark.parametrize("backend", ["numpy", *KERNELS[:1], "a real GPU"], indirect=True)
def test_the_full_size_model_matches(run, references, synthesise, backend):
    features, clip, golden = run("full_soma", backend)

    assert_same_motion(clip, golden)
    assert_within(features, golden["sample_0"], 3e-4)
    assert_one_pass(load_kimodo(synthesise(references / "full_soma.json")), backend, references / "pass_full_soma.npz")


def assert_one_pass(model, backend, path):
    golden = np.load(path)
    x = np.where(golden["mask"], golden["observed"], golden["x"])
    inputs = x[None], golden["embedding"][None], golden["mask"][None], int(golden["timestep"]), float(golden["heading"])
    result = Denoiser(model, backend)(*inputs)[0]
    assert_within(result[:, :5], golden["root_output"], 2e-5)
    assert_within(result[:, 5:], golden["body_output"], 2e-5)


def test_one_pass_matches_layer_by_layer(references, synthesise, backend):
    model, golden = (
        load_kimodo(synthesise(references / "tiny_soma.json")),
        np.load(references / "pass_tiny_soma.npz"),
    )
    frames = np.hstack([np.where(golden["mask"], golden["observed"], golden["x"]), golden["mask"]])
    time, heading = (
        sinusoids(golden["timestep"][None], 64),
        np.array([np.cos(golden["heading"]), np.sin(golden["heading"])]),
    )

    conditions = backend.run_once(model.root.conditions, golden["embedding"], heading)
    h = backend.run_once(model.root.tokens, frames, conditions, backend.run_once(model.root.time, time))
    assert_within(h[0], golden["root_tokens"], 5e-5)
    for number, block in enumerate(model.root.blocks):
        h = backend.run_once(block, h)
        assert_within(h[0], golden[f"root_layer_{number}"], 5e-5)
    assert_one_pass(model, backend, references / "pass_tiny_soma.npz")


def test_the_schedule_matches(references):
    golden = np.load(references / "schedule.npz")

    assert np.abs(sampler.signal_shares(1000) / golden["alpha_bar"] - 1).max() <= 1e-5
    for steps, row in enumerate(golden["timesteps"], 1):
        assert_array_equal(sampler.timesteps(steps, 1000), row[:steps])


@pytest.mark.parametrize("steps", [1, 2, 20, 1000])
def test_crowded_steps_start_at_pure_noise_and_never_go_back(steps):
    times = sampler.timesteps(steps, 1000, power=2.0)

    assert len(times) == steps and times[-1] == 999 and times.min() >= 0
    assert (np.diff(times) >= 0).all()


def real_clip(shared, name, frames=slice(None)):
    arrays = np.load(shared / "clips" / f"{name}.npz")
    parts = (arrays[key][frames].astype(float) for key in ("local_rot_mats", "root_positions", "foot_contacts"))
    return Clip(built_in("g1" if name.startswith("g1") else "soma30"), *parts)


def test_features_match_both_ways(shared, references):
    golden = np.load(references / "features.npz")
    soma, robot = real_clip(shared, "soma_run_leap"), real_clip(shared, "g1_jog_arc", slice(90, 120))

    assert_within(Layout(soma.skeleton, 30).encode(soma), golden["soma_features"], 1e-3)
    assert_within(Layout(robot.skeleton, 30).encode(robot), golden["g1_features"], 1e-3)
    decoded = Layout(soma.skeleton, 30).decode(golden["soma_features"])
    assert_within(decoded.rotations, soma.rotations, 2e-5)
    assert_within(decoded.positions, soma.positions, 2e-5)
    assert_within(with_fingers(soma).positions[60:70], golden["soma77_posed_joints"], 1e-5)
    assert_within(with_fingers(soma).rotations[60:70], golden["soma77_local_rot_mats"], 1e-5)
    for name in ("soma_dance", "soma_walk_path", "soma_walk_then_sneak"):
        assert_within(
            smooth_path(real_clip(shared, name).root_positions[:, ::2]), golden[f"smooth_{name}"][:, ::2], 1e-3
        )


def test_real_constraints_files_fix_the_same_features(shared, references):
    golden = np.load(references / "conditions.npz")
    names = [key.removesuffix("_mask") for key in golden if key.endswith("_mask")]
    assert names
    for name in names:
        clip = real_clip(shared, name)
        constraints = read_constraints(shared / "clips" / f"{name}.constraints.json", clip.skeleton)
        observed, mask = observe(Layout(clip.skeleton, 30), constraints, clip.frames)
        assert_array_equal(mask, golden[f"{name}_mask"])
        assert_within(observed, golden[f"{name}_observed"], 5e-5)


def test_prompts_are_cleaned_as_upstream_cleans_them(references):
    for prompt, cleaned in json.loads((references / "sanitize.json").read_bytes()):
        assert sanitise(prompt) == cleaned
