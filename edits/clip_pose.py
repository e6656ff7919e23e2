"""A clip as a pose of its own figure, so that the edits that work on rigs work on clips too."""

from dataclasses import replace

import numpy as np

from ..motion.clip import Clip
from ..motion.rotations import inverse
from ..retarget import transfer
from ..retarget.pose import Pose
from ..retarget.source import SourceMotion


class ClipPose:
    """Change `pose`, and ask for the `clip`. The stage's floor and origin are the clip's."""

    def __init__(self, clip: Clip) -> None:
        source = SourceMotion(clip)
        self._clip, self.figure, self.contacts = clip, source.figure, source.contacts
        # A skeleton with no standing rest pose is read in another.
        rested = np.eye(3)
        if source.clip.skeleton is not clip.skeleton:
            rested = inverse(source.clip.world_rotations[0]) @ clip.world_rotations[0]
        self._rest = self.figure.to_stage @ rested
        self.pose = self._posed(clip)

    def playing(self, other: Clip) -> Pose:
        """Any humanoid's clip on this body. Joints that it has no motion for are left out."""
        own, theirs = self._clip.skeleton, other.skeleton
        if theirs.names == own.names and np.allclose(theirs.offsets, own.offsets, atol=1e-5):
            other = replace(other, skeleton=own)
        moved, moving = transfer.moved_back(other, self._clip)
        pose = self._posed(moved)
        pose.turns = {joint: turn for joint, turn in pose.turns.items() if moving[joint]}
        return pose

    def clip(self) -> Clip:
        skeleton, hips, to_world = self._clip.skeleton, self.figure.bones["hips"], self.figure.to_world
        world = to_world @ np.stack([self.pose.turn(joint) for joint in range(len(skeleton))], 1) @ self._rest
        root = self.pose.head(hips) @ to_world.T - skeleton.positions(world, np.zeros((len(world), 3)))[:, hips]
        return replace(self._clip, rotations=skeleton.local_rotations(world), root_positions=root)

    def _posed(self, clip: Clip) -> Pose:
        figure, hips = self.figure, self.figure.bones["hips"]
        parents = [-1 if joint == hips else parent for joint, parent in enumerate(figure.rig.parents)]
        pose = Pose(figure.heads, parents, clip.frames)
        pose.turns = dict(enumerate((figure.to_world.T @ clip.world_rotations @ inverse(self._rest)).swapaxes(0, 1)))
        pose.heads[hips] = clip.positions[:, hips] @ figure.to_world
        return pose
