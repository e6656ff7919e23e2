"""Build the extension into dist/: ./run zip [--platforms linux-x64 ...]

Each platform gets one zip, with the native engine cross-built for it. index.json makes the folder a repository that
Blender can install from.
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

from .. import version
from ..models import store
from ..models.catalogue import DRAFT, MINILM
from .cross_build import ROOT, WHEELS, native_wheel

PINS = WHEELS / "requirements.txt"
EXTRAS = ("LICENSE", "NOTICE.md", "README.md", "docs", "examples")  # Beside what pyproject.toml lists for pip.
PYTHONS = ("3.11", "3.13")  # Blender 4.2 to 5.0, and from 5.1.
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


def build(platform: str, dist: Path, engine: Path | None) -> Path:
    for model in (MINILM, DRAFT):
        if not store.is_bundled(model):
            sys.exit(f"{model.file} is missing from models/bundled. Run: python -m kinemime.tools.bundle")
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    parts = [*settings["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"], *EXTRAS]
    archive = dist / f"kinemime-{version()}-{platform.replace('-', '_')}.zip"
    dist.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        stage, wheels = Path(folder), [engine or native_wheel(platform), *wheels_for(platform)]
        for part in parts:
            (shutil.copytree if (ROOT / part).is_dir() else shutil.copy)(ROOT / part, stage / part)
        (stage / "wheels").mkdir()
        for wheel in wheels:
            shutil.copy(wheel, stage / "wheels")
        names = [f"./wheels/{wheel.name}" for wheel in wheels]
        manifest = stage / "blender_manifest.toml"
        added = f"platforms = {json.dumps([platform])}\nwheels = {json.dumps(names, indent=4)}\n"
        manifest.write_text(added + manifest.read_text("utf-8"), "utf-8")
        blender_extension("build", "--source-dir", stage, "--output-filepath", archive)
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
