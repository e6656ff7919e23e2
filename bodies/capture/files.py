"""Reads and writes bodies.

The .npz has SAM 3D Body's keys and everything in a `Body`, and is a clip file too. The first person's keys have no
prefix. The others' begin with "person_2/" and so on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import KinemimeError
from ...files import check_writable, written_whole
from ...motion import formats
from ...motion.formats import npy, npz
from ...motion.formats.parts import Unreadable, numbers
from ...motion.rotations import Array
from .. import obj_file
from ..human.data import MATERIALS, topology
from ..mannequin import SkinnedMesh
from ..obj_file import ObjMesh
from ..person import Body, Camera

ENDINGS = (".npz", ".obj")
VERSION = 2  # 1 had no human: no shape, no texture, and UVs only for triangles.


def check(path: Path) -> None:
    if formats.ending(path) not in ENDINGS:
        raise KinemimeError(f"Cannot write {path}: a body's file name ends in {' or '.join(ENDINGS)}.")
    check_writable(path)


def write(bodies: Sequence[Body], path: Path) -> None:
    check(path)
    if formats.ending(path) == ".obj":
        meshes = [_obj_mesh(body, f"Person_{number}") for number, body in enumerate(bodies, 1)]
        obj_file.write(meshes, path, bodies[0].clip.origin)
        return
    with written_whole(path) as temp_path:
        arrays = {"people": np.array(len(bodies)), "kinemime_body_version": np.array(VERSION)}
        for person, body in enumerate(bodies):
            arrays |= {_prefix(person) + key: array for key, array in _arrays(body).items()}
        npy.write_archive(temp_path, **arrays)


def read(path: Path) -> list[Body]:
    try:
        arrays = formats.read_arrays(path)
        if "kinemime_body_version" not in arrays:
            raise Unreadable("it holds no body. Give a file that `kinemime photo` wrote")
        if numbers(arrays, "kinemime_body_version", ()) > VERSION:
            raise Unreadable("a newer Kinemime wrote it. Update Kinemime")
        return [
            _body({key.removeprefix(start): array for key, array in arrays.items() if _folder(key) == start})
            for start in map(_prefix, range(int(numbers(arrays, "people", ()))))
        ]
    except Unreadable as fault:
        raise KinemimeError(f"Cannot read {path}: {fault}.") from fault
    except OSError as error:
        raise KinemimeError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _prefix(person: int) -> str:
    return f"person_{person + 1}/" if person else ""


def _folder(key: str) -> str:
    return key[: key.rfind("/") + 1]


def _arrays(body: Body) -> dict[str, Array]:
    figure, camera = body.figure, body.camera
    carriers = np.argpartition(figure.weights, -4, 1)[:, -4:]
    optional = {"correctives": body.correctives, "uvs": body.uvs}
    arrays = {
        **body.estimate,
        **npz.arrays_of(body.clip),
        "faces": figure.triangles().astype(np.int32),
        "estimate_keys": np.array(list(body.estimate), str),
        "box": np.array(body.box),
        "image_size": np.array(camera.size),
        "camera_focal": np.array(camera.focal),
        "camera_axes": camera.axes,
        "camera_position": camera.position,
        "rest_joints": figure.joints,
        "rest_vertices": figure.vertices.astype(np.float32),
        "polygons": figure.faces.astype(np.int32),
        "materials": figure.materials.astype(np.uint8),
        "skin_joints": carriers.astype(np.int16),
        "skin_weights": np.take_along_axis(figure.weights, carriers, 1),
        **{key: array.astype(np.float32) for key, array in optional.items() if array is not None},
    }
    if body.shape is not None:
        arrays |= {"shape_names": np.array(list(body.shape), str), "shape_values": np.array(list(body.shape.values()))}
    if camera.path:
        arrays |= {"camera_path_axes": camera.path.axes, "camera_path_positions": camera.path.positions}
    if body.texture:
        arrays["texture"] = np.frombuffer(body.texture, np.uint8)
    return arrays


def _body(arrays: Mapping[str, Array]) -> Body:
    clip, vertices = npz.read(arrays), numbers(arrays, "rest_vertices", (None, 3))
    faces = numbers(arrays, "polygons", (None, 4)).astype(int)
    carriers = numbers(arrays, "skin_joints", (len(vertices), 4)).astype(int)
    keys = arrays.get("estimate_keys", np.array([""])).astype(str).tolist()
    fits = min(faces.min(), carriers.min()) >= 0 and faces.max() < len(vertices) and carriers.max() < len(clip.skeleton)
    if not fits or not set(keys) <= set(arrays):
        raise Unreadable("its body is damaged. Make it again")
    weights = np.zeros((len(vertices), len(clip.skeleton)), np.float32)
    np.put_along_axis(weights, carriers, numbers(arrays, "skin_weights", carriers.shape), 1)
    joints = numbers(arrays, "rest_joints", (len(clip.skeleton), 3))
    materials = numbers(arrays, "materials", (len(faces),))
    left, top, right, bottom = numbers(arrays, "box", (4,)).tolist()
    shape = None
    if "shape_names" in arrays:
        names = arrays["shape_names"].astype(str).ravel().tolist()
        shape = dict(zip(names, numbers(arrays, "shape_values", (len(names),)).tolist(), strict=True))
    return Body(
        clip,
        SkinnedMesh(np.array([0, 0, 1.0]), joints, vertices, faces, materials.astype(int), weights),
        _camera(arrays, clip.frames),
        (left, top, right, bottom),
        numbers(arrays, "correctives", vertices.shape) if "correctives" in arrays else None,
        numbers(arrays, "uvs", (len(faces), 3 if shape is None else 4, 2)) if "uvs" in arrays else None,
        {key: arrays[key] for key in keys},
        shape,
        arrays["texture"].tobytes() if "texture" in arrays else None,
    )


def _camera(arrays: Mapping[str, Array], frames: int) -> Camera:
    width, height = numbers(arrays, "image_size", (2,)).astype(int).tolist()
    camera = Camera((width, height), float(numbers(arrays, "camera_focal", ())))
    if "camera_path_axes" in arrays:
        axes = numbers(arrays, "camera_path_axes", (frames, 3, 3))
        return camera.along(axes, numbers(arrays, "camera_path_positions", (frames, 3)))
    return replace(
        camera, axes=numbers(arrays, "camera_axes", (3, 3)), position=numbers(arrays, "camera_position", (3,))
    )


def _obj_mesh(body: Body, name: str) -> ObjMesh:
    """Posed as in the first frame, and the human with its expression."""
    figure, palette = body.figure, MATERIALS if body.is_human else {}
    if body.is_human and body.clip.face:
        moves = topology().expressions
        body = replace(
            body, correctives=np.sum([curve[0] * moves[shape] for shape, curve in body.clip.face.items()], 0)
        )
    return ObjMesh(name, body.vertices, figure.faces, body.uvs, figure.materials, palette, body.texture)
