"""Measures wrists and fingers on the studio's pictures of people who hold up both hands.

    python -m kinemime.tools.benchmark_hands [FIRST LAST] [--sheet PNG]

Seeds under 1000 were used for tuning.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..bodies.capture.hands.angles import BENDS, HIGH, LOW, SPREAD, RigHand
from ..bodies.capture.picture import Picture
from ..bodies.person import Body, Camera
from ..jobs.capture.parts import SIDES
from ..jobs.capture.photo import Posing
from ..jobs.capture.request import CaptureRequest
from ..motion.clip import with_rotations
from ..motion.rotations import Array, about, angles_between, unit
from ..progress import finish
from . import human_studio

_OPEN_THUMB, _SHUT_THUMB, _SHUT = (45, 70, 10, 0, 0), (22, 90, 38, 35, 35), (0, 0, 80, 100, 60)
GESTURES = {
    "fist": [_SHUT_THUMB, _SHUT, _SHUT, _SHUT, _SHUT],
    "flat": [_OPEN_THUMB, *((spread, 0, 0, 0, 0) for spread in (6, 0, -6, -14))],
    "pointing": [_SHUT_THUMB, (3, 0, 0, 0, 0), _SHUT, _SHUT, _SHUT],
    "V": [_SHUT_THUMB, (15, 0, 0, 0, 0), (-10, 0, 0, 0, 0), _SHUT, _SHUT],
}


def random_shape(random: np.random.Generator) -> Array:
    """Fingers close together more than apart. The knuckles and the joints beyond them differ."""
    closed = random.uniform(0, 0.9) + random.normal(0, 0.15, (1, 2)) + random.normal(0, 0.2, (5, 1))
    angles = np.radians(GESTURES["flat"])
    angles += (np.radians(GESTURES["fist"]) - angles) * closed.clip(0, 1)[:, [0, 0, 0, 1, 1]]
    angles[1:, SPREAD] *= random.uniform(0, 2)
    angles[:, BENDS] += random.normal(0, 0.08, (5, 3))
    return angles.clip(LOW, HIGH)


def signer(seed: int, shapes: list[Array], pixels: float) -> tuple[Picture, Body]:
    """From the thighs up, with the left and the right hand in these shapes, and about this long in the picture."""
    random = np.random.default_rng([seed, 3])
    ranges = {"arm_up": (-60, -25), "arm_back": (-30, 0), "arm_roll": (-105, -60), "elbow": (-125, -90)}
    ranges |= {"forearm_roll": (-80, 80), "wrist_up": (-25, 35), "wrist_back": (-10, 15)}
    angles = {side.title() + name: random.uniform(*limits) for side in SIDES for name, limits in ranges.items()}
    body = human_studio.subject(seed, angles=angles)
    for side, shape in zip(SIDES, shapes, strict=True):
        hand = hand_of(body, side)
        body = replace(body, clip=with_rotations(body.clip, hand.joints, hand.rotations(shape)))
    rest, places = body.clip.skeleton.rest_positions, body.clip.positions[0]
    zoom, axes = (
        pixels / float(np.linalg.norm(rest[hand.fingers[2, 3]] - rest[hand.wrist])),
        about([0, 1.0, 0], random.uniform(-0.5, 0.5)),
    )
    target = np.array([0, 0.76 * body.height, places[hand.wrist, 2]])
    camera = Camera((round(1.4 * zoom), round(1.2 * zoom)), 2.2 * zoom, axes, target + 2.2 * axes[:, 2])
    return human_studio.photograph(camera, [body], seed)[0], replace(body, camera=camera)


def hand_of(body: Body, side: str) -> RigHand:
    hand = RigHand.of(body.clip.skeleton, side)
    assert hand
    return hand


def bends(body: Body, side: str) -> Array:
    """[frames, 5, 3] in degrees, from the joints' positions alone. A first joint's is its slope against the palm."""
    hand = hand_of(body, side)
    bones = unit(np.diff(body.clip.positions[:, hand.fingers], axis=2))
    ahead, up, _ = np.einsum("fnk,fkj->jfn", bones[:, :, 0], body.clip.world_rotations[:, hand.wrist] @ hand.axes)
    first = np.where(np.arange(5) == 0, np.arcsin(-up), np.arctan2(-up, ahead))
    return np.degrees(np.dstack([first, np.arccos((bones[:, :, 1:] * bones[:, :, :-1]).sum(-1).clip(-1, 1))]))


def palm(body: Body, side: str) -> Array:
    """The hand's axes in the camera's."""
    hand = hand_of(body, side)
    return body.camera.axes.T @ body.clip.world_rotations[0, hand.wrist] @ hand.axes


def closed(degrees: Array) -> list[int]:
    """For each of the four fingers: 1 if it is plainly closed, 0 if plainly straight, and otherwise -1."""
    return [1 if total > 160 else 0 if total < 60 else -1 for total in degrees[1:].sum(1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=[1000, 1039])
    parser.add_argument("--pixels", type=float, nargs=2, default=[80, 130], help="the range of a hand's length")
    parser.add_argument("--sheet", type=Path, help="draw the results under the pictures")
    arguments = parser.parse_args()
    errors, turns, right, pairs = [], [], dict[str, list[bool]](), []
    for seed in range(arguments.seeds[0], arguments.seeds[1] + 1):
        random, name = np.random.default_rng(seed), list(GESTURES)[seed // 2 % len(GESTURES)]
        shapes = [np.radians(GESTURES[name]), random_shape(random)][:: -1 if seed % 2 else 1]
        picture, truth = signer(seed, shapes, random.uniform(*arguments.pixels))
        (body,) = finish(Posing(CaptureRequest(picture, model="draft", focal=truth.camera.focal)).run())
        errors += [np.abs(bends(body, side) - bends(truth, side))[0] for side in SIDES]
        turns += [np.degrees(angles_between(palm(body, side), palm(truth, side))) for side in SIDES]
        found, true = (closed(bends(each, SIDES[seed % 2])[0]) for each in (body, truth))
        right.setdefault(name, []).append(found == true)
        if arguments.sheet:
            both = np.vstack([picture.pixels, human_studio.photograph(body.camera, [body], seed)[0].pixels])
            pairs.append(np.asarray(Image.fromarray(both).resize((420, 720))))
    print(f"{len(errors)} hands. Mean error of a joint's bend: {np.mean(errors):.1f} degrees")
    print("From the thumb, and from each finger's first joint:", np.mean(errors, 0).round().tolist())
    print(f"The palm's orientation: median {np.median(turns):.1f}, mean {np.mean(turns):.1f} degrees")
    print("Plainly right:", ", ".join(f"{name} {sum(each)} of {len(each)}" for name, each in right.items()))
    if arguments.sheet:
        Image.fromarray(np.hstack(pairs)).save(arguments.sheet)


if __name__ == "__main__":
    main()
