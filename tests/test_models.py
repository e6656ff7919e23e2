"""The model manager, against a server that the tests start on loopback."""

import hashlib
import json
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import kinemime
import numpy as np
import pytest
from checkpoints import write_checkpoint
from kinemime import KinemimeError
from kinemime.cli import main
from kinemime.jobs import choose, embedding_cache, install
from kinemime.models import store as model_store
from kinemime.models.catalogue import DRAFT, MINILM, MODELS, SAM3D_BODY, RemoteFile
from kinemime.progress import finish
from kinemime.tools import synthetic, synthetic_body

TOKEN = "hf_not_a_real_token"


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files`: bytes, a status, or the address of a redirect. `server.drop_after` cuts one reply."""

    def do_GET(self):
        server, path = self.server, self.path.split("/", 5)[-1]
        server.requests.append((path, dict(self.headers)))
        content = server.files.get(path, 404)
        if not isinstance(content, bytes):
            self.send_response(302 if isinstance(content, str) else content)
            self.send_header("Location", content)
            self.end_headers()
            return
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        end, server.drop_after = (server.drop_after, None) if path.endswith(".gguf") else (None, server.drop_after)
        self.wfile.write(content[start:end])

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def start():
        server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
        server.files, server.requests, server.drop_after, server.resumes = {}, [], None, True
        server.handle_error = lambda *_: None  # A cancelled download closes its connection.
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def hub(serve, store, monkeypatch):
    server = serve()
    monkeypatch.setenv("HF_ENDPOINT", server.address)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return server


@pytest.fixture
def seed_model(hub, tiny_model):
    """soma-seed, whose size and hash come from its repository's manifest."""
    model, content = MODELS["soma-seed"], tiny_model.read_bytes()
    path = model.downloads[0].path
    entry = {"path": path, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    decoy = entry | {"path": f"old/{path}", "sha256": "0" * 64}
    hub.files |= {path: content, "MANIFEST.json": json.dumps({"files": [entry, decoy]}).encode()}
    return model, path, content


@pytest.fixture
def body_files(tmp_path):
    return synthetic_body.write_body_model(tmp_path / "sam")


def test_sam_3d_body_is_installed_whole_and_becomes_the_default(hub, body_files, monkeypatch, capfd):
    contents = {path.name: path.read_bytes() for path in sorted(body_files.iterdir())}
    pinned = tuple(RemoteFile(name, len(data), hashlib.sha256(data).hexdigest()) for name, data in contents.items())
    monkeypatch.setitem(MODELS, "sam3d-body", model := replace(SAM3D_BODY, downloads=pinned))

    hub.files = contents | {pinned[-1].path: 403}
    assert main(["models", "download", "sam3d-body"]) == 2
    shown = capfd.readouterr().err
    assert all(words in shown for words in ("SAM License", "military", "HF_TOKEN", "models use"))
    assert model_store.state(model) == "partly downloaded" and choose.photo_model(None) is DRAFT

    hub.files = contents
    assert main(["models", "download", "sam3d-body"]) == main(["models", "verify", "sam3d-body"]) == 0
    assert model_store.state(model) == "installed"
    assert choose.path_of(choose.photo_model(None)) == model_store.folder(model)

    last = model_store.folder(model) / pinned[-1].path
    last.write_bytes(contents[last.name][:-50_000] + b"\1" + contents[last.name][-49_999:])
    assert main(["models", "verify", "sam3d-body"]) == 2
    assert f"{last.name} is damaged" in capfd.readouterr().err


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


def test_download_verify_and_remove(seed_model, capfd):
    model, _, content = seed_model

    assert main(["models", "download", "soma-seed"]) == 0
    assert model_store.locate(model).read_bytes() == content
    assert "NVIDIA Open Model License" in capfd.readouterr().err
    assert main(["models", "verify", "soma-seed"]) == 0

    model_store.locate(model).write_bytes(content[:-5000] + b"\1" + content[-4999:])
    assert main(["models", "verify", "soma-seed"]) == 2
    assert "SHA-256 differs" in capfd.readouterr().err

    assert main(["models", "remove", "soma-seed"]) == main(["models", "list"]) == 0
    assert model_store.state(model) == "not installed"
    assert main(["models", "remove", "soma-seed"]) == main(["models", "remove", "starter"]) == 2


@pytest.mark.parametrize("resumes", [True, False])
def test_a_dropped_connection_is_resumed(hub, seed_model, resumes):
    model, _, content = seed_model
    hub.drop_after, hub.resumes = 1_000_000, resumes

    with pytest.raises(KinemimeError, match="connection was dropped"):
        finish(install.download(model))
    assert model_store.state(model) == "partly downloaded"

    assert finish(install.download(model)).read_bytes() == content
    assert int(hub.requests[-1][1]["Range"][6:-1]) > 500_000


def test_of_two_that_download_one_model_the_second_waits_and_fetches_nothing(hub, seed_model):
    model, path, content = seed_model
    first, second = install.download(model), install.download(model)

    next(first)
    assert "Waiting for another program" in next(second).label
    with pytest.raises(KinemimeError, match="Another program is installing"):
        model_store.remove(model)

    assert finish(first) == finish(second) and model_store.locate(model).read_bytes() == content
    assert [asked for asked, _ in hub.requests].count(path) == 1


def test_a_download_that_is_killed_frees_the_store_for_the_one_that_waits(seed_model):
    model, _, content = seed_model
    script = """from kinemime.jobs import install
next(job := install.download(install.MODELS["soma-seed"]))
input("begun\\n")"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline().strip() == b"begun"
        assert "Waiting" in next(waiting := install.download(model)).label
        other.kill()

    assert finish(waiting).read_bytes() == content


def test_two_programs_fill_one_store_and_its_caches_at_once(seed_model, store, tiny_pair, tmp_path):
    model, _, content = seed_model
    script = f"""import kinemime, sys
from kinemime.cli import main
input("ready\\n")
assert main(["models", "download", "soma-seed"]) == 0
options = {{"model": {str(tiny_pair[0])!r}, "encoder": {str(tiny_pair[1])!r}, "frames": 4, "steps": 1, "threads": 1}}
kinemime.save(kinemime.generate(list("abcdef"), **options), sys.argv[1])"""
    results, pipes = [tmp_path / f"{name}.npz" for name in "ab"], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    programs = [subprocess.Popen([sys.executable, "-c", script, result], **pipes) for result in results]

    for program in programs:
        program.stdout.readline()
    for program in programs:
        program.stdin.write(b"\n")
        program.stdin.flush()
    for program in programs:
        program.communicate(timeout=300)

    assert [program.returncode for program in programs] == [0, 0]
    assert np.array_equal(*(kinemime.load(result).positions for result in results))
    assert model_store.locate(model).read_bytes() == content and not list(store.rglob(".kinemime-*"))
    kept = [embedding_cache.look_up(entry.name) for entry in embedding_cache.folder().iterdir()]
    assert len(kept) == 6 and all(kept)


def test_cancelling_installs_nothing_and_keeps_what_came(seed_model):
    model, _, content = seed_model
    job = install.download(model)
    next(job)
    job.close()

    assert model_store.locate(model) is None and 0 < model_store.partial_bytes(model) < len(content)
    assert finish(install.download(model)).read_bytes() == content
    assert model_store.partial_bytes(model) == 0


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (404, "may have been emptied"),
        (401, "gated or private"),
        (403, "gated or private"),
        (503, "status 503"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "a web page in place of"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer"),
    ],
)
@pytest.mark.parametrize("target", ["model", "manifest"])
def test_each_wrong_reply_has_its_own_message(hub, seed_model, monkeypatch, reply, message, target):
    model, path, _ = seed_model
    hub.files[path if target == "model" else "MANIFEST.json"] = reply
    monkeypatch.setenv("HF_TOKEN", TOKEN)

    with pytest.raises(KinemimeError, match=message) as refusal:
        finish(install.download(model))

    assert model_store.state(model) == "not installed" and TOKEN not in str(refusal.value)


@pytest.mark.parametrize(
    ("change", "message"), [(lambda data: data[::-1], "SHA-256 differs"), (lambda data: data * 2, "larger than")]
)
def test_another_file_under_the_same_name_is_deleted(hub, seed_model, change, message):
    model, path, content = seed_model
    hub.files[path] = change(content)

    with pytest.raises(KinemimeError, match=message):
        finish(install.download(model))

    assert model_store.state(model) == "not installed"


def test_a_manifest_that_lists_nothing_is_no_success(hub, seed_model):
    hub.files["MANIFEST.json"] = b'{"files": []}'

    with pytest.raises(KinemimeError, match="does not list"):
        finish(install.download(seed_model[0]))


def test_the_token_goes_to_the_hub_alone(hub, serve, seed_model, store, monkeypatch):
    model, path, content = seed_model
    storage = serve()
    storage.files[path], hub.files[path] = content, f"{storage.address}/a/b/c/d/{path}"
    monkeypatch.setenv("HF_TOKEN", TOKEN)

    finish(install.download(model))

    assert hub.requests[-1][1]["Authorization"] == f"Bearer {TOKEN}"
    assert "Authorization" not in storage.requests[-1][1]
    assert not any(TOKEN.encode() in file.read_bytes() for file in store.rglob("*") if file.is_file())


def test_a_proxy_is_used(hub, serve, seed_model, monkeypatch):
    proxy = serve()
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", proxy.address)

    with pytest.raises(KinemimeError, match="has no MANIFEST"):
        finish(install.download(seed_model[0]))

    assert proxy.requests and not hub.requests


def test_free_space_is_checked_before_anything_is_fetched(hub):
    huge = replace(MODELS["soma-rp"], downloads=(RemoteFile("model.gguf", 10**16, "0" * 64),))

    with pytest.raises(KinemimeError, match=r"needs .* GB, and the disk"):
        finish(install.download(huge))

    assert not hub.requests


def test_nvidias_checkpoint_is_converted_as_it_is_installed(hub, tmp_path):
    folder = write_checkpoint(synthetic.motion_inventory(width=8, layers=1, heads=2), tmp_path / "checkpoint", "")
    hub.files |= {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}
    content, model = hub.files["model.safetensors"], MODELS["soma-rp-1.2"]
    weights = RemoteFile("model.safetensors", len(content), hashlib.sha256(content).hexdigest())

    path = finish(install.download(replace(model, downloads=(*model.downloads[:-1], weights))))

    assert sorted(file.name for file in path.parent.iterdir()) == ["installed.json", model.file]
    assert finish(install.verify(model)) == "structure and SHA-256"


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
