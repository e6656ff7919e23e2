"""The time for a frame of a video, beside MediaPipe's in the same run.

    python -m kinemime.tools.benchmark_frames PEER_PYTHON VIDEO... [--frames 60] [--rounds 3] [--threads N]

PEER_PYTHON has mediapipe 0.10.21. Both get the same decoded frames, and take turns. Neither counts the first frame,
in which the person is searched for. Ours includes fitting the fingers and the face's turn, which MediaPipe does not do.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..bodies.capture.picture import Picture, read
from ..engine.cpu import blas
from ..engine.devices import Compute
from ..engine.mediapipe import threads
from ..jobs.capture.stages import Stages
from ..jobs.capture.tracking import PersonTracker
from ..scene.capture.footage import open_footage

_PEER = """
import sys, time
import numpy as np
from mediapipe import solutions

frames = np.load(sys.argv[1])
for line in sys.stdin:
    with solutions.holistic.Holistic(refine_face_landmarks=True) if int(line) else solutions.pose.Pose() as chain:
        chain.process(frames[0])
        wall, cpu = time.perf_counter(), time.process_time()
        for frame in frames[1:]:
            chain.process(frame)
        print(time.perf_counter() - wall, time.process_time() - cpu, flush=True)
"""


def _ours(pictures: Sequence[Picture], fps: float, *, with_details: bool) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    tracker, stages = PersonTracker(None, None, 1 / fps), Stages()

    def look(some: Sequence[Picture]) -> None:
        for picture in some:
            if (person := tracker.find(picture)) and with_details:
                stages.look(picture, person)
        stages.wait()

    look(pictures[:1])
    wall, cpu = time.perf_counter(), time.process_time()
    look(pictures[1:])
    return time.perf_counter() - wall, time.process_time() - cpu


def _compare(peer_python: Path, video: Path, frames: int, rounds: int) -> None:
    footage = open_footage(video, 30)
    decoded = footage.read(range(min(frames, footage.frames)))
    pictures = [read(each) if isinstance(each, Path) else each for each in decoded]
    with tempfile.TemporaryDirectory() as folder:
        np.save(file := Path(folder, "frames.npy"), [picture.pixels for picture in pictures])
        pipes = subprocess.PIPE
        with subprocess.Popen([peer_python, "-c", _PEER, file], stdin=pipes, stdout=pipes, text=True) as peer:
            assert peer.stdin and peer.stdout
            for with_details, name in enumerate(("body", "body, hands and face")):
                seconds = []
                for _ in range(rounds):
                    print(with_details, file=peer.stdin, flush=True)
                    theirs = [*map(float, peer.stdout.readline().split())]
                    seconds.append([*_ours(pictures, footage.fps, with_details=bool(with_details)), *theirs])
                times = "{:.1f} ms ({:.1f} of CPU), MediaPipe {:.1f} ms ({:.1f})"
                print(f"{video.name}, {name}:", times.format(*1000 * np.median(seconds, 0) / (len(pictures) - 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--frames", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    threads.use(Compute(threads=arguments.threads))
    with blas.on_one_thread():
        for video in arguments.videos:
            _compare(arguments.peer, video, arguments.frames, arguments.rounds)


if __name__ == "__main__":
    main()
