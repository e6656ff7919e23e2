"""The zip, installed into a clean profile of a Blender that has none of our dependencies.

KINEMIME_BLENDERS lists more Pythons to try, each with only bpy installed, separated as PATH is. KINEMIME_ZIP is a zip
to try. Without it, one is made around the engine that ./run has built, which saves minutes of cross-building.
"""

import ast
import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from kinemime import version
from kinemime.engine.gpu import shared
from kinemime.tools import fake_camera, package, repack, window
from PIL import Image
from support import live_scenes

OTHERS = [Path(path).absolute() for path in os.environ.get("KINEMIME_BLENDERS", "").split(os.pathsep) if path]
WITH_BLENDER = ("bpy", "numpy", "requests", "certifi", "charset-normalizer", "idna", "urllib3", "zstandard")
FOR_WINDOWS = ("SYSTEMROOT", "TEMP", "USERPROFILE", "LOCALAPPDATA", "PROCESSOR_ARCHITECTURE")
KEPT = (*FOR_WINDOWS, "VK_DRIVER_FILES", "KINEMIME_GPU", "LD_LIBRARY_PATH")
IN_BLENDER = {"addon_utils", "blf", "bmesh", "bpy_extras", "gpu", "gpu_extras", "mathutils"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    engines = list((package.ROOT / ".venv" / "native").glob("*.whl"))
    if (sys.platform, platform.machine()) != ("linux", "x86_64") or not engines:
        pytest.skip("needs the engine that ./run builds on linux-x64")
    dist = tmp_path_factory.mktemp("dist")
    options = ["--platforms", "linux-x64", "--dist", dist, "--engine", *engines]
    subprocess.run([sys.executable, "-m", "kinemime.tools.package", *options], check=True)
    yield dist / f"kinemime-{version()}-linux_x64.zip"
    shutil.rmtree(dist)


@pytest.fixture(scope="module")
def archive(request):
    given = os.environ.get("KINEMIME_ZIP")
    return Path(given).absolute() if given else request.getfixturevalue("made")


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """This bpy, with links to only the packages that Blender itself comes with."""
    if sys.platform == "win32":
        pytest.skip("needs symbolic links")
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/*/site-packages"))
    for distribution in map(metadata.distribution, WITH_BLENDER):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(distribution.locate_file(top))
    return folder / "bin" / "python"


def install_and_use(python, folder, *archives):
    profile = folder / "Модели 模型"
    (profile / "extensions").mkdir(parents=True)
    environment = {"BLENDER_USER_RESOURCES": str(profile), "KINEMIME_HOME": str(profile / "store"), "HOME": str(folder)}
    environment["PYTHONUTF8"] = "1"  # As in Blender itself. Its installer prints paths.
    environment |= {name: os.environ[name] for name in KEPT if name in os.environ}
    script = Path(__file__).parents[1] / "support" / "install_zip.py"
    # The output goes to pytest's file. A pipe would be held open by Wine's desktop process.
    subprocess.run([python, "-P", script, *archives], cwd=folder, env=environment, timeout=600)
    shutil.rmtree(profile)
    facts = json.loads((folder / "facts.json").read_text())
    print(facts)

    assert facts["enabled"] and not facts["had_scipy"] and not facts["loaded_on_enabling"]
    assert facts["takes"] == 2 and facts["travel"][1] < -1.5
    assert facts["statuses"] == [0, 0, 0, 0] and (folder / "wave.glb").exists() and (folder / "body.blend").exists()
    assert facts["body"] == "wave (draft)" and facts["photo"] == [400, 400] and facts["heic"] == [320, 240, 3]
    # Windows cannot delete a DLL while it is loaded, and Blender 4.2.0 removes no wheel on uninstalling.
    wheels_stay = sys.platform == "win32" or facts["blender"] == "4.2.0"
    assert all(wheels_stay and "kinemime_native" in name for name in facts["left"]), facts["left"]
    assert facts["travel_without_kinemime"] == facts["travel"]
    assert facts["backend"].startswith("native")
    assert facts["gpu_backend"].startswith("native" if isinstance(shared.finding(), Exception) else "vulkan")
    assert facts["batch"] == 0 and len(list((folder / "baked").glob("*.bvh"))) == 5
    return facts


def test_the_zip_holds_the_whole_product(archive):
    names = zipfile.ZipFile(archive).namelist()
    packages = [path.parent for path in package.ROOT.glob("*/__init__.py") if path.parent.name != "tools"]
    paths = [*package.ROOT.glob("*.py"), *(path for folder in packages for path in folder.rglob("[!.]*.*"))]

    assert {path.relative_to(package.ROOT).as_posix() for path in paths if path.suffix != ".pyc"} <= set(names)
    assert {f"models/bundled/{name}.gguf" for name in ("starter", "minilm", "draft", "hands", "face", "world")} <= set(
        names
    )
    assert {"LICENSE", "NOTICE.md", "engine/gpu/shaders.npz", "examples/jobs.toml", "docs/README.md"} <= set(names)
    assert not [name for name in names if name.startswith(("tests/", "tools/", "wheels/numpy")) or "pycache" in name]
    for python in ("cp311", "cp313"):
        assert {Path(name).name.split("-")[0] for name in names if f"-{python}-{python}-" in name} == {
            "pi_heif",
            "pillow",
            "pyyaml",
            "scipy",
        }


def test_the_zip_carries_all_that_it_imports(archive):
    """Blender resolves no dependencies, and most imports wait inside functions, where one use need not reach them."""
    imported, carried = set(), {"distributed"}  # Only clusters need that, and they install with pip.
    with zipfile.ZipFile(archive) as files:
        for name in files.namelist():
            if name.endswith(".whl"):
                carried |= {Path(inner).parts[0] for inner in zipfile.ZipFile(io.BytesIO(files.read(name))).namelist()}
            is_module = name.endswith(".py") and not name.startswith("examples/")  # Those import Kinemime itself.
            for node in ast.walk(ast.parse(files.read(name))) if is_module else ():
                if isinstance(node, ast.Import):
                    imported |= {alias.name.partition(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    imported.add(node.module.partition(".")[0])

    assert "scipy" in imported
    assert not imported - carried - sys.stdlib_module_names - IN_BLENDER - set(WITH_BLENDER)


def test_the_index_names_the_zip(made):
    (listed,) = json.loads(made.with_name("index.json").read_text())["data"]

    assert (listed["archive_url"], listed["platforms"]) == (f"./{made.name}", ["linux-x64"])


def test_a_zip_that_the_extensions_site_would_refuse_is_not_kept(tmp_path):
    with (large := tmp_path / "large.zip").open("wb") as file:
        file.truncate(200_000_001)

    with pytest.raises(SystemExit, match="takes 200"):
        package.refuse_if_too_large(large)
    assert not large.exists()


def test_a_wheel_has_its_libraries_where_python_looks_for_them(tmp_path):
    """pi_heif's for Windows lie in a folder that Blender 4.2 and 4.3 do not move into place."""
    with zipfile.ZipFile(tmp_path / "published.whl", "w") as wheel:
        for name in ("a/__init__.py", "a/tests/test_a.py", "a-1.data/platlib/a.dll", "a-1.dist-info/RECORD"):
            wheel.writestr(name, name)

    repack.repack(tmp_path / "published.whl", tmp_path / "fitted.whl")

    with zipfile.ZipFile(tmp_path / "fitted.whl") as wheel:
        recorded = [line.split(",")[0] for line in wheel.read("a-1+1.dist-info/RECORD").decode().splitlines()]
        assert wheel.namelist() == recorded == ["a/__init__.py", "a.dll", "a-1+1.dist-info/RECORD"]
        assert wheel.read("a.dll") == b"a-1.data/platlib/a.dll"


def test_it_works_on_the_command_line_and_in_the_window_of_a_real_blender(archive, tmp_path):
    if not (shutil.which("blender") and shutil.which("xvfb-run")):
        pytest.skip("needs blender and xvfb-run")
    found = re.search(r"Blender (\d+)\.(\d+)", said := window.blender(tmp_path, "--version").stdout)
    if not found or tuple(map(int, found.groups())) < (4, 2):
        pytest.skip(f"needs Blender 4.2 or newer, and blender says: {said[:200]}")
    assert (done := window.install(archive, tmp_path)).returncode == 0, done.stdout

    command = ("--background", "--command", "kinemime", "generate", "a person stands still", "--frames", 6)
    assert (done := window.blender(tmp_path, *command, "-o", "person.gif")).returncode == 0, done.stdout
    assert (done := window.blender(tmp_path, *command, "--model", "nothing")).returncode == 2, done.stdout
    Image.open(tmp_path / "person.gif").convert("RGB").save(tmp_path / "person.png")

    video = live_scenes.waving(tmp_path / ("camera.mjpeg" if shutil.which("chromium") else "unused.mjpeg"))
    with fake_camera.chromium_when_asked(tmp_path / "live-address", video):
        done = window.drive(Path(__file__).parents[1] / "support" / "window_journey.py", tmp_path)
    shutil.rmtree(tmp_path / "profile")
    assert done.returncode == 0 and "The journey is over" in done.stdout and "Traceback" not in done.stdout, done.stdout


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """An earlier Kinemime, with Pillow's wheels as they are published. Blender 4.2.0 unpacks the wrong one."""
    source = tmp_path_factory.mktemp("earlier") / "kinemime"
    system = {"linux": "linux-x64", "win32": "windows-x64", "darwin": "macos-arm64"}[sys.platform]
    package.fetch_wheels(system, source / "wheels", re.search(r"pillow==\S+", package.PINS.read_text())[0])
    return empty_extension(source)


def empty_extension(source):
    """Zip a folder that holds only wheels, as an extension of the folder's name."""
    wheels = [f"./wheels/{wheel.name}" for wheel in (source / "wheels").iterdir()]
    manifest = package.MANIFEST.read_text().replace('id = "kinemime"', f'id = "{source.name}"')
    (source / "blender_manifest.toml").write_text(f"wheels = {json.dumps(wheels)}\n{manifest}")
    (source / "__init__.py").write_text("def register(): pass\ndef unregister(): pass\n")
    return shutil.make_archive(str(source), "zip", source)


@pytest.mark.parametrize("python", OTHERS, ids=str)
def test_it_installs_over_an_earlier_one_works_and_goes_in_other_blenders(archive, earlier, tmp_path, python):
    install_and_use(python, tmp_path, earlier, archive)


def test_it_installs_works_and_goes_beside_an_extension_with_a_newer_scipy_and_another_pillow(
    archive, bare_python, tmp_path
):
    """Of two wheels with one name, Blender keeps the newer for all extensions."""
    source = tmp_path / "neighbour"
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, "--dest", source / "wheels", "scipy>=1.16,<1.18", "pillow"], check=True)

    assert install_and_use(bare_python, tmp_path, empty_extension(source), archive)["scipy"] > "1.16"
