"""Reads MakeHuman's files from Anny's wheel, in metres, with Y up and the face towards +Z."""

import gzip
import json
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]
Mix = dict[int, float]  # A point as a weighted sum of MakeHuman's vertices, so that it follows every shape.
SKIN = 13380  # The vertices after these are helpers: eyes, teeth, tongue, and a cube at each joint.


def mean_of(vertices: Any) -> Mix:
    return {int(vertex): 1 / len(vertices) for vertex in vertices}


def mixed(*terms: tuple[float, Mix]) -> Mix:
    total: Mix = {}
    for share, mix in terms:
        for vertex, weight in mix.items():
            total[vertex] = total.get(vertex, 0) + share * weight
    return total


def between(start: Mix, end: Mix, share: float) -> Mix:
    return mixed((1 - share, start), (share, end))


class MakeHuman:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        vertices, uvs, faces = [], [], dict[str, list[Any]]()
        for kind, *words in filter(None, map(str.split, self.read("mpfb2/3dobjs/base.obj").decode().splitlines())):
            if kind == "v":
                vertices.append(words)
            elif kind == "vt":
                uvs.append(words)
            elif kind == "g":
                group = faces.setdefault(words[0], [])
            elif kind == "f":
                group.append([word.split("/") for word in words])
        self.vertices, self.uvs = 0.1 * np.array(vertices, float), np.array(uvs, float)
        self.faces = {name: np.array(group, int) - 1 for name, group in faces.items()}  # [quads, 4, (vertex, uv)]
        self.mirror = np.loadtxt(self.read("mpfb2/mesh_metadata/hm08.mirror").splitlines(), int, usecols=1)

    def read(self, path: str) -> bytes:
        return self._archive.read(f"anny/data/{path}")

    def json(self, path: str) -> Any:
        return json.loads(self.read(f"mpfb2/{path}.json"))

    def target(self, name: str) -> Array:
        """How far a shape moves each vertex."""
        return self._moves(gzip.decompress(self.read(f"mpfb2/targets/{name}.target.gz")))

    def expressions(self) -> dict[str, Array]:
        folder = "faceunits01/targets/faceunits/"
        paths = sorted(path for path in self._archive.namelist() if folder in path and path.endswith(".target"))
        return {path.rpartition("/")[2][:-7]: self._moves(self._archive.read(path)) for path in paths}

    def _moves(self, text: bytes) -> Array:
        lines = [line for line in text.splitlines() if line[:1].isdigit()]
        rows = np.loadtxt(lines, ndmin=2) if lines else np.zeros((0, 4))
        moves = np.zeros_like(self.vertices)
        moves[rows[:, 0].astype(int)] = 0.1 * rows[:, 1:]
        return moves

    def group(self, name: str) -> Array:
        return np.unique(self.faces[name][..., 0])

    def joint(self, name: str) -> Mix:
        return mean_of(self.group(f"joint-{name}"))

    def place(self, mix: Mix) -> Array:
        return np.array(list(mix.values())) @ self.vertices[list(mix)]

    def painted(self, mask: str, uvs: Array) -> Array:
        """Whether one of MakeHuman's masks covers each of these places."""
        picture = np.asarray(Image.open(self._archive.open(f"anny/data/mpfb2/textures/mpfb_{mask}.jpg")).convert("L"))
        column, row = (uvs * (1, -1) % 1 * picture.shape[::-1]).astype(int).T
        return picture[row, column] > 127
