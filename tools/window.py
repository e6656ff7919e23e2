"""Run a script in a real Blender window, with the zip installed: python -m kinemime.tools.window SCRIPT FOLDER

The script defines `steps(window)`, which tools/window_driver.py describes. FOLDER gets its pictures, and keeps
Blender's profile for the next run. It needs `blender` and `xvfb-run`.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE, STDOUT

from .package import copy_sources

_SCREEN = 1600, 1080
_SECONDS = 600


def blender(folder: Path, *arguments: object, window: bool = False) -> subprocess.CompletedProcess[str]:
    """Run Blender in this folder, with a profile and a model store that lie there too."""
    profile, (width, height) = folder.absolute() / "profile", _SCREEN
    (profile / "extensions").mkdir(parents=True, exist_ok=True)
    # Debian's Blender takes the first Python on the path for its own.
    environment = {"PATH": f"{os.defpath}:/usr/sbin:/sbin", "LANG": "C.UTF-8", "HOME": str(profile)}
    environment |= {"BLENDER_USER_RESOURCES": str(profile), "KINEMIME_HOME": str(profile / "store")}
    environment["TMPDIR"] = str(profile)  # Or quitting would write over your own last session, quit.blend.
    command = ["timeout", _SECONDS, shutil.which("blender") or "blender", *arguments]
    if window:
        command = [shutil.which("xvfb-run") or "xvfb-run", "-a", "-s", f"-screen 0 {width}x{height}x24", *command]
    return subprocess.run([*map(str, command)], cwd=folder, env=environment, stdout=PIPE, stderr=STDOUT, text=True)


def install(archive: Path, folder: Path) -> subprocess.CompletedProcess[str]:
    options = ("--repo", "user_default", "--enable", archive.resolve())
    return blender(folder, "--command", "extension", "install-file", *options)


def drive(script: Path, folder: Path) -> subprocess.CompletedProcess[str]:
    """Both scripts are copied into the folder, since a Blender in a chroot or a sandbox may not see the checkout."""
    driver, steps = folder.absolute() / "window_driver.py", folder.absolute() / "window_steps.py"
    shutil.copyfile(Path(__file__).with_name(driver.name), driver)
    shutil.copyfile(script, steps)
    options = ("-noaudio", "--enable-event-simulate", "--window-geometry", 0, 0, *_SCREEN)
    return blender(folder, *options, "--python", driver, "--", steps, window=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m kinemime.tools.window", description=__doc__)
    parser.add_argument("script", type=Path, metavar="SCRIPT")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--zip", type=Path, help="install this. Without it, the checkout's code replaces the last zip's"
    )
    options = parser.parse_args()
    installed = options.folder / "profile" / "extensions" / "user_default" / "kinemime"
    if options.zip:
        print(install(options.zip, options.folder).stdout, end="")
    elif installed.is_dir():
        copy_sources(installed)
    if not installed.is_dir():
        parser.error(f"Kinemime is not installed in {options.folder}. Give --zip, with a zip that ./run zip has built")
    done = drive(options.script, options.folder)
    print(done.stdout, end="")
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
