"""A person from a photo or a video: a skinned mesh, its pose, and the camera that lines it up with the picture."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..motion.clip import Clip, with_rotations
from ..motion.rotations import Array, rotate
from .mannequin import SkinnedMesh
from .mannequin.anatomy import Side

Box = tuple[float, float, float, float]  # Left, top, right and bottom, in pixels.
Pixel = tuple[float, float]  # From the top left corner of the upright picture.

# The joints that can be dragged, each with its number among SAM 3D Body's 70 keypoints and the draft's 33 landmarks.
POINTS = {
    "nose": (0, 0),
    "left_shoulder": (5, 11),
    "right_shoulder": (6, 12),
    "left_elbow": (7, 13),
    "right_elbow": (8, 14),
    "left_wrist": (62, 15),
    "right_wrist": (41, 16),
    "left_hip": (9, 23),
    "right_hip": (10, 24),
    "left_knee": (11, 25),
    "right_knee": (12, 26),
    "left_ankle": (13, 27),
    "right_ankle": (14, 28),
    "left_toe": (15, 31),
    "right_toe": (18, 32),
}
FLIP = np.array([1.0, -1.0, -1.0])  # Between a camera's axes and the networks': x right, y down, z away.
_UNMOVED = 1e-6  # In metres, and in radians.
SOMA_SIDES = Side(12, 13, 14, 67, 68, 69, 70), Side(40, 41, 42, 72, 73, 74, 75)
MHR_SIDES = Side(74, 75, 77, 1, 2, 4, 7), Side(38, 39, 41, 17, 18, 20, 23)


@dataclass(frozen=True, eq=False)
class CameraPath:
    """Where a moving camera is, in each frame of its body's clip."""

    axes: Array  # [frames, 3, 3]
    positions: Array  # [frames, 3]


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera, centred on the picture. By default it is at the origin and looks along -Z.

    One that moves has a `path`. Its own axes and position are then those of the first frame.
    """

    size: tuple[int, int]  # Width and height, in pixels.
    focal: float  # In pixels.
    axes: Array = field(default_factory=lambda: np.eye(3))  # In columns: to the right, up, and back, as in Blender.
    position: Array = field(default_factory=lambda: np.zeros(3))
    path: CameraPath | None = None

    def along(self, axes: Array, positions: Array) -> "Camera":
        """The same lens with these axes [frames, 3, 3] and positions [frames, 3]. If they never change, it is still."""
        moves = max(np.ptp(axes, axis=0).max(), np.ptp(positions, axis=0).max()) > _UNMOVED
        return replace(self, axes=axes[0], position=positions[0], path=CameraPath(axes, positions) if moves else None)

    def at(self, frame: int) -> "Camera":
        """A still camera that sees what this one sees in a frame."""
        return Camera(self.size, self.focal, self.path.axes[frame], self.path.positions[frame]) if self.path else self

    def moved(self, turn: Array, shift: Array, scale: float = 1.0) -> "Camera":
        """Scale its way about the origin, turn it about the origin, and then shift it."""
        path = self.path and CameraPath(turn @ self.path.axes, scale * self.path.positions @ turn.T + shift)
        return replace(self, axes=turn @ self.axes, position=scale * turn @ self.position + shift, path=path)

    def project(self, points: Array) -> Array:
        """Give the pixels [..., 2] of points [..., 3] in the world."""
        seen = (points - self.position) @ self.axes * FLIP
        return self.focal * seen[..., :2] / np.maximum(seen[..., 2:], 1e-3) + np.divide(self.size, 2)


@dataclass(frozen=True, eq=False)
class Body:
    """In a clip's world: Y up, in metres, with the floor at y = 0. `clip.origin` names the model."""

    clip: Clip  # One frame for a photo.
    figure: SkinnedMesh  # At rest, with the person's proportions. Without correctives.
    camera: Camera
    box: Box
    correctives: Array | None = None  # [vertices, 3], added to the rest mesh before skinning. They suit this pose only.
    uvs: Array | None = None  # [faces, corners, 2]. MHR's faces have three corners, and the human's have four.
    estimate: dict[str, Array] = field(default_factory=dict)  # The first frame, under SAM 3D Body's keys.
    shape: dict[str, float] | None = None  # The human's settings by name. The mannequin and MHR have none.
    texture: bytes | None = None  # An sRGB PNG or JPEG for `uvs`.

    @property
    def is_human(self) -> bool:
        return self.shape is not None

    @property
    def is_draft(self) -> bool:
        """The human or the mannequin, on SOMA's 77 joints. Otherwise it is SAM 3D Body's MHR."""
        return self.is_human or bool(self.figure.materials.any())

    @property
    def is_mannequin(self) -> bool:
        return self.is_draft and not self.is_human

    @property
    def height(self) -> float:
        """At rest, from the soles to the crown."""
        return float(np.ptp(self.figure.vertices[:, 1]))

    @property
    def sides(self) -> tuple[Side, Side]:
        """The joints of the left and of the right limbs."""
        return SOMA_SIDES if self.is_draft else MHR_SIDES

    @cached_property
    def vertices(self) -> Array:
        """[vertices, 3], posed as in the first frame."""
        rest = self.figure.vertices if self.correctives is None else self.figure.vertices + self.correctives
        skinning = self.figure.skinning(self.clip.world_rotations[0], self.clip.positions[0])
        return rotate(skinning[..., :3], rest) + skinning[..., 3]

    @property
    def points(self) -> dict[str, Pixel]:
        """Where each of POINTS is in the picture. One that the picture cuts off lies outside it."""
        pixels = self.estimate["pred_keypoints_2d"].tolist()
        return {name: tuple(pixels[keypoint]) for name, (keypoint, _) in POINTS.items()}

    @property
    def landmarks(self) -> dict[str, Pixel]:
        """The POINTS that the draft saw clearly in a photo, and where."""
        if "landmark_pixels" not in self.estimate:
            return {}
        pixels, visibility = self.estimate["landmark_pixels"].tolist(), self.estimate["landmark_visibility"]
        return {name: tuple(pixels[mark]) for name, (_, mark) in POINTS.items() if visibility[mark] > 0.5}

    def moved(self, turn: Array, shift: Array) -> "Body":
        """Turn body and camera together about the origin, then shift them, so that the picture stays the same."""
        clip = with_rotations(self.clip, 0, turn @ self.clip.rotations[:, 0])
        clip = replace(clip, root_positions=clip.root_positions @ turn.T + shift)
        return replace(self, clip=clip, camera=self.camera.moved(turn, shift))

    def scaled(self, factor: float) -> "Body":
        """Scale the body and its distance from the camera together, so that the picture stays the same."""
        clip, figure, shape, eye = self.clip, self.figure, self.shape, self.camera.position
        name = (
            "mannequin" if clip.skeleton.is_built_in else clip.skeleton.name
        )  # It is no longer the built-in skeleton.
        skeleton = replace(clip.skeleton, name=name, offsets=factor * clip.skeleton.offsets)
        return replace(
            self,
            clip=replace(clip, skeleton=skeleton, root_positions=eye + factor * (clip.root_positions - eye)),
            camera=self.camera.moved(np.eye(3), (1 - factor) * eye, factor),
            figure=replace(figure, joints=factor * figure.joints, vertices=factor * figure.vertices),
            correctives=None if self.correctives is None else factor * self.correctives,
            shape=shape and shape | {"height": factor * shape["height"], "weight": factor**3 * shape["weight"]},
        )
