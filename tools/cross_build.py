"""Builds the native wheels that the zips carry. Zig compiles all three on any machine: see native/pyproject.toml."""

import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WHEELS = ROOT / "wheels"
MOLTENVK = WHEELS / "MoltenVK-macos.tar"


def _with_moltenvk(platform: str) -> bool:
    return platform == "macos-arm64" and MOLTENVK.exists()


def _folder(platform: str) -> Path:
    """It is named after all that goes into the wheel, so a wheel is built once."""
    sources = [path for path in sorted((ROOT / "native").rglob("*.*")) if path.suffix != ".pyc"]
    if _with_moltenvk(platform):
        sources.append(MOLTENVK)
    return WHEELS / f"native-{platform}-{hashlib.sha256(b''.join(map(Path.read_bytes, sources))).hexdigest()[:8]}"


def _build(platform: str, folder: Path) -> bool:
    """Zig gets a permanent install: in pip's temporary environments it would rebuild its libraries each time."""
    settings = tomllib.loads((ROOT / "native" / "pyproject.toml").read_text("utf-8"))
    tools = settings["build-system"]["requires"] + settings["tool"]["scikit-build"]["overrides"][0]["build"]["requires"]
    pip = [sys.executable, "-m", "pip", "--quiet"]
    wheel = ["wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", str(folder), str(ROOT / "native")]
    if _with_moltenvk(platform):
        wheel.append(f"--config-settings=cmake.define.MOLTENVK={MOLTENVK.as_posix()}")
    environment = os.environ | {"KINEMIME_TARGET": platform}
    return all(subprocess.run([*pip, *step], env=environment).returncode == 0 for step in (["install", *tools], wheel))


def built_wheel(platform: str) -> Path | None:
    return next(_folder(platform).glob("*.whl"), None)


def native_wheel(platform: str) -> Path:
    if platform == "macos-arm64" and not MOLTENVK.exists():
        print(
            f"{platform}: the GPU needs {MOLTENVK}, which is missing. See docs/internals/packaging.md.", file=sys.stderr
        )
    if wheel := built_wheel(platform):
        return wheel
    print(f"{platform}: building the native engine (a minute or two, once)", file=sys.stderr)
    folder = _folder(platform)
    if not _build(platform, folder):
        sys.exit(f"The native engine for {platform} did not build, for the reason above.")
    for earlier in set(WHEELS.glob(f"native-{platform}-*")) - {folder}:
        shutil.rmtree(earlier)
    return next(folder.glob("*.whl"))
