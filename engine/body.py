"""Runs SAM 3D Body: from a photo and a box to a posed MHR body in front of the camera."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..errors import KinemimeError
from ..motion.rotations import Array
from ..progress import Job, Progress
from .body_crop import GRID, Crop, Intrinsics
from .body_decoder import KEYPOINTS, NO_PROMPT
from .body_file import BodyModel
from .body_pose import CAMERA, EXPRESSION, IDENTITY, TO_CAMERA
from .convnet import sigmoid
from .dinov3 import patches_of
from .mhr import IDENTITIES, Mhr
from .ops import Backend, Ops, Resident, Tensor

_BLOCKS_AT_ONCE = 4  # Fewer could be cancelled sooner, but each group has working memory of its own.
_MOST_KEYPOINT_VERTICES = 2000  # Past this, a copy of their corrective weights costs more than it saves.
_HIPS = [9, 10]


@dataclass(frozen=True)
class Click:
    """Where, in the image's pixels, a keypoint really is."""

    keypoint: int
    x: float
    y: float


@dataclass(frozen=True, eq=False)
class View:
    """All that the decoder needs of one person's crop."""

    box: tuple[float, ...]
    crop: Crop
    context: Array  # [GRID, GRID, width]
    memories: tuple[Resident, ...]  # For each layer.

    def sample(self, shares: Array) -> Array:
        """Read the context at places [n, 2] from -0.5 to 0.5: bilinear, and zero outside."""
        places = (shares + 0.5) * GRID - 0.5
        corners = np.floor(places)[:, None] + [(0, 0), (1, 0), (0, 1), (1, 1)]
        inside = corners.clip(0, GRID - 1).astype(int)
        weights = ((1 - np.abs(places[:, None] - corners)) * (inside == corners)).prod(-1).astype(np.float32)
        return np.einsum("nk,nkc->nc", weights, self.context[inside[..., 1], inside[..., 0]])


@dataclass(frozen=True, eq=False)
class Estimate:
    """Points are in metres, in the camera's axes (x right, y down, z away), and without `translation`."""

    raw: Array  # The decoder's own numbers.
    parameters: Array
    identity: Array
    vertices: Array
    joints: Array
    joint_rotations: Array  # In the world, in MHR's axes.
    keypoints: Array
    pixels: Array  # Of the keypoints.
    translation: Array
    hand_boxes: Array  # Left and right: x0, y0, x1, y1 in pixels.
    hand_logits: Array
    correctives: Array  # Of the rest mesh, in MHR's axes and centimetres.
    box: tuple[float, ...]
    intrinsics: Intrinsics

    def arrays(self) -> dict[str, Array]:
        """Under upstream's names."""
        named = {
            "bbox": self.box,
            "focal_length": self.intrinsics.fx,
            "pred_vertices": self.vertices,
            "pred_joint_coords": self.joints,
            "pred_global_rots": self.joint_rotations,
            "pred_keypoints_3d": self.keypoints,
            "pred_keypoints_2d": self.pixels,
            "pred_cam_t": self.translation,
            "pred_pose_raw": self.raw[:266],
            "global_rot": self.parameters[3:6],
            "body_pose_params": np.pad(self.parameters[6:136], (0, 3)),
            "hand_pose_params": self.raw[339:447],
            "scale_params": self.raw[311:339],
            "shape_params": self.identity,
            "expr_params": self.raw[EXPRESSION],
            "mhr_model_params": self.parameters,
            "lhand_bbox": self.hand_boxes[0],
            "rhand_bbox": self.hand_boxes[1],
        }
        return {name: np.asarray(values, np.float32) for name, values in named.items()}


class _RestMesh:
    """MHR's two large products on a back end, for all vertices or for some."""

    def __init__(self, mhr: Mhr, backend: Backend, which: Array | None = None) -> None:
        dense, chosen = mhr.corrective_weight, slice(None) if which is None else which
        shapes = dense.derived("identity.vectors", mhr.identity_vectors[:, chosen].reshape(IDENTITIES, -1).T)
        base = mhr.base[chosen].ravel()
        if which is not None:
            dense = dense.derived(dense.name, dense.rows((3 * which[:, None] + np.arange(3)).ravel()))

        def network(ops: Ops, identity: Tensor, activations: Tensor) -> Tensor:
            correctives = ops.linear(activations, dense, exact=True)
            return ops.join(ops.linear(identity, shapes, base, exact=True) + correctives, correctives)

        self._mhr, self._run = mhr, backend.compile(network)

    def __call__(self, identity: Array, parameters: Array) -> Array:
        """Return [2, vertices, 3]: the mesh, and the part of it that is correctives."""
        inputs = identity.astype(np.float32), self._mhr.activations(parameters)
        return np.asarray(self._run(*(each[None, None] for each in inputs))).reshape(2, -1, 3)


class Estimator:
    """The model's networks on one back end. Their weights stay in memory as long as this does."""

    def __init__(self, model: BodyModel, backend: Backend) -> None:
        self.model, self.backend = model, backend
        backbone, decoder, prepare = model.backbone, model.decoder, backend.compile
        starts = range(0, len(backbone.blocks), _BLOCKS_AT_ONCE)
        self._embed = prepare(backbone.embed)
        self._groups = [prepare(partial(backbone.through, backbone.blocks[at : at + _BLOCKS_AT_ONCE])) for at in starts]
        self._context = prepare(partial(_context, model))
        self._memories = [prepare(partial(decoder.memory, layer)) for layer in decoder.layers]
        self._tokens, self._first_layer = prepare(decoder.tokens), prepare(decoder.first_layer)
        self._later_layers = [prepare(partial(decoder.later_layer, layer)) for layer in decoder.layers[1:]]
        self._heads, self._hands = prepare(decoder.heads), prepare(decoder.hands)

    def look(self, image: Array, box: Sequence[float], intrinsics: Intrinsics) -> Job[View]:
        """The long part. The image is uint8 [rows, columns, RGB], and the box x0, y0, x1, y1."""
        crop = Crop.around(box, intrinsics)
        x = yield from self.encode(patches_of(crop.pixels(image)))
        context = self._context(x, crop.ray_features()[None])
        memories = tuple(memory(context) for memory in self._memories)
        return View(tuple(map(float, box)), crop, np.asarray(context).reshape(GRID, GRID, -1), memories)

    def encode(self, patches: Array) -> Job[Resident]:
        """Run the backbone up to its last norm."""
        x: Resident = patches
        steps = [self._embed, *self._groups]
        for number, step in enumerate(steps):
            x = step(x)
            yield Progress("Looking at the photo", number, len(steps))
        return x

    def estimate(self, view: View, clicks: Sequence[Click] = (), previous: Estimate | None = None) -> Estimate:
        """Clicks correct a previous estimate. One outside the crop counts as on its edge."""
        prompts = []
        for click in clicks:
            if not (0 <= click.keypoint < KEYPOINTS and np.isfinite([click.x, click.y]).all()):
                raise KinemimeError(f"A click needs a keypoint from 0 to {KEYPOINTS - 1} and a place, unlike {click}.")
            prompts.append([*(view.crop.shares(np.array([click.x, click.y])) + 0.5).clip(0, 1), click.keypoint])
        return self.prompted(view, np.array(prompts or [[0, 0, NO_PROMPT]]), previous.raw if previous else None)

    def prompted(self, view: View, prompts: Array, previous: Array | None = None) -> Estimate:
        """Each prompt is x and y, from 0 to 1 across the crop, and a label."""
        *_, (x, y) = self.layers(view, prompts, previous)
        mhr, tables, crop = self.model.mhr, self.model.tables, view.crop
        parameters, translation = tables.parameters(y), crop.translation(*y[CAMERA])
        states, (rest, correctives) = mhr.states(parameters), self._rest(y[IDENTITY], parameters)
        vertices = mhr.skin(rest, states) * TO_CAMERA
        joints, hands = states.translations * TO_CAMERA, np.asarray(self._hands(x))[0]
        keypoints = tables.keypoints(self._checked(vertices)[tables.keypoint_vertices], joints)
        shares, sizes = sigmoid(hands[:, :2]) - 0.5, sigmoid(hands[:, 2:4]) * crop.side
        centres = shares * crop.side + (crop.x, crop.y)
        return Estimate(
            raw=y,
            parameters=parameters,
            identity=y[IDENTITY],
            vertices=vertices,
            joints=joints,
            joint_rotations=states.rotations,
            keypoints=keypoints,
            pixels=crop.camera.project(keypoints + translation),
            translation=translation,
            hand_boxes=np.hstack([centres - sizes / 2, centres + sizes / 2]),
            hand_logits=hands[:, 4:],
            correctives=correctives,
            box=view.box,
            intrinsics=crop.camera,
        )

    def layers(self, view: View, prompts: Array, previous: Array | None = None) -> Iterator[tuple[Resident, Array]]:
        """Yield the tokens and the estimate after each layer of the decoder."""
        decoder = self.model.decoder
        given = (
            view.crop.condition(),
            decoder.initial if previous is None else previous,
            decoder.encode_prompts(prompts),
        )
        tokens = self._tokens(*(np.array(each, np.float32, ndmin=3) for each in given))
        x = self._first_layer(tokens, view.memories[0])
        yield x, (y := self._read(x))
        for layer, memory in zip(self._later_layers, view.memories[1:], strict=True):
            x = layer(x, tokens, memory, self._feedback(view, y))
            yield x, (y := self._read(x))

    def _read(self, x: Resident) -> Array:
        y = self._checked(np.asarray(self._heads(x)).ravel().astype(float))
        y[EXPRESSION] = 0  # Upstream predicts it, and then ignores it.
        return y

    def _feedback(self, view: View, y: Array) -> Array:
        """Show the next layer where this estimate puts the keypoints."""
        mhr, tables, which = self.model.mhr, self.model.tables, self.model.tables.keypoint_vertices
        parameters = tables.parameters(y)
        rest = self._keypoint_rest(y[IDENTITY], parameters)[0]
        rest = rest if len(rest) == len(which) else rest[which]
        states = mhr.states(parameters)
        keypoints = self._checked(tables.keypoints(mhr.skin(rest, states, which), states.translations) * TO_CAMERA)

        placed = keypoints + view.crop.translation(*y[CAMERA])
        with np.errstate(all="ignore"):  # A point in the camera's plane has no pixel.
            shares = view.crop.shares(view.crop.camera.project(placed))
        valid = (np.abs(shares) <= 0.5).all(1, keepdims=True) & (placed[:, 2:] >= 1e-5)
        shares = np.where(valid, shares, 0)
        parts = [valid, shares, keypoints - keypoints[_HIPS].mean(0), view.sample(shares) * valid]
        return np.concatenate(parts, 1, dtype=np.float32)[None]

    @cached_property
    def _rest(self) -> _RestMesh:
        return _RestMesh(self.model.mhr, self.backend)

    @cached_property
    def _keypoint_rest(self) -> _RestMesh:
        which = self.model.tables.keypoint_vertices
        few = 0 < len(which) <= _MOST_KEYPOINT_VERTICES
        return _RestMesh(self.model.mhr, self.backend, which) if few else self._rest

    def _checked(self, values: Array) -> Array:
        if not np.isfinite(values).all():
            cure = "Try the precision exact, or" if self.backend.fast else "Its weights are damaged:"
            raise KinemimeError(f"The model in {self.model.folder} gave no numbers. {cure} download it again.")
        return values


def _context(model: BodyModel, ops: Ops, x: Tensor, rays: Tensor) -> Tensor:
    return model.decoder.context(ops, model.backbone.features(ops, x), rays)
