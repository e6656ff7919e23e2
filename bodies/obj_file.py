"""Writes meshes as OBJ, Y up and in metres. Their materials go into an MTL file beside it, with any textures."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..files import written_whole
from ..motion.clip import Origin
from ..motion.rotations import Array

Palette = Mapping[str, tuple[tuple[float, ...], float]]  # By material: a colour in linear RGB, and a roughness.
TEXTURED = ("Skin", "Suit", "Lips")  # The materials that show a photo's colours.


@dataclass(frozen=True, eq=False)
class ObjMesh:
    name: str
    vertices: Array  # [vertices, 3]
    faces: Array  # [faces, 4]. A triangle repeats its last corner.
    uvs: Array | None  # [faces, corners, 2]
    materials: Array  # [faces], indices into the palette.
    palette: Palette = field(default_factory=dict)
    texture: bytes | None = None  # A PNG or a JPEG.
    textured: Collection[str] = TEXTURED


def texture_ending(texture: bytes) -> str:
    return ".png" if texture.startswith(b"\x89PNG") else ".jpg"


def write(meshes: Sequence[ObjMesh], path: Path, origin: Origin) -> None:
    """All the files appear, or none does."""
    stem = re.sub(r"[\s#]", "_", path.stem)  # Readers split a file's name at spaces.
    credit = f"# Kinemime. Model: {' '.join(origin.model.split())}. Licence: {origin.licence}"
    lines, materials, files = [credit], list[str](), dict[str, bytes]()
    lines += [f"mtllib {stem}.mtl"] * any(mesh.palette for mesh in meshes)
    vertices = uvs = 1  # OBJ counts from 1, through the whole file.
    for number, mesh in enumerate(meshes, 1):
        suffix, texture = f"_{number}" * (len(meshes) > 1), ""
        lines += [f"o {mesh.name}", *(f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in mesh.vertices.tolist())]
        faces = [face[:3] if face[2] == face[3] else face for face in (mesh.faces + vertices).tolist()]
        if mesh.uvs is not None:
            places, corners = np.unique(mesh.uvs.reshape(-1, 2).astype(float).view(complex), return_inverse=True)
            lines += [f"vt {place.real:.6f} {place.imag:.6f}" for place in places.tolist()]
            pairs = zip(faces, (corners.reshape(len(faces), -1) + uvs).tolist(), strict=True)
            faces = [list(map("{}/{}".format, face, corner)) for face, corner in pairs]
            uvs += len(places)
        vertices += len(mesh.vertices)
        rows = ["f " + " ".join(map(str, face)) for face in faces]
        lines += ["s 1", *([] if mesh.palette else rows)]
        if mesh.texture:
            files[texture := f"{stem}_texture{suffix}{texture_ending(mesh.texture)}"] = mesh.texture
        for index, (name, (colour, roughness)) in enumerate(mesh.palette.items()):
            lines += [f"usemtl {name}{suffix}", *(rows[face] for face in np.flatnonzero(mesh.materials == index))]
            shown = (
                ["Kd 1 1 1", f"map_Kd {texture}"]
                if texture and name in mesh.textured
                else ["Kd {:.4f} {:.4f} {:.4f}".format(*colour)]
            )
            materials += [f"newmtl {name}{suffix}", *shown, f"Ns {1000 * (1 - roughness) ** 2:.0f}", "illum 2", ""]
    files |= {f"{stem}.mtl": "\n".join(materials).encode()} if materials else {}
    with ExitStack() as stack:
        for name, data in ({path.name: "\n".join([*lines, ""]).encode()} | files).items():
            stack.enter_context(written_whole(path.with_name(name))).write_bytes(data)
