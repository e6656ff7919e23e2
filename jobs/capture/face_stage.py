"""The stage that reads a person's head direction, gaze and expression."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ...bodies.capture import expression
from ...bodies.capture.face_model import RIGID, face_model, with_true_brows
from ...bodies.capture.picture import Picture
from ...bodies.person import Body, Camera
from ...engine.mediapipe.detector import LEAST_SCORE
from ...engine.mediapipe.draft import NAMES, Landmarks
from ...engine.mediapipe.face import FaceLandmarks
from ...engine.mediapipe.regions import Region
from ...motion.clip import noted
from ...motion.rotations import Array, swing
from . import loaded_networks, parts

LEAST_SIZE = 40  # Pixels from the forehead to the chin, for an expression. Half of that shows the head's direction.
_MOST_TURNED = np.radians(48)  # Beyond this, the network sees less of a turn than there is, and guesses the far side.
_SMALL = f"too small to read (under {LEAST_SIZE} pixels from forehead to chin)"
_TURNED, _HIDDEN, _UNSEEN = "turned too far away", "behind a hand", "hidden, turned away or too small"
_NOSE_TIP, _FEATURES = 4, [13, 159, 386]  # The latter are the mouth and the eyes.
_HANDS = [NAMES.index(f"{side}_{part}") for side in parts.SIDES for part in ("little", "index", "thumb")]
_EARS = [NAMES.index(f"{side}_ear") for side in parts.SIDES]
_CHECK_EVERY = 4  # Frames from one search to the next. The face's own network goes on seeing one that is covered.
_MOST_FACES = 4  # Those that are looked at when it is not known where the person's head is.


@dataclass(frozen=True, eq=False)
class SeenFace:
    nose: Array  # In pixels.
    centre: Array
    size: float
    turn: Array  # From facing the viewer.
    moves: Array
    fault: str | None  # Why the expression cannot be read.

    @property
    def shows_direction(self) -> bool:
        return bool(self.size >= LEAST_SIZE / 2 and self.turn[2, 2] >= np.cos(_MOST_TURNED))

    @classmethod
    def of(cls, face: FaceLandmarks, image: Array, person: Landmarks | None) -> "SeenFace":
        landmarks = with_true_brows(np.column_stack([face.pixels, face.depths]), image)
        (turn,), (moves,) = face_model().read(landmarks[None])
        faults = {
            _SMALL: face.size < LEAST_SIZE,
            _TURNED: turn[2, 2] < np.cos(_MOST_TURNED),
            _HIDDEN: person is not None and _is_covered(face, person),
        }
        fault = next((fault for fault, holds in faults.items() if holds), None)
        return cls(
            face.pixels[_NOSE_TIP].copy(), face.pixels[RIGID].mean(0), face.size, turn, moves.astype(np.float32), fault
        )


def _is_covered(face: FaceLandmarks, person: Landmarks) -> bool:
    """The network draws a whole face even when a hand is in front of it."""
    apart = np.linalg.norm(person.pixels[_HANDS, None] - face.pixels[_FEATURES], axis=-1).min(1)
    in_front = person.metres[_HANDS, 2] < person.metres[_EARS, 2].mean()
    return bool(((apart < 0.25 * face.size) & in_front & (person.visibility[_HANDS] > 0.5)).any())


class FaceStage:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self._last: list[FaceLandmarks] = []
        self._looks: list[list[SeenFace]] = []
        self._photo: Picture | None = None

    def look(self, picture: Picture, person: Landmarks | None) -> None:
        self._photo = picture if person is None and not self._looks else None
        if person is None:
            faces = parts.all_faces(picture, self._last, _MOST_FACES)
        else:
            last = next(iter(self._last), None)
            face = parts.followed_face(picture, last) if last and len(self._looks) % _CHECK_EVERY else None
            faces = [face] if (face := face or parts.face(picture, person, last)) else []
        if not self._last:  # A second look, framed by the first, is more exact.
            faces = [loaded_networks.face().landmarks(picture.pixels, face.next_region) for face in faces]
        self._last = faces
        self._looks.append([SeenFace.of(face, picture.pixels, person) for face in faces])

    def apply(self, body: Body) -> Body:
        if not expression.has_neck(body):
            return body
        clip, camera = body.clip, body.camera
        noses = expression.nose(body, clip)
        own = _own(self._looks, camera.project(noses))
        if self._photo and not own:  # Only the body shows where to look for a small face.
            zoom = camera.focal / float(np.linalg.norm(noses[0] - camera.position))
            own = _own([_near(self._photo.pixels, camera.project(noses[0]), zoom)], camera.project(noses))
        if heads := {frame: face for frame, face in own.items() if face.shows_direction}:
            turns = head_turns(camera, list(heads.values()))
            clip = noted(expression.with_head(body, turns, np.array(list(heads))), head=True)
        if read := {frame: face for frame, face in own.items() if not face.fault}:
            moves, sizes = (
                np.array([face.moves for face in read.values()]),
                np.array([face.size for face in read.values()]),
            )
            clip = replace(clip, face=expression.expressions(moves, sizes, np.array(list(read)), clip.frames, clip.fps))
        self.notes = _notes([own[frame].fault if frame in own else _UNSEEN for frame in range(clip.frames)])
        return replace(body, clip=clip)


def head_turns(camera: Camera, faces: list[SeenFace]) -> Array:
    """In the world. Near the picture's edge, the viewer looks at a slant."""
    offsets = (np.array([face.centre for face in faces]) - np.divide(camera.size, 2)) * (1, -1)
    slants = swing(np.array([0, 0, -1.0]), np.column_stack([offsets, np.full(len(faces), -camera.focal)]))
    return camera.axes @ slants @ np.array([face.turn for face in faces])


def _near(image: Array, nose: Array, zoom: float) -> list[SeenFace]:
    """`zoom` is in pixels to a metre."""
    networks = loaded_networks.face()
    regions = networks.detect(image, Region(nose[0], nose[1], 0.6 * zoom))[:_MOST_FACES]
    faces = [networks.landmarks(image, networks.landmarks(image, region).next_region) for region in regions]
    return [SeenFace.of(face, image, None) for face in faces if face.score >= LEAST_SCORE]


def _own(looks: list[list[SeenFace]], noses: Array) -> dict[int, SeenFace]:
    """By frame, the face that is where the body's nose is. Any other is a bystander's."""
    own = {}
    for frame, (faces, nose) in enumerate(zip(looks, noses, strict=True)):
        misses = [np.linalg.norm(face.nose - nose) / face.size for face in faces]
        if misses and min(misses) < 0.8:
            own[frame] = faces[int(np.argmin(misses))]
    return own


def _notes(faults: list[str | None]) -> list[str]:
    counts = Counter(filter(None, faults))
    if counts.total() <= 0.05 * len(faults):
        return []
    fault = counts.most_common(1)[0][0]
    if counts.total() == len(faults):
        return [f"The face is {fault}, so it stays relaxed."]
    return [f"The face relaxes in {counts.total()} of {len(faults)} frames, mostly because it is {fault}."]
