"""A walk on any of the models' skeletons, built so that its planted feet are exactly still and on the floor."""

import numpy as np
from kinemime.motion.cleanup import feet, hinges
from kinemime.motion.clip import Clip
from kinemime.motion.rotations import about
from kinemime.motion.skeleton import built_in


def walk(skeleton="soma30", frames=90, stride_frames=30, rise=0.0):
    """Along +Z. Each stride climbs by `rise` metres."""
    skeleton = built_in(skeleton)
    both = feet.feet_of(skeleton)
    leg = -skeleton.rest_positions[both[0].leg.end, 1]
    stride, strides = 0.8 * leg, np.arange(frames) / stride_frames
    rotations = np.tile(np.eye(3), (frames, len(skeleton), 1, 1))
    for foot in both:
        rotations[:, foot.leg.middle] = about([1, 0, 0], 0.6)
    root = np.stack([0 * strides, 0.92 * leg + both[0].levels[0] + rise * (strides - 0.5), stride * strides], 1)
    clip = hinges.limited(Clip(skeleton, rotations, root, np.zeros((frames, 4), bool)))
    for side, foot in enumerate(both):
        done, phase = np.divmod(strides + side / 2 + 1e-9, 1)
        swing = ((phase - 0.6) / 0.4).clip(0, 1)
        ahead = done + swing - np.sin(2 * np.pi * swing) / (2 * np.pi)
        height = foot.levels[0] + 0.08 * np.sin(np.pi * swing) ** 2 + rise * ahead
        across = np.full(frames, skeleton.rest_positions[foot.leg.end, 0])
        goals = np.stack([across, height, stride * (ahead - side / 2 + 0.3)], 1)
        for _ in range(4):
            clip = foot.leg.reach(clip, goals, np.tile(np.eye(3), (frames, 1, 1)))
        clip.contacts[:, 2 * side : 2 * side + 2] = (phase < 0.59)[:, None]
    return clip
