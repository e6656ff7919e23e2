"""Downloads, from a server that the tests start on loopback."""

import hashlib
import json
import re
import subprocess
import sys
import threading
import time
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import kinemime
import numpy as np
import pytest
from kinemime import KinemimeError
from kinemime.cli import main
from kinemime.jobs.generate import embedding_cache
from kinemime.jobs.models import choose, install
from kinemime.models import retries
from kinemime.models import store as model_store
from kinemime.models.catalogue import DRAFT, MODELS, SAM3D_BODY, RemoteFile
from kinemime.progress import finish
from kinemime.tools import synthetic, synthetic_body
from support.checkpoints import write_checkpoint

TOKEN = "hf_not_a_real_token"
GATED = 401, {"X-Error-Code": "GatedRepo"}
REAL_WAITS = retries.WAITS


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files`: bytes, a status, a status with headers, or the address of a redirect.

    A list holds replies in turn, and its last stays. `server.drops` cuts replies after so many bytes.
    """

    def do_GET(self):
        server, path = self.server, self.path.split("/", 5)[-1]
        server.requests.append((path, dict(self.headers)))
        server.revisions.add(self.path.split("/")[4])
        content = server.files.get(path, 404)
        if isinstance(content, list):
            content = content.pop(0) if len(content) > 1 else content[0]
        if isinstance(content, str):
            content = 302, {"Location": content}
        if not isinstance(content, bytes):
            return self.answer(*(content if isinstance(content, tuple) else (content, {})))
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
        part = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"} if start else {}
        self.answer(206 if start else 200, {"Content-Length": len(content) - start} | part)
        self.wfile.write(content[start:][: server.drops.pop(0) if server.drops and path.endswith(".gguf") else None])

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def start():
        server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
        server.files, server.requests, server.revisions, server.drops, server.resumes = {}, [], set(), [], True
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
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(retries, "WAITS", [0] * len(retries.WAITS))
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

    hub.files = contents | {pinned[-1].path: GATED}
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


def starts(server, path):
    return [int(headers.get("Range", "bytes=0-")[6:-1]) for asked, headers in server.requests if asked == path]


def waits(job):
    """The first pause that a download announces, in seconds."""
    label = next(progress.label for progress in job if progress.label.startswith("Trying again"))
    job.close()
    return int(re.search(r"in (\d+) s", label)[1])


def test_any_number_of_drops_is_survived_while_bytes_come(hub, seed_model):
    model, path, content = seed_model
    hub.drops = [30_000] * 20

    assert finish(install.download(model)).read_bytes() == content
    assert starts(hub, path) == list(range(0, 600_001, 30_000))
    assert hub.revisions == {"4d88f95fb21a1ff00001b495a330fbaab05cf7bb"}


def test_a_server_that_cannot_resume_is_read_from_the_start(hub, seed_model):
    model, _, content = seed_model
    hub.drops, hub.resumes = [1_000_000, 300_000], False

    assert finish(install.download(model)).read_bytes() == content


def test_a_server_that_stays_down_ends_the_download_and_the_next_resumes_it(hub, seed_model):
    model, path, content = seed_model
    hub.drops, hub.files[path] = [1_000_000], [content, 503]

    with pytest.raises(KinemimeError, match=r"status 503.*goes on where it stopped"):
        finish(install.download(model))
    assert model_store.state(model) == "partly downloaded"

    hub.files[path] = content
    assert finish(install.download(model)).read_bytes() == content
    assert starts(hub, path)[1:] == [1_000_000] * (len(retries.WAITS) + 1)


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504])
def test_a_busy_server_is_asked_again(hub, seed_model, status):
    model, _, content = seed_model
    hub.files = {path: [status, status, reply] for path, reply in hub.files.items()}

    assert finish(install.download(model)).read_bytes() == content


def test_the_waits_grow(hub, seed_model, monkeypatch):
    monkeypatch.setattr(retries, "WAITS", REAL_WAITS)
    paused = []
    monkeypatch.setattr(retries, "_pause", lambda _, seconds: paused.append(seconds) or ())
    model, path, content = seed_model
    hub.files[path] = [503, 503, 503, 503, content]

    finish(install.download(model))

    assert paused == [1, 2, 4, 8]


def test_the_servers_own_wait_is_kept_and_can_be_cancelled(hub, seed_model):
    model, path, _ = seed_model

    def told(headers):
        hub.files[path] = 429, headers
        return waits(install.download(model))

    assert told({"Retry-After": "120"}) == 120
    assert told({"ratelimit": '"resolvers";r=0;t=55'}) == 55
    assert 200 < told({"Retry-After": formatdate(time.time() + 300, usegmt=True)}) <= 300
    with pytest.raises(KinemimeError, match="a pause of 120 minutes"):
        told({"Retry-After": "7200"})
    assert len(starts(hub, path)) == 4


def test_a_stale_token_does_not_stop_a_public_download(hub, seed_model, monkeypatch):
    model, _, content = seed_model
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.files["MANIFEST.json"] = [401, hub.files["MANIFEST.json"]]

    assert finish(install.download(model)).read_bytes() == content
    assert ["Authorization" in headers for _, headers in hub.requests] == [True, False, False]


def test_a_refusal_by_the_storage_gets_a_new_address_and_blames_no_token(hub, serve, seed_model, monkeypatch):
    model, path, content = seed_model
    storage = serve()
    storage.files[path], hub.files[path] = 403, f"{storage.address}/a/b/c/d/{path}?signature=secret"
    storage.files[f"{path}?signature=secret"] = [403, 403, 403, 403, content]
    monkeypatch.setenv("HF_TOKEN", TOKEN)

    with pytest.raises(KinemimeError, match="which stores the files") as refusal:
        finish(install.download(model))

    assert not re.search("gated|secret|HF_TOKEN", str(refusal.value))
    assert finish(install.download(model)).read_bytes() == content
    assert len(starts(hub, path)) == 5


def test_a_part_of_another_revision_is_fetched_afresh(seed_model):
    model, _, content = seed_model
    model_store.downloads_folder(model).mkdir(parents=True)
    (model_store.downloads_folder(model) / model.file).write_bytes(b"older" * 1000)

    assert finish(install.download(model)).read_bytes() == content


def test_blenders_offline_switch_holds_for_its_command_line(hub, seed_model, capfd):
    import bpy

    system = bpy.context.preferences.system
    bpy.app.binary_path = sys.executable  # Blender itself has a program, and the module has none.
    try:
        assert main(["models", "download", "soma-seed"]) == 2
        assert "Allow Online Access" in capfd.readouterr().err and not hub.requests

        system.use_online_access = True
        next(job := install.download(seed_model[0]))
        system.use_online_access = False
        with pytest.raises(KinemimeError, match="Blender is offline"):
            finish(job)
    finally:
        bpy.app.binary_path, system.use_online_access = "", False

    assert main(["models", "download", "soma-seed"]) == 0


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
    script = """from kinemime.jobs.models import install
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
        (401, "deleted or renamed, or is private. The token in HF_TOKEN was not accepted"),
        ((404, {"X-Error-Code": "RepoNotFound"}), "deleted or renamed"),
        ((404, {"X-Error-Code": "RevisionNotFound"}), "lacks revision 4d88f95"),
        (GATED, "is gated.*may have expired"),
        ((403, GATED[1]), "is gated.*may not read it"),
        (403, "may be disabled, or a proxy may block it"),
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
