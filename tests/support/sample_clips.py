"""Clips that the tests of files and of the mannequin make for themselves."""

from dataclasses import replace

import numpy as np
from kinemime.motion.clip import Clip
from kinemime.motion.rotations import from_quaternions, from_rotation_vectors
from kinemime.motion.skeleton import Skeleton, built_in, table


def sway(skeleton="soma77", frames=12, fps=30.0, seed=0):
    """Every joint swings on its own while the figure glides forwards at 1 m/s. G1's keep to their hinges."""
    skeleton = built_in(skeleton) if isinstance(skeleton, str) else skeleton
    random = np.random.default_rng(seed)
    seconds = np.arange(frames) / fps
    swings = 0.15 * np.sin(3 * seconds[:, None, None] + random.uniform(0, 6, (len(skeleton), 3)))
    rotations = from_rotation_vectors(swings)
    if skeleton is built_in("g1"):
        rotations[:, 1:] = np.eye(3)
        for hinge in table("g1")["hinges"]:
            turn = from_rotation_vectors(swings[:, hinge["joint"], :1] * hinge["axis"])
            rotations[:, hinge["joint"]] = from_quaternions(hinge["rest_xyzw"]) @ turn
    root = np.stack([0.1 * seconds, np.zeros(frames), seconds], 1)
    clip = Clip(skeleton, rotations, root, random.random((frames, 4)) < 0.5, fps)
    return replace(clip, root_positions=root + (0.01 - clip.positions[..., 1].min(1))[:, None] * [0, 1, 0])


def stranger():
    """A humanoid that is none of the built-in skeletons."""
    joints = [("Hips", -1, 0, 0, 0), ("Spine", 0, 0, 0.15, 0), ("Chest", 1, 0, 0.18, 0), ("Neck", 2, 0, 0.15, 0)]
    joints += [("Head", 3, 0, 0.1, 0.02), ("Head_End", 4, 0, 0.18, 0)]
    arm = [("Shoulder", 0.04, 0.1, 0), ("Arm", 0.14, 0, 0), ("ForeArm", 0.28, 0, -0.01), ("Hand", 0.25, 0, 0.01)]
    leg = [("UpLeg", 0.09, -0.06, 0), ("Leg", 0, -0.42, 0.01), ("Foot", 0, -0.4, -0.02), ("Toe", 0, -0.06, 0.13)]
    for base, chain in ((2, [*arm, ("Hand_End", 0.1, 0, 0)]), (0, [*leg, ("Toe_End", 0, 0, 0.06)])):
        for side, x in (("Left", 1), ("Right", -1)):
            parent = base
            for name, across, up, ahead in chain:
                joints.append((side + name, parent, x * across, up, ahead))
                parent = len(joints) - 1
    names, parents, *offsets = zip(*joints, strict=True)
    return Skeleton("custom", names, parents, np.array(offsets, float).T)
