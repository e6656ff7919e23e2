"""Run Windows's Python under Wine, with the Windows zip's wheels: ./run wine -m pytest tests/engine/test_backends.py

It needs Wine, and micromamba to fetch that Python. All is kept in build/wine, and works on a copy of the checkout, in a
folder whose name Windows's narrow file functions cannot open.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from .bootstrap import BLENDER
from .cross_build import ROOT, native_wheel
from .package import fitted_wheels

HOME = ROOT / "build" / "wine"
PLACE = HOME / "Модели 模型"
PYTHON = PLACE / "python" / "python.exe"  # It has only bpy, as a Blender would. The rest is found through PYTHONPATH.
ENVIRONMENT = {
    "WINEPREFIX": str(HOME / "prefix"),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=",  # No .NET, browser or entries in the user's menus.
    "LC_ALL": "C.UTF-8",
}


def run(*command: object) -> None:
    subprocess.run([*map(str, command)], env=os.environ | ENVIRONMENT, stdout=sys.stderr, check=True)


def install(folder: Path, *requirements: object) -> None:
    fitting = ("--platform=win_amd64", "--python-version=3.11", "--only-binary=:all:")
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *fitting, "--target", folder, *requirements)


def set_up_python() -> None:
    folder = PYTHON.parent
    run("micromamba", "create", "-qy", "--platform=win-64", "--channel=conda-forge", "--prefix", folder, "python=3.11")
    shutil.rmtree(folder / "lib")  # It holds pip. To Windows, that name is the same as Lib.
    install(folder / "Lib" / "site-packages", BLENDER)
    install(PLACE / "testing", "pytest", "colorama", "psutil", "tzdata")
    run("wine", "winecfg", "-v", "win10")
    if not (HOME / "prefix/drive_c/windows/system32/bcryptprimitives.dll").exists():
        # Wine 8 lacks it, and Rust's libraries take their random numbers from it.
        (exports := HOME / "random.def").write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        run("ld", "-m", "i386pep", "--shared", "--entry=0", exports, "-o", folder / "bcryptprimitives.dll")


def installed_wheels() -> Path:
    engine = native_wheel("windows-x64")
    others = [wheel for wheel in fitted_wheels("windows-x64") if "-cp313-" not in wheel.name]
    folder = PLACE / f"{engine.parent.name} {others[0].parent.name}"
    if not folder.exists():
        for earlier in PLACE.glob("native-*"):
            shutil.rmtree(earlier)
        install(folder, "--no-deps", engine, *others)
    return folder


def copied_checkout() -> Path:
    copy = PLACE / "kinemime"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.whl", "*.tar", "__pycache__"))
    if (shared := ROOT.parent / "shared").is_dir() and not (PLACE / "shared").exists():
        (PLACE / "shared").symlink_to(shared)
    return copy


def main() -> None:
    if missing := [tool for tool in ("wine", "micromamba") if not shutil.which(tool)]:
        sys.exit(f"./run wine needs {' and '.join(missing)} on the PATH.")
    if not (ready := HOME / "ready").exists():
        shutil.rmtree(HOME, ignore_errors=True)
        PLACE.mkdir(parents=True)
        set_up_python()
        ready.touch()
    (temporary := PLACE / "temporary").mkdir(exist_ok=True)
    settings = {
        "PYTHONPATH": ";".join(f"Z:{folder}" for folder in (PLACE, PLACE / "testing", installed_wheels())),
        "PYTEST_DEBUG_TEMPROOT": f"Z:{temporary}",
        "KINEMIME_BLENDERS": f"Z:{PYTHON}",
    }
    os.chdir(copied_checkout())
    os.execvpe("wine", ["wine", str(PYTHON), "-P", *sys.argv[1:]], os.environ | ENVIRONMENT | settings)


if __name__ == "__main__":
    main()
