"""Measure Live's poses a second and its delay: python -m kinemime.tools.benchmark_live FRAMES

FRAMES is a folder of JPEG files, which Chromium plays as its camera at 30 a second. The delay runs from the page
getting a frame to the pose being retargeted. With --window it runs to the pose being set in a real Blender, whose
profile `python -m kinemime.tools.window` has made in that folder.
"""

import argparse
import multiprocessing
import statistics
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from .. import stopping
from ..jobs.capture.live.preview import LivePose
from ..motion.skeleton import built_in
from ..options import COMPUTE
from ..retarget.figure import HumanoidRig
from ..retarget.rig import Rig
from ..retarget.roles.bone_map import BoneMap
from ..retarget.roles.find import find_roles
from ..retarget.streaming import PoseStream
from ..workflows.base import ToCaller
from ..workflows.live import Live
from . import fake_camera

_WARM_UP = 30  # Poses


def _post(address: str, jpegs: list[bytes]) -> None:
    fake_camera.FakePage(address).play(jpegs)


def without_window(options: argparse.Namespace, jpegs: list[bytes], video: Path) -> None:
    soma = built_in("soma77")
    rig = Rig.of(replace(soma, name="wide", offsets=soma.offsets * (1.2, 1, 1)))  # Its own would need no retargeting.
    figure = HumanoidRig(rig, find_roles(rig))
    stream = PoseStream(figure, BoneMap(), 1, dict.fromkeys(range(len(figure.rig)), (True, True)), frozenset())
    poses: list[tuple[float, float, float]] = []

    def show(pose: LivePose) -> None:
        stream.channels(pose.clip)
        poses.append((time.perf_counter(), time.process_time(), pose.taken))

    live = Live(vars(options) | {"no_browser": True}, ToCaller(), show)
    with ExitStack() as stack:
        job = stack.enter_context(closing(live.run()))
        while not live.address:
            next(job)
        if options.no_chromium:
            multiprocessing.get_context("spawn").Process(target=_post, args=(live.address, jpegs), daemon=True).start()
        else:
            stack.enter_context(fake_camera.chromium(live.address, video))
        while len(poses) <= _WARM_UP or poses[-1][0] - poses[_WARM_UP][0] < options.duration:
            said = next(job).label
            if live.session.phase == "waiting" and live.session.has_trouble:
                sys.exit(said)
        first, *counted = poses[_WARM_UP:]
    delays = statistics.quantiles([1000 * (now - taken) for now, _, taken in counted], n=20)
    print(
        f"{len(counted) / (counted[-1][0] - first[0]):.1f} poses a second; a delay of {delays[9]:.0f} ms, and under"
        f" {delays[-1]:.0f} ms in 95%; {1000 * (counted[-1][1] - first[1]) / len(counted):.0f} ms of CPU for each",
        *live.request.compute.warnings(),
    )


def in_window(folder: Path, video: Path) -> None:
    from . import window

    with fake_camera.chromium_when_asked(folder / "live-address", video):
        done = window.drive(Path(__file__).with_name("benchmark_live_steps.py"), folder)
    print(done.stdout, end="")
    sys.exit(done.returncode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("frames", type=Path, metavar="FRAMES")
    parser.add_argument("--model", default="draft", help="or SAM 3D Body's folder")
    parser.add_argument("--device", choices=COMPUTE["device"].choices, default="auto")
    parser.add_argument("--precision", choices=COMPUTE["precision"].choices, default="fast")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--duration", type=float, default=8, help="in seconds")
    parser.add_argument("--no-chromium", action="store_true", help="send the files straight to the server")
    parser.add_argument("--window", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    jpegs = [path.read_bytes() for path in sorted(options.frames.glob("*.jpg"))]
    (video := options.frames / "camera.mjpeg").write_bytes(b"".join(jpegs))
    with stopping.unwinding():
        if options.window:
            in_window(options.window, video)
        else:
            without_window(options, jpegs, video)


if __name__ == "__main__":
    main()
