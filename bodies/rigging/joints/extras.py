"""Finds what a mesh has besides its one body: things in its hands, and large things that stand beside it."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ....motion.rotations import Array, unit
from ..surface import bounds, is_slim, linked_groups
from .surface import MeshSurface
from .volume import Volume

_MOST_PARTS = 100  # That are looked at, which bounds the time.
_NEIGHBOURS = np.ones((3, 3, 3))
# Lengths are in heights of the body.
_SEAM = 1e-5
_LEAST_PROP = 0.25
_ASIDE = 0.15  # From the middle of the body. An arm or a leg begins nearer.
_TWIN = 0.015  # A part whose mirror image is this near the surface has a twin.
_HILT = 0.06  # How far a prop's small parts may be from its large one.
_CLEAR_OF_HIPS = 0.3  # From the middle of the body.
_LEAST_STATURE, _LEAST_FLESH = 0.3, 0.03  # Of a second figure. The latter is a share of all flesh.


class LooseParts:
    def __init__(self, surface: MeshSurface) -> None:
        self._whole = whole = surface.welded(_SEAM * surface.size)
        self._pieces = linked_groups(
            whole.triangles.ravel(), np.roll(whole.triangles, 1, 1).ravel(), len(whole.vertices)
        )

    def without_props(self, volume: Volume) -> MeshSurface | None:
        """The surface without a sword, a staff or a shield, if it has any.

        Those are long or flat, stay well to one side, and have no mirror image. Their small parts go with them.
        """
        whole, pieces, numbers = self._whole, self._pieces, np.unique(self._pieces)
        points = volume.from_mesh(whole.vertices)
        low, high = bounds(points, pieces)
        is_aside = (low[:, 0] > _ASIDE) | (high[:, 0] < -_ASIDE)
        large = numbers[is_aside & ((high - low).max(1) > _LEAST_PROP)][:_MOST_PARTS]
        if not len(large):
            return None
        images = KDTree(volume.from_mesh(whole.samples) * (-1, 1, 1))

        def is_lone(number: int) -> bool:
            own = points[pieces == number]
            return bool(np.median(images.query(own[:: 1 + len(own) // 500])[0]) > _TWIN)

        props = [number for number in large if is_lone(number) and is_slim(points[pieces == number])]
        if not props:
            return None
        touches = (low[:, None] < high[props] + _HILT) & (high[:, None] > low[props] - _HILT)
        fittings = numbers[is_aside & touches.all(2).any(1)][:_MOST_PARTS]
        for number in fittings:  # A handle lies within the arm that holds it, but a loose hand lies beyond that.
            centre, box = (low[number] + high[number]) / 2, np.r_[low[number], high[number]]
            is_within = ((low < centre) & (centre < high)).all(1)[~is_aside].any()
            has_twin = (np.abs(np.c_[-high[:, 0], low[:, 1:], -low[:, 0], high[:, 1:]] - box).max(1) < _TWIN).any()
            props += [number] * bool(is_lone(number) or (is_within and not has_twin))
        is_kept = ~np.isin(pieces[whole.triangles[:, 0]], props)
        return whole.only(is_kept) if whole.areas[is_kept].sum() > whole.areas.sum() / 2 else None


def holds_something(volume: Volume, arm: Array) -> bool:
    """Whether an arm that is well away from the body ends in something too wide for a hand."""
    shoulder, elbow, wrist = arm
    voxels, along = volume.voxels, np.append(unit(wrist - shoulder), 0)
    xs = np.sign(wrist[0]) * (voxels.origin[0] + voxels.size * np.arange(len(voxels.solid)))
    lumps = ndimage.label(voxels.solid & (xs > max(abs(elbow[0]), _CLEAR_OF_HIPS))[:, None, None], _NEIGHBOURS)[0]
    if not (number := lumps[voxels.cells(volume.behind(wrist))]) or abs(along[0]) < abs(along[1]):
        return False
    width = np.ptp(np.cross(voxels.centres(lumps == number), along), axis=0).max()
    fist = 2 * voxels.depth[lumps == number].max()
    return bool(width > max(_LEAST_PROP, 2 * fist, np.linalg.norm(wrist - shoulder) / 2))


def figures_apart(volume: Volume) -> list[MeshSurface]:
    """If the flesh falls into separate lumps as tall as a child, the two largest, in the mesh's own space."""
    voxels, source = volume.voxels, volume.source
    lumps = ndimage.label(voxels.solid, _NEIGHBOURS)[0]
    amounts = np.bincount(lumps[voxels.solid], minlength=1)
    figures = [
        number
        for number, (_, rows, _) in enumerate(ndimage.find_objects(lumps), 1)
        if (rows.stop - rows.start) * voxels.size > _LEAST_STATURE and amounts[number] > _LEAST_FLESH * amounts.sum()
    ]
    owners = lumps[voxels.cells(volume.from_mesh(source.vertices))][source.triangles].max(1)
    largest = sorted(figures, key=lambda number: -amounts[number])[:2]
    return [source.only(owners == number) for number in largest] if figures[1:] else []
