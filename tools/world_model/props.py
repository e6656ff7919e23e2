"""Gathers what the studio takes from the bundled models, so that the machine that trains needs none of them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...bodies.capture.joint_angles import joint_angle_model
from ...bodies.capture.shape_fit import marks_of
from ...bodies.human.data import MATERIALS
from ...bodies.human.human import make_human
from ...bodies.human.physique import physique
from ...engine.weights.gguf_file import read_gguf
from ...models.store import BUNDLED
from ...motion.rotations import Array
from ...motion.skeleton import built_in, table

PEOPLE = 16
_VARIETY = 1.8  # Proportions vary this many times as much as among real people.


def write_props(path: Path) -> None:
    np.savez_compressed(path, **_people(), **_landmark_network())


def _people() -> dict[str, Array]:
    """Humans in SOMA's T-pose, on its 30 joints. The first is the average one."""
    drawn = [physique(seed=seed) for seed in range(1000, 1000 + PEOPLE - 1)]
    varied = [
        replace(each, local={k: float(np.clip(_VARIETY * v, -1, 1)) for k, v in each.local.items()}) for each in drawn
    ]
    humans = [make_human(each, "soma") for each in (physique(), *varied)]
    soma, kept, mesh = built_in("soma77"), table("soma30")["to_soma77"], humans[0].topology
    carriers = [kept.index(max(set(soma.lineage(joint)) & set(kept))) for joint in range(len(soma))]
    is_outside = ~np.isin(mesh.materials, [list(MATERIALS).index(name) for name in ("Mouth", "Teeth")])
    return {
        "vertices": np.array([human.vertices - human.joints[0] for human in humans], np.float16),
        "joints": np.array([human.joints[kept] - human.joints[0] for human in humans], np.float32),
        "marks": np.array([marks_of(human) for human in humans], np.float32),
        "carriers": joint_angle_model().carriers,
        "weights": (humans[0].figure.weights @ np.eye(30)[carriers]).astype(np.float16),
        "faces": mesh.faces[is_outside].astype(np.int16),
        "materials": mesh.materials[is_outside].astype(np.int8),
        "palette": np.array([colour for colour, _ in MATERIALS.values()], np.float32) ** (1 / 2.2),
    }


def _landmark_network() -> dict[str, Array]:
    """MediaPipe's, without the steps that only its mask needs."""
    file = read_gguf(BUNDLED / "draft.gguf", "kinemime-draft")
    graph = json.loads(file.setting("kinemime.landmarks", str))
    del graph["outputs"][2]
    needed = set(graph["outputs"])
    for step in reversed(graph["steps"]):
        needed.update(step["of"] if step["to"] in needed else ())
    graph["steps"] = [step for step in graph["steps"] if step["to"] in needed]
    weights = [weight for weight in file.weights if weight.name.startswith("landmarks.")]
    tensors = {weight.name: weight.rows().reshape(weight.shape).astype(np.float16) for weight in weights}
    return tensors | {"graph": np.array(json.dumps(graph))}
