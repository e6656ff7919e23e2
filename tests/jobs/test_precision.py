"""`auto` is `fast` only where a self-check on those very weights allows it."""

import json

import kinemime
import numpy as np
import pytest
from conftest import KERNELS, PORTABLE
from kinemime.engine import self_check
from kinemime.engine.cpu.native_backend import NativeBackend
from kinemime.engine.families import load_motion_model
from kinemime.models.store import BUNDLED
from kinemime.progress import finish
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.skipif(len(KERNELS) < 2, reason="needs a processor with fixed-point kernels")
EMBEDDING = np.load(PORTABLE / "text.npz")["embedding"]


def run(model, precision="auto"):
    """Returns the clip, and whether a self-check ran."""
    labels = set()
    options = {"embedding": EMBEDDING, "frames": 8, "steps": 3, "precision": precision}
    clip = kinemime.generate(model=model, on_progress=lambda progress: labels.add(progress.label), **options)
    return clip, any("Checking precision" in label for label in labels)


@pytest.mark.parametrize(("inventory", "chosen"), [("model.json", "fast"), ("touchy.json", "exact")])
def test_auto_follows_the_self_check_and_runs_it_once(store, synthesise, inventory, chosen):
    model = synthesise(PORTABLE / inventory)

    (first, checked), (second, checked_again) = run(model), run(model)

    assert checked and not checked_again
    assert first.origin.settings["precision"] == second.origin.settings["precision"] == chosen
    assert_array_equal(first.positions, run(model, chosen)[0].positions)


def test_a_verdict_is_for_the_weights_and_not_for_the_files_name(store, synthesise, tmp_path):
    path = tmp_path / "model.gguf"
    for inventory, chosen in (("model.json", "fast"), ("touchy.json", "exact")):
        path.unlink(missing_ok=True)
        path.write_bytes(synthesise(PORTABLE / inventory).read_bytes())
        assert run(path)[0].origin.settings["precision"] == chosen


def test_a_damaged_verdict_is_measured_again(store, tiny_model):
    run(tiny_model)
    (verdict,) = store.rglob("*.json")
    verdict.write_text('{"format": 1, "drift')

    assert run(tiny_model)[1]
    assert json.loads(verdict.read_text())["drift_mm"] < self_check.LIMIT_MM


def test_a_store_that_cannot_be_written_does_not_stop_generating(store, tiny_model):
    store.write_text("a file, where the folder should be")

    assert run(tiny_model)[0].origin.settings["precision"] == "fast"
    assert not run(tiny_model)[1]  # Nor is each job of a batch checked anew.


def test_the_starter_comes_with_its_true_verdict(store, fast_backend):
    model, exact = load_motion_model(BUNDLED / "starter.gguf"), NativeBackend(2)
    (shipped,) = (BUNDLED / "self-checks").iterdir()
    assert shipped.name.startswith(model.fingerprint[:32]), "run: python -m kinemime.tools.bundle"

    measured = finish(self_check.measure_drift(model, exact, fast_backend))

    assert max(measured, json.loads(shipped.read_text())["drift_mm"]) < self_check.LIMIT_MM
