"""The store: which models are installed, offered and chosen."""

import re
from dataclasses import replace

import kinemime
import pytest
from kinemime import KinemimeError
from kinemime.cli import main
from kinemime.engine.devices import Compute
from kinemime.jobs.capture import loaded_networks
from kinemime.jobs.models import choose, doctor, install
from kinemime.models import catalogue
from kinemime.models import store as model_store
from kinemime.models.catalogue import DRAFT, MINILM, MODELS, SAM3D_BODY
from kinemime.progress import finish
from kinemime.tools import synthetic, synthetic_body
from support.checkpoints import write_checkpoint


@pytest.fixture
def body_files(tmp_path):
    return synthetic_body.write_body_model(tmp_path / "sam")


def test_a_folder_of_sam_3d_body_is_used_where_it_lies(store, body_files):
    assert choose.photo_model(str(body_files)) == choose.photo_model(body_files / SAM3D_BODY.file) == body_files
    assert main(["models", "use", str(body_files.parent)]) == 0
    assert choose.path_of(choose.photo_model("sam3d-body")) == body_files

    (body_files / SAM3D_BODY.companions[0]).unlink()
    assert choose.photo_model(None) is DRAFT
    with pytest.raises(KinemimeError, match=SAM3D_BODY.companions[0]):
        finish(install.use_existing(body_files))
    with pytest.raises(KinemimeError, match="starter is a motion model"):
        choose.photo_model("starter")


def test_the_research_model_is_converted_by_hand_and_never_chosen_unasked(store, tmp_path, tiny_pair, capfd):
    inventory = synthetic.motion_inventory("smplx22", width=8, layers=1, heads=2, text_width=128)
    assert main(["models", "download", "smplx-rp"]) == 2

    assert main(["models", "convert", str(write_checkpoint(inventory, tmp_path / "mine"))]) == 0

    model_store.write_record(MODELS["llama-q8_0"], model_store.Record(elsewhere=str(tiny_pair[1])))
    assert model_store.best_motion_model().name == "starter"
    with pytest.warns(UserWarning, match="research only"):
        assert (
            kinemime.generate("walk", model="smplx-rp", frames=4, steps=1, precision="exact").skeleton.name == "smplx"
        )


def test_a_hugging_face_cache_is_used_where_it_lies_and_never_deleted(store, tmp_path, tiny_pair):
    model, encoder = MODELS["soma-rp"], MODELS["llama-q4_k_m"]
    files = {f"models/{model.file}": tiny_pair[0], encoder.file: tiny_pair[1]}
    snapshot = tmp_path / "cache" / "hub" / "models--LocalAI-io--any" / "snapshots" / "0123"
    (snapshot / "models").mkdir(parents=True)
    for name, blob in (files | {"tokenizer.gguf": tiny_pair[1].with_name("tokenizer.gguf")}).items():
        (snapshot / name).symlink_to(blob)

    assert main(["models", "use", str(tmp_path / "cache")]) == 0

    origin = kinemime.generate("walk", frames=4, steps=1, precision="exact").origin
    assert (origin.model, origin.settings["encoder"]) == ("soma-rp", "llama-q4_k_m")
    assert main(["models", "remove", "soma-rp"]) == 0
    assert (snapshot / "models" / model.file).exists() and model_store.best_motion_model().name == "starter"
    assert main(["models", "use", str(store)]) == 2


def test_minilm_really_downloads(store):
    elsewhere = replace(MINILM, file="fetched.gguf")  # Or the bundled copy would count as installed.

    path = finish(install.download(elsewhere))

    assert (kinemime.encode("a person walks", encoder=path) == kinemime.encode("a person walks")).all()


def test_a_damaged_or_misnamed_file_is_passed_over_and_the_rest_is_used(store, tmp_path, tiny_model, capfd):
    (tmp_path / MODELS["soma-rp"].file).symlink_to(tiny_model)
    (tmp_path / MODELS["g1-rp"].file).symlink_to(tiny_model)
    (tmp_path / MODELS["soma-seed"].file).write_bytes(tiny_model.read_bytes()[:-1000])

    assert main(["models", "use", str(tmp_path)]) == 0

    assert [name for name in ("soma-rp", "g1-rp", "soma-seed") if model_store.locate(MODELS[name])] == ["soma-rp"]
    errors = capfd.readouterr().err
    assert "is not Kimodo G1-RP-v1" in errors and "cut short" in errors


@pytest.mark.parametrize("home", ["~nobody-here/store", "x" * 300, "/dev/null/store"])
def test_a_store_that_cannot_be_reached_leaves_the_starter_working(home, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KINEMIME_HOME", home)

    assert main(["models", "list"]) == 0
    assert kinemime.generate("a person waves", frames=4, steps=1).origin.model == "starter"


@pytest.mark.parametrize("second", ["mhr-public", "elsewhere/mhr"])
@pytest.mark.parametrize("both", [True, False])
def test_sam_3d_body_is_used_in_its_two_published_folders(store, body_files, tmp_path, second, both):
    first, second = tmp_path / "models" / "sam-3d-body-dinov3", tmp_path / "models" / second
    second.mkdir(parents=True)
    mesh = SAM3D_BODY.companions[-1]
    (body_files.rename(first) / mesh).rename(second / mesh)

    assert main(["models", "use", *map(str, [second, first] if both else [first.parent])]) == 0

    assert choose.path_of(choose.photo_model(None)) == choose.photo_model(first.parent) == first
    assert finish(loaded_networks.estimator(first, Compute(precision="exact", threads=1)))
    (second / mesh).unlink()
    assert choose.photo_model(None) is DRAFT


def put(*names):
    """As the first release left a download, which recorded no revision."""
    for model in map(MODELS.get, names):
        model_store.folder(model).mkdir(parents=True)
        (model_store.folder(model) / model.file).touch()
        (model_store.folder(model) / "installed.json").write_text('{"format": 1, "sha256": {}, "elsewhere": null}')


def test_the_newest_installed_kimodo_is_the_default(store):
    put("llama-q4_k_m")
    for name in ("g1-seed", "g1-rp", "soma-seed", "soma-rp", "soma-rp-1.2"):
        put(name)
        assert model_store.best_motion_model().name == name and model_store.state(MODELS[name]) == "installed"


def test_every_download_is_pinned():
    for model in MODELS.values():
        large = [file for file in model.downloads if file.size]
        assert re.fullmatch("[0-9a-f]{40}", model.revision) or all(file.sha256 for file in large), model.name


@pytest.mark.parametrize(
    ("gibibytes", "disk", "offered"),
    [(4, 99, "q4_k_m"), (7.6, 99, "q4_k_m"), (8, 99, "q4_k_m"), (16, 99, "q8_0"), (16, 8, "q6_k"), (16, 5.8, "q4_k")],
)
def test_the_encoder_on_offer_fits_the_machine(store, monkeypatch, gibibytes, disk, offered):
    monkeypatch.setattr(model_store, "memory_bytes", lambda: gibibytes * 2**30)
    monkeypatch.setattr(model_store, "free_bytes", lambda: disk * 1e9)

    assert model_store.fitting_encoder().name == choose.best_encoder("llama").name == f"llama-{offered}"


def test_doctor_names_the_blender_that_it_runs_in(store):
    import bpy

    assert finish(doctor.examine({"device": "cpu", "threads": 1}))["versions"]["blender"] == bpy.app.version_string


def test_each_model_has_its_own_number_in_its_menu():
    for models in (catalogue.MOTION_MODELS, catalogue.LLAMA_ENCODERS):
        assert len({model.number for model in models} - {0}) == len(models)
