"""Build the extension into dist/: ./run zip [--platforms linux-x64 ...]

Each platform gets one zip, with the native engine cross-built for it. index.json makes the folder a repository that
Blender can install from.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from .. import version
from ..files import written_whole
from ..models import store
from ..models.catalogue import DRAFT, MINILM
from . import repack
from .bundle import renew_minilm
from .cross_build import ROOT, WHEELS, native_wheel

PINS = WHEELS / "requirements.txt"
MANIFEST = ROOT / "blender_manifest.toml"
EXTRAS = ("LICENSE", "NOTICE.md", "README.md", "docs", "examples")  # Beside what pyproject.toml lists for pip.
PYTHONS = ("3.11", "3.13")  # Blender 4.2 to 5.0, and from 5.1.
LARGEST_ZIP = 200_000_000  # Bytes: what Blender's extensions site takes.
PLATFORMS = {  # The wheel tags that fit each.
    "linux-x64": ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux2014_x86_64"),
    "windows-x64": ("win_amd64",),
    "macos-arm64": ("macosx_12_0_arm64",),
}


def fetch_wheels(platform: str, folder: Path, *requirements: object) -> None:
    """Blender resolves no dependencies and has numpy and requests itself, so the list is all that is fetched."""
    tags = [f"--platform={tag}" for tag in PLATFORMS[platform]]
    for python in PYTHONS:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", *tags]
        subprocess.run([*map(str, (*pip, "--python-version", python, "--dest", folder, *requirements))], check=True)


def wheels_for(platform: str) -> list[Path]:
    """The folder is named after the list, so that a changed list leaves no old wheel in the zip."""
    folder = WHEELS / f"{platform}-{hashlib.sha256(PINS.read_bytes()).hexdigest()[:8]}"
    fetch_wheels(platform, folder, "--require-hashes", "--requirement", PINS)
    return sorted(folder.glob("*.whl"))


def fitted_wheels(platform: str) -> list[Path]:
    """The wheels as the zip carries them. Repacking is slow, so they are kept until the list or repack.py changes."""
    recipe = PINS.read_bytes() + Path(repack.__file__).read_bytes()
    folder = WHEELS / f"fitted-{platform}-{hashlib.sha256(recipe).hexdigest()[:8]}"

    def fitted(wheel: Path) -> Path:
        if not (target := folder / repack.fitted_name(wheel.name, PYTHONS)).exists():
            with written_whole(target) as temp_path:
                repack.repack(wheel, temp_path)
        return target

    for earlier in set(WHEELS.glob(f"fitted-{platform}-*")) - {folder}:
        shutil.rmtree(earlier)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
        return list(threads.map(fitted, wheels_for(platform)))


def refuse_if_too_large(archive: Path) -> None:
    if (size := archive.stat().st_size) > LARGEST_ZIP:
        archive.unlink()  # Or index.json could come to name it.
        sys.exit(
            f"{archive.name} would be {size / 1e6:.1f} MB, and Blender's extensions site takes {LARGEST_ZIP / 1e6:.0f}."
            " Make the bundled models or the wheels smaller."
        )


def pin() -> None:
    """Write the hashes of all platforms' wheels, for the versions that the list names."""
    wanted = [line.split()[0] for line in PINS.read_text("utf-8").splitlines() if "==" in line]
    hashes = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for platform in PLATFORMS:
            fetch_wheels(platform, Path(folder), *wanted)
        for wheel in sorted(Path(folder).iterdir()):
            hashes["==".join(wheel.name.lower().split("-")[:2])].append(hashlib.sha256(wheel.read_bytes()).hexdigest())
    lines = [" \\\n    --hash=sha256:".join([name, *digests]) for name, digests in sorted(hashes.items())]
    PINS.write_text("# What the zips carry. After changing a version: ./run zip --pin\n" + "\n".join(lines) + "\n")


def blender_extension(*arguments: object) -> None:
    """`blender --command extension`, which is a plain script inside the bpy module."""
    module = find_spec("bpy")
    assert module and module.origin
    tool = next(Path(module.origin).parent.glob("*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))
    subprocess.run([*map(str, (sys.executable, tool, *arguments))], check=True, stdout=sys.stderr)


def copy_sources(target: Path) -> None:
    """All that the zip holds but its wheels and its manifest."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    parts = {*settings["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"], *EXTRAS}
    for part in parts - {MANIFEST.name}:
        if (ROOT / part).is_dir():
            shutil.copytree(ROOT / part, target / part, dirs_exist_ok=True)
        else:
            shutil.copy(ROOT / part, target / part)


def build(platform: str, dist: Path, engine: Path | None) -> Path:
    for name in (MINILM.file, DRAFT.file, store.HANDS.name, store.FACE.name, "human.gguf"):
        if not (store.BUNDLED / name).exists():
            sys.exit(f"{name} is missing from models/bundled. Run: python -m kinemime.tools.bundle")
    renew_minilm(store.BUNDLED / MINILM.file)
    archive = dist / f"kinemime-{version()}-{platform.replace('-', '_')}.zip"
    dist.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        stage, wheels = Path(folder), [engine or native_wheel(platform), *fitted_wheels(platform)]
        copy_sources(stage)
        (stage / "wheels").mkdir()
        for wheel in wheels:
            shutil.copy(wheel, stage / "wheels")
        names = [f"./wheels/{wheel.name}" for wheel in wheels]
        added = f"platforms = {json.dumps([platform])}\nwheels = {json.dumps(names, indent=4)}\n"
        (stage / MANIFEST.name).write_text(added + MANIFEST.read_text("utf-8"), "utf-8")
        blender_extension("build", "--source-dir", stage, "--output-filepath", archive)
    refuse_if_too_large(archive)
    blender_extension("validate", archive)
    return archive


def main() -> None:
    parser = argparse.ArgumentParser("./run zip", description=__doc__)
    parser.add_argument("--platforms", nargs="+", choices=PLATFORMS, default=list(PLATFORMS))
    parser.add_argument("--dist", type=Path, default=ROOT / "dist", metavar="FOLDER")
    parser.add_argument("--engine", type=Path, metavar="WHEEL", help="pack this native wheel, for one platform")
    parser.add_argument("--pin", action="store_true", help="only write the hashes of wheels/requirements.txt again")
    options = parser.parse_args()
    if options.pin:
        return pin()
    if options.engine and (len(options.platforms) > 1 or not options.engine.is_file()):
        parser.error("--engine needs a wheel that exists, and its one platform in --platforms")
    for platform in options.platforms:
        print(build(platform, options.dist, options.engine))
    blender_extension("server-generate", "--repo-dir", options.dist)


if __name__ == "__main__":
    main()
