"""Finds where a surface passes from one limb to another with no joint between them.

A small patch of that kind is skin that has sunk into another limb, as a hand into a thigh. Between two whole limbs,
the mesh is fused, and stays so.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array
from .limbs import BoneChain
from .surface import WeldedSurface, linked_groups

_AT_JOINT, _ARMPIT = 3.5, 2.6  # Radii of the limb, from its first joint.
_WHOLE = 0.4  # A patch with this share of its limb's skin is no stray.


@dataclass(frozen=True, eq=False)
class Patches:
    surface: WeldedSurface
    limbs: Sequence[BoneChain]
    radii: Sequence[float]

    def without_strays(self, owners: Array) -> Array:
        """`owners` [points] are limbs. A stray goes to the larger patch that it is a part of."""
        is_open = np.ones(len(owners), bool)  # Through an armpit, a stray would hang together with its limb.
        for limb, radius in zip(self.limbs, self.radii, strict=True):
            if limb.is_arm:
                is_open &= np.linalg.norm(self.surface.points - limb.joints[0], axis=1) > _ARMPIT * radius
        for _ in range(2):  # A stray may have one of its own.
            a, b = self.surface.links.nonzero()
            a, b = a[is_open[a] & is_open[b]], b[is_open[a] & is_open[b]]
            is_same = owners[a] == owners[b]
            patches = linked_groups(a[is_same], b[is_same], len(owners))
            a, b = a[~is_same], b[~is_same]
            areas, limb_of = np.bincount(patches, self.surface.areas), owners[np.unique(patches, return_index=True)[1]]
            is_whole = areas > _WHOLE * np.bincount(limb_of, areas)[limb_of]
            pairs = patches[a].astype(np.int64) * len(areas) + patches[b]
            small, large = np.divmod(np.setdiff1d(pairs, pairs[self._at_joints(owners, a, b)]), len(areas))
            lost = np.flatnonzero(~is_whole[small] & (areas[small] < 0.6 * areas[large]))
            lost = lost[np.argsort(areas[large[lost]])]  # The largest neighbour is written last.
            limb_of[small[lost]] = limb_of[large[lost]]
            owners = limb_of[patches]
        return owners

    def _at_joints(self, owners: Array, a: Array, b: Array) -> Array:
        """[edges]: whether each runs between a limb and its parent, near their joint."""
        child, parent = np.maximum(owners[a], owners[b]), np.minimum(owners[a], owners[b])
        joints, parents = np.array([each.joints[0] for each in self.limbs]), np.array([e.parent for e in self.limbs])
        far = np.minimum(*(np.linalg.norm(self.surface.points[end] - joints[child], axis=1) for end in (a, b)))
        is_arm = np.array([each.is_arm for each in self.limbs])  # Its joint is left out.
        return (parents[child] == parent) & ~is_arm[child] & (far < _AT_JOINT * np.array(self.radii)[child])
