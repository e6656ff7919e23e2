"""Simple volumes for the trunk, the head and the legs, fitted to a character's own skin."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array, cross, from_two_columns, unit
from ...retarget.flesh import Flesh
from ...retarget.pose import Pose
from ...retarget.rig import FORWARD, LEFT, UP
from ...retarget.roles.anatomy import SIDES, numbered

_AROUND, _OVER_A_CAP, _ALONG = 32, 7, 16  # Cells of a volume's table.
_FEWEST_POINTS = 12
_MOST_SLANT = 0.4  # The cosine between a ray and the normal. Steeper is the edge of a cape or a brim.


@dataclass(frozen=True, eq=False)
class BodyVolume:
    """A capsule whose radius differs from place to place: along each ray from its axis, the outermost skin.

    So layers, holes and flipped normals do not matter, and a cape widens only the back.
    """

    bones: Sequence[int]  # Those that bend it, from its start to its end.
    stations: Array  # [bones]: how far along the axis each has it alone.
    start: Array
    axes: Array  # Its columns: along the axis, and two across it.
    length: float
    table: Array  # [rows, _AROUND, 4]: the radius, and the normal in `axes`.

    @classmethod
    def around(cls, points: Array, start: Array, end: Array, bones: Sequence[int], middles: Array) -> "BodyVolume":
        """`middles` [bones, 3] are the places that each bone moves alone."""
        from scipy import ndimage

        axes = from_two_columns(end - start, FORWARD if abs(unit(end - start) @ FORWARD) < 0.9 else LEFT)
        length = float(np.linalg.norm(end - start))
        rays, rows, columns = _addresses((points - start) @ axes, length)
        radii = np.zeros((2 * _OVER_A_CAP + _ALONG + 1, _AROUND))
        cells = np.rint(rows).astype(int), np.rint(columns).astype(int) % _AROUND
        np.maximum.at(radii, cells, np.linalg.norm(rays, axis=-1))
        radii = np.tile(radii, 3)  # It closes on itself.
        radii = radii[tuple(ndimage.distance_transform_edt(radii == 0, return_indices=True)[1])]
        radii = ndimage.median_filter(radii, 3, mode="nearest")[:, _AROUND : 2 * _AROUND]  # A spike is no body.
        table = np.concatenate([radii[..., None], _normals(radii, length)], -1)
        return cls(bones, np.maximum.accumulate((middles - start) @ axes[:, 0]), start, axes, length, table)

    def depths(self, pose: Pose, points: Array, margin: float) -> tuple[tuple[Array, ...], Array, Array]:
        """Which points [frames, n, 3] may be inside or within the margin, how deep each is, and its way out.

        The way out follows the ray from the axis. The nearest side would change abruptly deep inside.
        """
        reach = self.table[..., 0].max() + margin
        turns = np.stack([pose.turn(bone) @ self.axes for bone in self.bones])
        starts = np.stack([pose.carry(bone, self.start) for bone in self.bones])
        middle = len(self.bones) // 2
        local = (points - starts[middle][:, None]) @ turns[middle]
        beyond = local[..., 0] - local[..., 0].clip(0, self.length)
        bending = 0.2 * self.length * (len(self.bones) > 1)
        near = np.nonzero(beyond**2 + local[..., 1] ** 2 + local[..., 2] ** 2 < (reach + bending) ** 2)
        frames, local, turn = near[0], local[near], turns[middle][near[0]]
        if bending:
            lower, share = np.divmod(np.interp(local[:, 0], self.stations, np.arange(len(self.bones))), 1)
            pair = lower.astype(int), np.minimum(lower + 1, len(self.bones) - 1).astype(int)
            below, above = (np.einsum("nij,ni->nj", turns[n, frames], points[near] - starts[n, frames]) for n in pair)
            local, turn = below + share[:, None] * (above - below), turns[pair[0], frames]
        rays, rows, columns = _addresses(local, self.length)
        found = _between_cells(self.table, rows, columns)
        distances, normals = np.linalg.norm(rays, axis=-1), found[:, 1:]
        slants = ((normals * rays).sum(-1) / distances.clip(min=1e-9)).clip(min=_MOST_SLANT)
        return near, (found[:, 0] - distances) * slants, np.einsum("nij,nj->ni", turn, normals)


def of(flesh: Flesh, spacing: float) -> list[BodyVolume]:
    """`spacing` is the widest gap between the points that they are fitted to."""
    figure, found = flesh.figure, []
    trunk = ["hips", *numbered(figure.bones, "spine")]
    necks, collars = numbered(figure.bones, "neck"), [f"{side}.shoulder" for side in SIDES]
    legs = [f"{side}.{part}" for part in ("thigh", "shin") for side in figure.sides_with(part)]
    body = flesh.part(flesh.shares([*trunk, *necks, *collars, "head", *legs]) > 0.3).filled(spacing)

    def skin(*roles: str) -> Array:
        return body.points[body.shares(roles) >= 0.5]

    def add(points: Array, start: Array, end: Array, roles: Sequence[str], middles: Array) -> None:
        if len(points) >= _FEWEST_POINTS and np.linalg.norm(end - start) > 1e-6:
            found.append(BodyVolume.around(points, start, end, [figure.bones[role] for role in roles], middles))

    if (shoulders := figure.middle("upper_arm")) is not None:
        hips, thighs = figure.pelvis, [role for role in legs if role.endswith("thigh")]
        seat = body.points[(body.shares([*trunk, *thighs]) >= 0.5) & (body.points[:, 1] > hips[1])]
        joints = np.array([hips, *(figure.point(role) for role in trunk[1:]), shoulders])
        points = np.concatenate([skin(*trunk, *necks, *collars), seat])
        add(points, hips, hips + 0.85 * (shoulders - hips), trunk, (joints[:-1] + joints[1:]) / 2)
    if len(head := skin("head")):
        middle, height = (
            np.median(head, axis=0) * (1, 0, 1) + UP * np.percentile(head[:, 1], [2, 98]).mean(),
            np.ptp(head[:, 1]),
        )
        add(head, middle - 0.15 * height * UP, middle + 0.15 * height * UP, ["head"], middle[None])
    for role in legs:
        add(skin(role), figure.point(role), figure.end(role), [role], figure.point(role)[None])
    return found


def _addresses(local: Array, length: float) -> tuple[Array, Array, Array]:
    """For points [n, 3] in a capsule's axes: the rays to them from its axis, and their places in its table."""
    along = local[:, 0].clip(0, length)
    rays = local - along[:, None] * (1, 0, 0)
    rise = np.arctan2(rays[:, 0], np.hypot(rays[:, 1], rays[:, 2])) / (np.pi / 2)
    columns = np.arctan2(rays[:, 2], rays[:, 1]) * (_AROUND / (2 * np.pi)) % _AROUND
    return rays, _OVER_A_CAP * (1 + rise) + _ALONG * along / length, columns


def _normals(radii: Array, length: float) -> Array:
    from scipy import ndimage

    rows, around = np.arange(len(radii))[:, None], 2 * np.pi * np.arange(_AROUND) / _AROUND
    along = (rows - _OVER_A_CAP).clip(0, _ALONG)
    rise = (rows - _OVER_A_CAP - along) / _OVER_A_CAP * np.pi / 2
    rays = np.stack(np.broadcast_arrays(np.sin(rise), np.cos(rise) * np.cos(around), np.cos(rise) * np.sin(around)), -1)
    smooth = ndimage.gaussian_filter(radii, 1.0, mode=("nearest", "wrap"))
    surface = (along / _ALONG * length)[..., None] * (1, 0, 0) + smooth[..., None] * rays
    normals = unit(cross(np.roll(surface, -1, 1) - np.roll(surface, 1, 1), np.gradient(surface, axis=0)))
    normals[[0, -1]] = rays[[0, -1]]
    return unit(normals + rays * (_MOST_SLANT - (normals * rays).sum(-1, keepdims=True)).clip(min=0))


def _between_cells(table: Array, rows: Array, columns: Array) -> Array:
    row, column = np.minimum(rows.astype(int), len(table) - 2), columns.astype(int)
    up, across = (rows - row)[:, None], (columns - column)[:, None]
    left, right = (table[row, n % _AROUND] * (1 - up) + table[row + 1, n % _AROUND] * up for n in (column, column + 1))
    return left + across * (right - left)
