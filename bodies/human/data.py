"""Reads human.gguf, which tools/human_model makes: what all humans have in common."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGUFReader

from ...errors import KinemimeError
from ...motion.rotations import Array

PATH = Path(__file__).parents[2] / "models" / "bundled" / "human.gguf"
FORMAT = 1
SKELETONS = ("mixamo", "unreal", "rigify", "soma")
DETAILS = ("full", "low")
# The material slots in order, each with its colour in linear RGB and its roughness.
MATERIALS = {
    "Skin": ((0.50, 0.28, 0.19), 0.55),
    "Suit": ((0.035, 0.06, 0.09), 0.8),
    "Lips": ((0.42, 0.17, 0.13), 0.45),
    "Mouth": ((0.28, 0.06, 0.06), 0.35),
    "Teeth": ((0.80, 0.76, 0.66), 0.3),
    "Eyes": ((0.80, 0.77, 0.74), 0.15),
    "Iris": ((0.09, 0.045, 0.02), 0.15),
    "Pupil": ((0.003, 0.003, 0.003), 0.15),
    "Hair": ((0.035, 0.022, 0.015), 0.8),  # Brows and lashes.
}


@cache
def stored() -> tuple[dict[str, Any], dict[str, Array]]:
    """The file's layout and its tensors, which are mapped and read-only."""
    try:
        file = GGUFReader(PATH)
        if file.fields["kinemime.format_version"].contents() != FORMAT:
            raise ValueError("it is of another version")
        tensors = {tensor.name: np.asarray(tensor.data) for tensor in file.tensors}
        return json.loads(file.fields["kinemime.layout"].contents()), tensors
    except (OSError, ValueError, LookupError) as error:
        raise KinemimeError(f"The human's file {PATH} is missing or damaged. Install Kinemime again.") from error


@dataclass(frozen=True, eq=False)
class Topology:
    """The mesh at one level of detail. It is the same for every shape and skeleton."""

    in_full: Array  # [vertices]: their numbers in the full mesh, in ascending order.
    faces: Array  # [faces, 4]. A triangle repeats its last corner; only `low` has any.
    uvs: Array  # [faces, 4, 2], with v upwards. No two faces overlap.
    materials: Array  # [faces], indices into MATERIALS.

    @cached_property
    def mirror(self) -> Array:
        """[vertices]: the same vertex on the other side."""
        return np.searchsorted(self.in_full, stored()[1]["mirror"][self.in_full])

    @cached_property
    def makehuman(self) -> Array:
        """[vertices]: their numbers in MakeHuman's base mesh. It is -1 for eyes, teeth, brows and lashes."""
        return stored()[1]["makehuman"][self.in_full].astype(int)

    def region(self, *names: str) -> Array:
        """[vertices], bool. Each is in one of: suit, head, hands and feet, which are the outer surface; the sockets of
        the eyes and the inside of the mouth; tongue, eyes, teeth, brows and lashes."""
        layout, tensors = stored()
        return np.isin(tensors["regions"][self.in_full], [layout["regions"].index(name) for name in names])

    @cached_property
    def expressions(self) -> dict[str, Array]:
        """ARKit's 52 shapes, as moves [vertices, 3]. They suit every shape and skeleton."""
        layout, tensors = stored()
        moves = tensors["expressions"].take(self.in_full, 2).transpose(0, 2, 1).astype(np.float32, order="C")
        moves *= layout["step"]
        return dict(zip(layout["expressions"], moves, strict=True))

    def expression(self, weights: Mapping[str, float]) -> Array:
        """The moves [vertices, 3] of a face with these weights, by ARKit's names."""
        moves = (weight * self.expressions[name] for name, weight in weights.items() if weight)
        return sum(moves, np.zeros((len(self.in_full), 3)))


@cache
def topology(detail: str = "full") -> Topology:
    vertices, faces, uvs, materials = (
        stored()[1][f"{detail}.{part}"] for part in ("vertices", "faces", "uvs", "materials")
    )
    return Topology(vertices.astype(int), faces.astype(int), uvs, materials.astype(int))
