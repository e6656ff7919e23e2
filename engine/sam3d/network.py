"""Runs SAM 3D Body: from a photo and a box to a posed MHR body in front of the camera."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...errors import KinemimeError
from ...motion.rotations import Array
from ...progress import Job, Progress
from ..mediapipe.layers import sigmoid
from ..mhr.points import Keypoints, Mesh
from ..ops import Backend, Ops, Resident, Tensor
from .crop import GRID, Crop, Intrinsics
from .decoder import KEYPOINTS, NO_PROMPT
from .dinov3 import patches_of
from .estimate import Estimate
from .loading import BodyModel
from .pose import CAMERA, EXPRESSION, IDENTITY, TO_CAMERA, with_wrists_and_neck

__all__ = ["Click", "CropFeatures", "Estimate", "Estimator"]

# Smaller groups would cancel sooner, but each needs its own working memory, and each GPU call takes time.
_BLOCKS_AT_ONCE, _BLOCKS_AT_ONCE_ON_GPU = 4, 16
_CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
_HIPS = [9, 10]


@dataclass(frozen=True)
class Click:
    """Where, in the image's pixels, a keypoint really is."""

    keypoint: int
    x: float
    y: float


@dataclass(frozen=True, eq=False)
class CropFeatures:
    """All that the decoder needs of one person's crop."""

    box: tuple[float, ...]
    crop: Crop
    context: Array  # [GRID, GRID, width]
    memories: Resident  # Of all the layers.

    def sample(self, shares: Array) -> Array:
        """Read the context at places [n, 2] from -0.5 to 0.5: bilinear, and zero outside."""
        places = (shares + 0.5) * GRID - 0.5
        corners = np.floor(places)[:, None] + _CORNERS
        inside = corners.clip(0, GRID - 1).astype(int)
        weights = ((1 - np.abs(places[:, None] - corners)) * (inside == corners)).prod(-1).astype(np.float32)
        rows = self.context.reshape(GRID * GRID, -1).take(inside @ (1, GRID), 0)
        return (weights[:, None] @ rows)[:, 0]


class Estimator:
    """The model's networks on one back end. Their weights stay in memory as long as this does."""

    def __init__(self, model: BodyModel, backend: Backend) -> None:
        self.model, self.backend = model, backend
        backbone, decoder, prepare = model.backbone, model.decoder, backend.compile
        count = _BLOCKS_AT_ONCE_ON_GPU if backend.batch_tokens > 4 * GRID * GRID else _BLOCKS_AT_ONCE
        groups = [backbone.blocks[start : start + count] for start in range(0, len(backbone.blocks), count)]
        self._embed = prepare(backbone.embed)
        self._groups = [prepare(partial(backbone.through, blocks)) for blocks in groups]
        self._context, self._memories = prepare(partial(_context, model)), prepare(decoder.memories)
        self._tokens, self._first_layer = prepare(decoder.tokens), prepare(decoder.first_layer)
        self._later_layers = [prepare(partial(decoder.later_layer, number)) for number in range(1, len(decoder.layers))]
        self._heads, self._hands = prepare(decoder.heads), prepare(decoder.hands)

    def look(self, image: Array, box: Sequence[float], intrinsics: Intrinsics) -> Job[CropFeatures]:
        """The slow part. The image is uint8 [rows, columns, RGB], and the box x0, y0, x1, y1."""
        crop = Crop.around(box, intrinsics)
        return (yield from self.look_at(crop.pixels(image), crop, box))

    def look_at(self, pixels: Array, crop: Crop, box: Sequence[float]) -> Job[CropFeatures]:
        """The same for a crop that is cut out already."""
        x = yield from self.encode(patches_of(pixels))
        context = self._context(x, crop.ray_features()[None])
        memories = self._memories(context)
        return CropFeatures(tuple(map(float, box)), crop, np.asarray(context).reshape(GRID, GRID, -1), memories)

    def encode(self, patches: Array) -> Job[Resident]:
        """Run the backbone up to its last norm."""
        x: Resident = patches
        steps = [self._embed, *self._groups]
        for number, step in enumerate(steps):
            x = step(x)
            yield Progress("Looking at the photo", number, len(steps))
        return x

    def estimate(self, view: CropFeatures, clicks: Sequence[Click] = (), previous: Estimate | None = None) -> Estimate:
        """Clicks correct a previous estimate. One outside the crop counts as on its edge."""
        prompts = []
        for click in clicks:
            if not (0 <= click.keypoint < KEYPOINTS and np.isfinite([click.x, click.y]).all()):
                raise KinemimeError(f"A click needs a keypoint from 0 to {KEYPOINTS - 1} and a position, not {click}.")
            prompts.append([*(view.crop.shares(np.array([click.x, click.y])) + 0.5).clip(0, 1), click.keypoint])
        return self.prompted(view, np.array(prompts or [[0, 0, NO_PROMPT]]), previous.raw if previous else None)

    def prompted(self, view: CropFeatures, prompts: Array, previous: Array | None = None) -> Estimate:
        """Each prompt is x and y, from 0 to 1 across the crop, and a label."""
        *_, (x, y) = self.layers(view, prompts, previous)
        crop, parameters = view.crop, self.model.tables.parameters(y)
        translation, hands = crop.translation(*y[CAMERA]), np.asarray(self._hands(x))[0]
        states, activations = self.model.mhr.pose(parameters)
        vertices, correctives = self._mesh(y[IDENTITY], states, activations)
        keypoints = self._keypoints.of_mesh(self._checked(vertices), states) * TO_CAMERA
        shares, sizes = sigmoid(hands[:, :2]) - 0.5, sigmoid(hands[:, 2:4]) * crop.side
        centres = shares * crop.side + (crop.x, crop.y)
        return Estimate(
            raw=y,
            parameters=parameters,
            identity=y[IDENTITY],
            vertices=vertices * TO_CAMERA,
            joints=states.translations * TO_CAMERA,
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

    def with_details(self, arrays: Mapping[str, Array], parameters: Array) -> dict[str, Array]:
        """Those of an estimate's arrays, but for its pixels, that change with other hands and another neck."""
        states, activations = self.model.mhr.pose(parameters)
        vertices = self._checked(self._mesh(arrays["shape_params"], states, activations)[0])
        changed = {
            "pred_vertices": vertices * TO_CAMERA,
            "pred_joint_coords": states.translations * TO_CAMERA,
            "pred_global_rots": states.rotations,
            "pred_keypoints_3d": self._keypoints.of_mesh(vertices, states) * TO_CAMERA,
            "pred_pose_raw": with_wrists_and_neck(arrays["pred_pose_raw"], parameters),
            "body_pose_params": np.pad(parameters[6:136], (0, 3)),
            "hand_pose_params": self.model.tables.hand_numbers(parameters),
            "mhr_model_params": parameters,
        }
        return {name: values.astype(np.float32) for name, values in changed.items()}

    def layers(
        self, view: CropFeatures, prompts: Array, previous: Array | None = None
    ) -> Iterator[tuple[Resident, Array]]:
        """Yield the tokens and the estimate after each layer of the decoder."""
        decoder = self.model.decoder
        given = (
            view.crop.condition(),
            decoder.initial if previous is None else previous,
            decoder.encode_prompts(prompts),
        )
        tokens = self._tokens(*(np.array(each, np.float32, ndmin=3) for each in given))
        x = self._first_layer(tokens, view.memories)
        yield x, (y := self._read(x))
        for layer in self._later_layers:
            x = layer(x, tokens, view.memories, self._feedback(view, y))
            yield x, (y := self._read(x))

    def _read(self, x: Resident) -> Array:
        y = self._checked(np.asarray(self._heads(x)).ravel().astype(float))
        y[EXPRESSION] = 0  # Upstream predicts it, and then ignores it.
        return y

    def _feedback(self, view: CropFeatures, y: Array) -> Array:
        """Show the next layer where this estimate puts the keypoints."""
        pose = self.model.mhr.pose(self.model.tables.parameters(y))
        keypoints = self._checked(self._keypoints(y[IDENTITY], *pose) * TO_CAMERA)
        placed = keypoints + view.crop.translation(*y[CAMERA])
        with np.errstate(all="ignore"):  # A point in the camera's plane has no pixel.
            shares = view.crop.shares(view.crop.camera.project(placed))
        valid = (np.abs(shares) <= 0.5).all(1, keepdims=True) & (placed[:, 2:] >= 1e-5)
        shares = np.where(valid, shares, 0)
        parts = [valid, shares, keypoints - keypoints[_HIPS].mean(0), view.sample(shares) * valid]
        return np.concatenate(parts, 1, dtype=np.float32)[None]

    @cached_property
    def _mesh(self) -> Mesh:
        return Mesh(self.model.mhr, self.backend)

    @cached_property
    def _keypoints(self) -> Keypoints:
        return Keypoints(self.model.mhr, self.backend, self.model.tables.keypoint_mapping)

    def _checked(self, values: Array) -> Array:
        if not np.isfinite(values).all():
            cure = "Try the precision exact, or" if self.backend.fast else "Its weights are damaged:"
            raise KinemimeError(f"The model in {self.model.folder} gave invalid values. {cure} download it again.")
        return values


def _context(model: BodyModel, ops: Ops, x: Tensor, rays: Tensor) -> Tensor:
    return model.decoder.context(ops, model.backbone.features(ops, x), rays)
