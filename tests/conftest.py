"""What all tests share: outside data, a private model store, back ends, small models, and a clean way out of bpy."""

import os
import random
import sys
from pathlib import Path

import pytest
from kinemime.engine.cpu import native
from kinemime.engine.cpu.native_backend import NativeBackend
from kinemime.engine.cpu.numpy_backend import NumpyBackend
from kinemime.engine.devices import Compute
from kinemime.tools import synthetic

PORTABLE = Path(__file__).parent / "data" / "portable"
KERNELS = [] if native.problem() else list(native.kernel_sets())
SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party references, rigs and clips beside the checkout."""
    if not (SHARED / "reference").is_dir():
        pytest.skip("needs the third-party data in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def private_store(tmp_path_factory):
    """Keep the tests away from the user's own models and caches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KINEMIME_HOME", str(tmp_path_factory.mktemp("store")))
        yield


@pytest.fixture(scope="session")
def gpu():
    """The device that `--device gpu` takes. Mesa's software driver will do."""
    from kinemime.engine.gpu import shared

    if isinstance(found := shared.finding(), Exception):
        pytest.skip(f"needs a Vulkan driver: {found}")
    return Compute("gpu").backend(fast=False).device


@pytest.fixture(scope="session")
def real_gpu(gpu):
    if gpu.adapter.software:
        pytest.skip("would take minutes on a software driver")
    return gpu


def strictly_on(device, fast=False):
    """A back end that fails the test where it would fall back to the CPU."""
    from kinemime.engine.gpu.backend import GpuBackend

    return GpuBackend(device, fast, NumpyBackend(), pytest.fail)


@pytest.fixture(params=["numpy", *KERNELS, "vulkan"])
def backend(request):
    """Every exact back end that this machine can run."""
    if fixture := {"vulkan": "gpu", "a real GPU": "real_gpu"}.get(request.param):
        return strictly_on(request.getfixturevalue(fixture))
    return NumpyBackend() if request.param == "numpy" else NativeBackend(2, kernels=request.param)


@pytest.fixture(params=[name for name in KERNELS if name != "portable"])
def fast_backend(request):
    return NativeBackend(2, fast=True, kernels=request.param)


@pytest.fixture(scope="session")
def synthesise(tmp_path_factory):
    """Write an inventory's weights, once. They are deleted at the end, since some are large."""
    written = {}

    def weights(inventory):
        if inventory not in written:
            path = tmp_path_factory.mktemp("weights") / f"{inventory.stem}.gguf"
            written[inventory] = synthetic.write(synthetic.read_inventory(inventory), path)
        return written[inventory]

    yield weights
    for path in written.values():
        path.unlink()


@pytest.fixture(scope="session")
def tiny_model(synthesise):
    """A small Kimodo for SOMA that takes embeddings of 4096 numbers."""
    return synthesise(PORTABLE / "model.json")


@pytest.fixture(scope="session")
def tiny_pair(tmp_path_factory):
    """A small Kimodo and a small Llama encoder that fit each other."""
    folder = tmp_path_factory.mktemp("pair")
    synthetic.write(synthetic.tokenizer_inventory(), folder / "tokenizer.gguf")
    model = synthetic.motion_inventory(width=32, layers=1, heads=2, text_width=128)
    encoder = synthetic.encoder_inventory(width=128, layers=2, vocabulary=520)
    return synthetic.write(model, folder / "model.gguf"), synthetic.write(encoder, folder / "encoder.gguf")


@pytest.fixture(scope="session")
def skier(tmp_path_factory):
    """A drawn picture of one person, skier.png."""
    from support.photo_scenes import draw_skier

    return draw_skier(tmp_path_factory.mktemp("photo") / "skier.png")


@pytest.fixture(scope="session")
def tiny_body_model(tmp_path_factory):
    """The folder of a small SAM 3D Body that gives a humanoid."""
    from support.body_models import tiny_humanoid

    return tiny_humanoid(tmp_path_factory.mktemp("sam"))


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty model store for this test alone."""
    monkeypatch.setenv("KINEMIME_HOME", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def addon():
    """Kinemime, registered in an empty file. Gives the scene's settings, set for short and quick takes."""
    import bpy
    import kinemime
    from kinemime.scene.properties import status

    bpy.ops.wm.read_homefile(use_empty=True)
    status.messages["models"].clear()  # Opening a file keeps these.
    random.seed(0)  # The panel draws a take's seed from it.
    kinemime.register()
    options = bpy.context.scene.kinemime
    options.seconds, options.steps = 1, 4
    yield options
    kinemime.unregister()


@pytest.fixture
def file_add_ons_off():
    """Switches off Blender's importers and exporters, and gives their names. Later tests get them back."""
    import bpy  # noqa: F401  # isort: skip  # It puts addon_utils on the path.
    import addon_utils

    names = ("io_anim_bvh", "io_scene_fbx", "io_scene_gltf2")
    for name in names:
        addon_utils.disable(name, default_set=True)
    yield names
    for name in names:
        addon_utils.enable(name, default_set=True)


@pytest.fixture
def one_thread(monkeypatch):
    """For tests that make many short takes, where threads that wait for a busy core cost more than they save."""
    from kinemime.scene.properties.settings import DEFAULT_PREFERENCES

    monkeypatch.setattr(DEFAULT_PREFERENCES, "threads", 1)
    monkeypatch.setattr(DEFAULT_PREFERENCES, "precision", "exact")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left to run one alone at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_zip.py", "test_batch.py"))


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main():
    """The bpy module can hang or crash while Python shuts down, so leave without that."""
    status = yield
    if "bpy" in sys.modules:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    return status
