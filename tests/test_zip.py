"""The zip, installed into a clean profile of a Blender that has none of our dependencies.

KINEMIME_BLENDERS lists more Pythons to try, each with only bpy installed, separated as PATH is.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from kinemime import version
from kinemime.tools import package

pytestmark = pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="for linux-x64")
OTHERS = [path for path in os.environ.get("KINEMIME_BLENDERS", "").split(os.pathsep) if path]
WITH_BLENDER = ("bpy", "numpy", "requests", "certifi", "charset-normalizer", "idna", "urllib3", "zstandard")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "kinemime.tools.package", "--platforms", "linux-x64", "--dist", dist]
    subprocess.run(command, check=True)
    yield dist / f"kinemime-{version()}-linux_x64.zip"
    shutil.rmtree(dist)


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """This bpy, with links to only the packages that Blender itself comes with."""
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
    script = Path(__file__).with_name("install_zip.py")
    run = subprocess.run(
        [python, "-P", script, *archives], cwd=folder, env=environment, capture_output=True, timeout=600
    )
    shutil.rmtree(profile)
    assert (folder / "facts.json").exists(), (run.stdout + run.stderr).decode()
    facts = json.loads((folder / "facts.json").read_text())
    print(facts)

    assert facts["enabled"] and not facts["had_scipy"] and not facts["loaded_on_enabling"]
    assert facts["takes"] == 2 and facts["travel"][1] < -1.5
    assert facts["statuses"] == [0, 0, 0] and (folder / "wave.glb").exists() and (folder / "body.blend").exists()
    assert facts["body"] == "wave (draft)" and facts["photo"] == facts["resolution"] == [400, 400] and facts["heif"]
    assert not facts["left"] and facts["travel_without_kinemime"] == facts["travel"]
    has_native = any("kinemime_native" in name for name in zipfile.ZipFile(archives[-1]).namelist())
    assert facts["backend"].startswith("ggml" if has_native else "numpy")
    return facts


def test_the_zip_holds_the_product_and_its_index_names_it(archive):
    names = zipfile.ZipFile(archive).namelist()
    (listed,) = json.loads(archive.with_name("index.json").read_text())["data"]

    assert {"LICENSE", "NOTICE.md", "models/bundled/starter.gguf", "models/bundled/minilm.gguf"} <= set(names)
    assert "models/bundled/draft.gguf" in names
    assert not [name for name in names if name.startswith(("tests/", "tools/", "wheels/numpy")) or "pycache" in name]
    for python in ("cp311", "cp313"):
        assert {Path(name).name.split("-")[0] for name in names if f"-{python}-" in name} == {
            "pi_heif",
            "pillow",
            "pyyaml",
            "scipy",
        }
    assert (listed["archive_url"], listed["platforms"]) == (f"./{archive.name}", ["linux-x64"])


@pytest.mark.parametrize("python", OTHERS)
def test_it_installs_works_and_goes_in_other_blenders(archive, tmp_path, python):
    install_and_use(python, tmp_path, archive)


def test_it_installs_works_and_goes_beside_an_extension_with_a_newer_scipy_and_another_pillow(
    archive, bare_python, tmp_path
):
    """Of two wheels with one name, Blender keeps the newer for all extensions."""
    source = tmp_path / "neighbour"
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, "--dest", source / "wheels", "scipy>=1.16,<1.18", "pillow"], check=True)
    wheels = [f"./wheels/{wheel.name}" for wheel in (source / "wheels").iterdir()]
    manifest = (package.ROOT / "blender_manifest.toml").read_text().replace('id = "kinemime"', 'id = "neighbour"')
    (source / "blender_manifest.toml").write_text(f"wheels = {json.dumps(wheels)}\n{manifest}")
    (source / "__init__.py").write_text("def register(): pass\ndef unregister(): pass\n")
    neighbour = shutil.make_archive(str(source), "zip", source)

    assert install_and_use(bare_python, tmp_path, neighbour, archive)["scipy"] > "1.16"
