"""Compares the hands, face and outline with MediaPipe's own on photos and clips.

    python -m kinemime.tools.benchmark_mediapipe PEER_PYTHON PHOTO... [--video]

PEER_PYTHON has mediapipe 0.10.21. With --video the photos are the frames of one clip. Errors are in sides of our crop.
"""

import argparse
import pickle
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from ..bodies.capture.picture import Picture, read
from ..engine.mediapipe.draft import Landmarks
from ..jobs.capture import loaded_networks, parts
from ..jobs.capture.hand_tracking import HandTracker

_PEER = """
import pickle, sys
import numpy as np
from mediapipe import solutions

images, is_video = pickle.load(sys.stdin.buffer)
common = {"static_image_mode": not is_video}
body = common | {"smooth_landmarks": False, "enable_segmentation": True, "smooth_segmentation": False}
chains = {
    "pose": solutions.pose.Pose(**body),
    "holistic": solutions.holistic.Holistic(refine_face_landmarks=True, **body),
    "hands": solutions.hands.Hands(**common),
    "faces": solutions.face_mesh.FaceMesh(refine_landmarks=True, **common),
}

def pixels(found, image):
    return [np.array([(p.x, p.y) for p in each.landmark]) * image.shape[1::-1] for each in found or () if each]

results = []
for image in images:
    seen = {name: chain.process(image) for name, chain in chains.items()}
    whole = seen["holistic"]
    points = {
        "hands at wrists": pixels([whole.left_hand_landmarks, whole.right_hand_landmarks], image),
        "face at head": pixels([whole.face_landmarks], image),
        "hands alone": pixels(seen["hands"].multi_hand_landmarks, image),
        "face alone": pixels(seen["faces"].multi_face_landmarks, image),
    }
    mask = seen["pose"].segmentation_mask
    results.append((points, None if mask is None else mask > 0.5))
pickle.dump(results, sys.stdout.buffer)
"""


def _person(picture: Picture, last: Landmarks | None) -> Landmarks | None:
    draft = loaded_networks.draft()
    regions = [last.next_region] if last else [found.region for found in draft.detect(picture.pixels)[:1]]
    return next((each for region in regions if (each := draft.landmarks(picture.pixels, region)).score >= 0.5), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--video", action="store_true")
    arguments = parser.parse_args()
    pictures = [read(path) for path in arguments.photos]
    asked = pickle.dumps(([picture.pixels for picture in pictures], arguments.video))
    peer = subprocess.run([arguments.peer, "-c", _PEER], input=asked, capture_output=True, check=True)
    errors, overlaps = defaultdict[str, list[float]](list), []
    counts, tracker = defaultdict[str, Any](lambda: np.zeros(2, int)), HandTracker()
    last, person = dict[str, list[Any]](), None

    for picture, (expected, mask) in zip(pictures, pickle.loads(peer.stdout), strict=True):
        found: dict[str, list[Any]] = {
            "hands alone": parts.all_hands(picture, last.get("hands alone", ())),
            "face alone": parts.all_faces(picture, last.get("face alone", ())),
        }
        if person := _person(picture, person if arguments.video else None):
            hands = dict(tracker.look(picture, person)) if arguments.video else parts.hands(picture, person)
            found["hands at wrists"] = [*hands.values()]
            found["face at head"] = [*filter(None, [parts.face(picture, person, *last.get("face at head", ()))])]
            if mask is not None:
                ours = parts.outline(picture, person) > 0.5
                overlaps.append((ours & mask).sum() / (ours | mask).sum())
        for name, peers in expected.items():
            counts[name] += len(found.get(name, ())), len(peers)
            gaps = [
                min(np.linalg.norm(part.pixels - each, axis=1).mean() for each in peers) / part.region.side
                for part in found.get(name, ())
                if peers
            ]
            errors[name] += sorted(gaps)[: len(peers)]  # A part that MediaPipe did not find has no error.
        last = found if arguments.video else {}
    for name, shares in errors.items():
        summary = shares and f"median {np.median(shares):.2%}, mean {np.mean(shares):.2%}, worst {max(shares):.2%}"
        print(f"{name}: {summary or 'none in common'}; found {counts[name][0]}, MediaPipe {counts[name][1]}")
    print(f"outline: worst IoU {min(overlaps):.3f}")


if __name__ == "__main__":
    main()
