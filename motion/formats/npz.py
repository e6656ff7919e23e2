"""Kimodo's .npz: NVIDIA's arrays, with the skeleton, the frame rate and the clip's origin beside them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...files import parse_json
from ..clip import Clip, Origin, with_fingers
from ..face import ARKIT, Face
from ..rotations import Array, inverse
from ..skeleton import BUILT_IN, Skeleton, built_in
from .npy import write_archive
from .parts import FPS, Unreadable, assemble, check_counts, frame_rate, numbers

VERSION = 1


def write(clip: Clip, path: Path) -> None:
    write_archive(path, **arrays_of(clip))


def arrays_of(clip: Clip) -> dict[str, Any]:
    clip = with_fingers(clip)
    skeleton = clip.skeleton
    # SOMA's files have a third column for each foot, the toe's end, which repeats the toe.
    columns = [0, 1, 1, 2, 3, 3] if skeleton is built_in("soma77") else [0, 1, 2, 3]
    face = {"face_names": np.array(list(clip.face)), "face_weights": np.array([*clip.face.values()], np.float32).T}
    return {
        "posed_joints": clip.positions.astype(np.float32),
        "local_rot_mats": clip.rotations.astype(np.float32),
        "global_rot_mats": clip.world_rotations.astype(np.float32),
        "root_positions": clip.root_positions.astype(np.float32),
        "foot_contacts": clip.contacts[:, columns].astype(bool),
        "joint_names": np.array(skeleton.names),
        "joint_parents": np.array(skeleton.parents, np.int32),
        "joint_offsets": skeleton.offsets,
        "fps": np.float64(clip.fps),
        "origin": np.array(json.dumps(asdict(clip.origin))),
        "kinemime_version": np.int32(VERSION),
        **(face if clip.face else {}),
    }


def read(arrays: Mapping[str, Array]) -> Clip:
    if "kinemime_version" in arrays and numbers(arrays, "kinemime_version", ()) > VERSION:
        raise Unreadable("a newer Kinemime wrote it. Update Kinemime")
    key = next((key for key in ("local_rot_mats", "global_rot_mats") if key in arrays), None)
    if key is None:
        raise Unreadable("it has no local_rot_mats (Kimodo) and no poses (AMASS), so it holds no motion. Give a clip")
    if arrays[key].ndim >= 4:
        check_counts(*arrays[key].shape[-4:-2])
    rotations = numbers(arrays, key, (None, None, 3, 3))
    frames, joints = rotations.shape[:2]
    skeleton = _skeleton(arrays, joints)
    askew = np.abs(inverse(rotations) @ rotations - np.eye(3)).max((2, 3)) > 0.05
    if len(faults := np.argwhere(askew | (np.linalg.det(rotations) < 0))):
        frame, joint = faults[0]
        raise Unreadable(f"{key} is no rotation for {skeleton.names[joint]} in frame {frame}. Export it again")
    if key == "global_rot_mats":
        rotations = skeleton.local_rotations(rotations)

    if "root_positions" not in arrays and "posed_joints" in arrays:
        root = numbers(arrays, "posed_joints", (frames, joints, 3))[:, 0]
    else:
        root = numbers(arrays, "root_positions", (frames, 3))
    fps = frame_rate(numbers(arrays, "fps", ()), frames) if "fps" in arrays else FPS
    clip = assemble(skeleton, rotations, root, fps, _contacts(arrays, frames), _origin(arrays))
    return replace(clip, face=_face(arrays, frames))


def _skeleton(arrays: Mapping[str, Array], joints: int) -> Skeleton:
    names = _names(arrays["joint_names"], joints) if "joint_names" in arrays else None
    known = next((s for s in map(built_in, BUILT_IN) if len(s) == joints and names in (None, s.names)), None)
    if names is None or "joint_parents" not in arrays:
        if known is None:
            raise Unreadable(
                f"its {joints} joints are not those of SOMA (30 or 77), G1 (34) or SMPL-X (22). "
                "Bring a clip on another skeleton as BVH, FBX or glTF"
            )
        return known
    parents = tuple(numbers(arrays, "joint_parents", (joints,)).astype(int).tolist())
    offsets = numbers(arrays, "joint_offsets", (joints, 3))
    if known and parents == known.parents and np.allclose(offsets, known.offsets, atol=1e-6):
        return known
    if len(set(names)) != joints or parents[0] != -1 or not all(0 <= p < j for j, p in enumerate(parents[1:], 1)):
        raise Unreadable("joint_names and joint_parents are no skeleton with parents first. Export it again")
    return Skeleton("custom", names, parents, offsets)


def _names(array: Array, joints: int) -> tuple[str, ...] | None:
    """Other programs pickle their list of names, and the number of joints must then tell the skeleton."""
    if array.dtype.kind == "O":
        return None
    if array.dtype.kind in "SU" and array.size == joints:
        with suppress(ValueError, SystemError):  # numpy raises the second for a number that is no character.
            encoded = [name if isinstance(name, bytes) else name.encode() for name in array.ravel().tolist()]
            return tuple(name.decode() for name in encoded)
    raise Unreadable(f"joint_names is not the text of {joints} names. Export it again")


def _contacts(arrays: Mapping[str, Array], frames: int) -> Array | None:
    if "foot_contacts" not in arrays:
        return None
    contacts = numbers(arrays, "foot_contacts", (frames, None)) > 0.5
    if contacts.shape[1] not in (4, 6):
        raise Unreadable(f"foot_contacts has {contacts.shape[1]} columns, not 4 or 6. Export it again")
    return contacts if contacts.shape[1] == 4 else contacts[:, [0, 1, 3, 4]]


def _face(arrays: Mapping[str, Array], frames: int) -> Face:
    if "face_weights" not in arrays:
        return {}
    weights, names = numbers(arrays, "face_weights", (frames, None)), arrays.get("face_names", np.zeros(0))
    if names.dtype.kind != "U" or names.shape != weights.shape[1:] or not np.isin(names, ARKIT).all():
        raise Unreadable("face_names is not one of ARKit's names for each column of face_weights. Export it again")
    return dict(zip(names.tolist(), weights.T.clip(0, 1), strict=True))


def _origin(arrays: Mapping[str, Array]) -> Origin:
    if "kinemime_version" not in arrays or "origin" not in arrays:
        return Origin()
    try:
        return Origin.from_entry(parse_json(str(arrays["origin"])))
    except (ValueError, SystemError) as error:
        raise Unreadable("its origin is damaged. Export it again") from error
