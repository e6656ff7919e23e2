"""Draws the squares that MediaPipe's network is shown, for a thousand shots at once. A person is a cloud of points."""

import torch
from torch import Tensor
from torch.nn import functional

from ...bodies.capture.world.features import ROWS, cross, unit
from ...motion.rotations import Array
from .draws import chance, log_uniform, product, turned, uniform
from .scenes import Cast, Scenes, slopes_of

SIZE = 256
_POINTS = 2**16
_DEPTHS, _DEPTH_STEP = 255, 0.008  # A point's depth and its number fit in one float32 together.
_NOTHING = float(_DEPTHS * _POINTS)
_LOOSEST = 0.03, 0.03, 0.012, 0.025  # Metres by which a shirt, trousers, shoes and hair stand off.
_SUIT, _LIPS = 1, 2  # Of the human's materials. The skin is 0.


class Wardrobe:
    """Points all over the humans' skin."""

    def __init__(self, props: dict[str, Array]) -> None:
        vertices, faces = torch.tensor(props["vertices"]).float(), torch.tensor(props["faces"]).long()
        corners = vertices[:, faces]
        facing = cross(torch, corners[:, :, 2] - corners[:, :, 0], corners[:, :, 3] - corners[:, :, 1])
        normals = torch.zeros_like(vertices).index_add_(1, faces.flatten(), facing.repeat_interleave(4, 1))
        areas = facing[0].norm(dim=-1).cumsum(0)
        face = torch.searchsorted(areas / areas[-1], (torch.arange(_POINTS) + 0.5) / _POINTS)
        u, v = (torch.arange(_POINTS) * torch.tensor([[0.75488], [0.56984]])) % 1  # These spread evenly.
        shares = torch.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v], -1)[..., None]
        self.points, self.normals, self.weights = (
            (each[..., faces[face], :] * shares).sum(-2)
            for each in (vertices, unit(normals), torch.tensor(props["weights"]).float())
        )
        self._materials, self._palette = torch.tensor(props["materials"]).long()[face], torch.tensor(props["palette"])
        self._eye = torch.tensor(props["joints"][0, 8])

    def dressed(self, cast: Cast, each: int) -> tuple[Tensor, Tensor]:
        """The points of each person, with loose clothes and hair, and the colours [shots, points, 3] in each shot."""
        count, (x, y, z) = len(cast.source), self.points[0].T
        is_body, is_arm = self._materials <= _SUIT, (x.abs() > 0.2) & (y > 0.2)
        waist = uniform(-0.15, 0.12, count, 1)
        shirt = (
            (y > waist)
            & ((y < uniform(0.38, 0.46, count, 1)) | (x.abs() > 0.09) & (y < 0.5))
            & (x.abs() < uniform(0.15, 0.8, count, 1).clamp(max=0.66))
        )
        shirt &= chance(0.93, count, 1)
        trousers = (y <= waist) & (y > uniform(-1.4, -0.2, count, 1)) & ~is_arm
        shoes = (y < -0.87) & chance(0.85, count, 1)
        above, ahead = y - self._eye[1], z - self._eye[2]
        hair = (above > uniform(0.045, 0.08, count, 1)) | ((ahead < -0.085) & (above > -uniform(0.02, 0.14, count, 1)))
        parts = [shirt & is_body, trousers, shoes, hair & is_body & chance(0.93, count, 1)]
        loose = (torch.rand(count, len(parts)) ** 2 * torch.tensor(_LOOSEST))[:, None] @ torch.stack(parts, 1).float()
        points = cast.scale * (self.points[cast.source] + loose.mT * self.normals[cast.source])

        shots = count * each
        skin = torch.tensor([0.94, 0.77, 0.67]).lerp(torch.tensor([0.36, 0.23, 0.17]), torch.rand(shots, 1, 1) ** 1.5)
        colours = torch.where(is_body[:, None], skin, self._palette[self._materials])
        colours = torch.where((self._materials == _LIPS)[:, None], skin * torch.tensor([0.88, 0.62, 0.64]), colours)
        for part, brightest, vivid in zip(parts, (1, 0.7, 1, 0.5), (0.9, 0.5, 0.3, 0.15), strict=True):
            tint = 1 - vivid * torch.rand(shots, 1, 1) * 1.5 * torch.rand(shots, 1, 3)
            waves = (
                (self.points[0] @ (torch.randn(shots, 3, 2) * log_uniform(10, 120, shots, 1, 1))).sin().prod(-1, True)
            )
            cloth = uniform(0.06, brightest, shots, 1, 1) * tint * (1 + 0.5 * torch.rand(shots, 1, 1) ** 3 * waves)
            colours = torch.where(part.repeat_interleave(each, 0)[..., None], cloth, colours)
        return points, colours.clamp(0, 1)


class Studio:
    """A region is [shots, 4]: its centre and side in slopes, and its clockwise turn."""

    def __init__(self, wardrobe: Wardrobe, cast: Cast, scenes: Scenes, kind: torch.dtype) -> None:
        count, people = len(scenes.hips), len(cast.source)
        self._scenes, self._rest, self._kind = scenes, cast.rest.repeat_interleave(count // people, 0), kind
        points, colours = wardrobe.dressed(cast, count // people)
        self._colours = colours.mT.to(kind).contiguous()
        self._skin, self._normals = (
            (wardrobe.weights[..., None] * functional.pad(each, (0, 1), value=last)[:, :, None]).flatten(2).mT.to(kind)
            for each, last in ((points, 1), (unit(wardrobe.normals[cast.source]), 0))
        )
        self._sun = unit(torch.randn(count, 1, 3) * 0.6 + torch.tensor([0, 0.7, 0.7])).to(kind)
        self._ambient, self._exposure = uniform(0.25, 0.75, count, 1).to(kind), uniform(0.75, 1.25, count, 1).to(kind)
        self._blur, self._grain = torch.rand(count, 1, 1, 1), 0.02 * torch.rand(count, 1, 1, 1) ** 2
        self._behind = _backgrounds(count)
        # Something in front, still or passing, and somebody else who passes behind.
        middle = slopes_of(scenes.seen(scenes.joints[:, :, :1]))[:, ROWS // 2]
        metre = 1 / (scenes.hips - scenes.eye)[:, ROWS // 2].norm(dim=-1)[:, None, None]
        time = torch.linspace(-1, 1, ROWS)[:, None]
        passing = chance(0.4, count, 1, 1) * time * torch.randn(count, 1, 2) * torch.tensor([2, 0.1])
        self._obstacle = middle + metre * (0.45 * torch.randn(count, 1, 2) + torch.tensor([0, 0.4]) + passing)
        self._obstacle_size = metre[:, 0] * log_uniform(0.1, 0.7, count, 2) * chance(0.25, count, 1)
        self._obstacle_colour = torch.rand(count, 1, 1, 1) * uniform(0.6, 1, count, 3, 1, 1)
        self._stranger = (time * torch.randn(count, 1, 2) * 2 + 0.4 * torch.randn(count, 1, 2)) * torch.tensor([1, 0.1])
        self._stranger += 99 * chance(0.82, count, 1, 1)

    def squares(self, row: int, regions: Tensor) -> Tensor:
        """[shots, 3, SIZE, SIZE], from 0 to 1."""
        person, count = self._person(row, regions), len(regions)
        steps = torch.arange(SIZE) / SIZE
        shares = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).reshape(1, -1, 2)
        corner = self._scenes.corner[:, None]
        slopes = to_slopes(regions, shares).clamp(-corner, corner)  # Beyond the picture, its edge repeats.
        grid = (2 * to_shares(regions, slopes) + 1 / SIZE - 1).reshape(count, SIZE, SIZE, 2)
        slopes = slopes.reshape(grid.shape)
        image = functional.grid_sample(
            self._behind, slopes / corner[:, None], padding_mode="border", align_corners=False
        )
        for layer, places in (
            (person.roll(count // 2, 0), 1.15 * grid + self._stranger[:, row, None, None]),
            (person, grid),
        ):
            sampled = functional.grid_sample(layer, places, align_corners=False)
            image = torch.addcmul(sampled[:, :3], image, 1 - sampled[:, 3:])
        is_hidden = ((slopes - self._obstacle[:, row, None, None]).abs() < self._obstacle_size[:, None, None]).all(-1)
        image = torch.where(is_hidden[:, None], self._obstacle_colour, image)
        image = image.lerp(functional.avg_pool2d(image, 3, 1, 1, count_include_pad=False), self._blur)
        return image.addcmul_(self._grain, torch.randn(1, 1, SIZE, SIZE)).clamp_(0, 1)

    def _person(self, row: int, regions: Tensor) -> Tensor:
        """Red, green, blue and alpha."""
        scenes, count = self._scenes, len(regions)
        axes = scenes.axes[:, row]
        turns = product(axes.mT[:, None], scenes.turns[:, row])
        shifts = scenes.joints[:, row] @ axes - turned(turns, self._rest)
        skinning = torch.cat([turns, shifts[..., None]], -1).transpose(1, 2).reshape(len(self._skin), -1, 120)
        points, normals = (
            (skinning.to(self._kind) @ each).reshape(count, 3, -1) for each in (self._skin, self._normals)
        )
        x, y, z = (points + axes.mT @ (scenes.hips - scenes.eye)[:, row, :, None]).unbind(1)

        (centre_x, centre_y, side, angle), zoom = regions.T[..., None], -1 / z.clamp(max=-0.1)
        right, down = x * zoom - centre_x, -y * zoom - centre_y
        cos, sin = SIZE * angle.cos() / side, SIZE * angle.sin() / side
        column, line = (
            (a * right + b * down + SIZE / 2 + 1).round_().clamp_(0, SIZE + 1) for a, b in ((cos, sin), (-sin, cos))
        )
        depths = (_DEPTHS // 2 - points[:, 2].float() / _DEPTH_STEP).round_().clamp_(0, _DEPTHS - 1)
        keys = torch.full((count, (SIZE + 2) ** 2), _NOTHING)
        keys.scatter_reduce_(1, (line * (SIZE + 2) + column).long(), depths * _POINTS + torch.arange(_POINTS), "amin")
        keys = keys.reshape(count, 1, SIZE + 2, SIZE + 2)[..., 1:-1, 1:-1]
        closed = functional.max_pool2d(-functional.max_pool2d(-keys, 3, 1, 1), 3, 1, 1)  # No point hit some pixels.
        keys = torch.where(keys - closed > 4 * _POINTS, closed, keys).flatten(2)

        light = self._exposure * (self._ambient + (1 - self._ambient) * (self._sun @ normals)[:, 0].clamp(min=0))
        colours = (self._colours * light[:, None]).gather(2, (keys % _POINTS).long().expand(-1, 3, -1))
        alpha = (keys < _NOTHING).float()
        return torch.cat([colours * alpha, alpha], 1).reshape(count, 4, SIZE, SIZE)


def _backgrounds(count: int) -> Tensor:
    """Blotches and tiles of several sizes."""
    image = uniform(0.25, 0.8, count, 1, 1, 1) + 0.06 * torch.randn(count, 3, 1, 1)
    for cells, mode in ((3, "bilinear"), (7, "nearest"), (19, "nearest"), (48, "bilinear")):
        noise = torch.randn(count, 1, cells, cells) + 0.35 * torch.randn(count, 3, cells, cells)
        image = image + 0.14 * torch.rand(count, 1, 1, 1) ** 2 * functional.interpolate(noise, (SIZE, SIZE), mode=mode)
    return image.clamp(0, 1)


def spun(vectors: Tensor, angles: Tensor) -> Tensor:
    """Turn [shots, n, 2] clockwise."""
    cos, sin = angles.cos()[:, None, None], angles.sin()[:, None, None]
    return vectors * cos + vectors.flip(-1) * (sin * torch.tensor([-1.0, 1]))


def to_slopes(regions: Tensor, shares: Tensor) -> Tensor:
    return spun(shares - 0.5, regions[:, 3]) * regions[:, None, 2:3] + regions[:, None, :2]


def to_shares(regions: Tensor, slopes: Tensor) -> Tensor:
    return spun(slopes - regions[:, None, :2], -regions[:, 3]) / regions[:, None, 2:3] + 0.5
