"""Measures the human's model: python -m kinemime.tools.benchmark_human_model [--anny PYTHON]"""

import argparse
import json
import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from ..bodies.human import shape
from ..bodies.human.data import SKELETONS, topology
from ..bodies.human.human import make_human
from ..bodies.human.physique import RANGES, Physique, physique, weight_range


def anywhere_in_range(seed: int) -> Physique:
    chance = Random(seed)
    values: dict[str, Any] = {name: chance.uniform(*limits) for name, limits in RANGES.items()}
    values["weight"] = chance.uniform(*weight_range(values["height"]))
    return physique(**values, seed=seed)


def anny_settings(person: Physique) -> dict[str, Any]:
    """The same body in Anny's terms. It names a pair of targets after the one at 1."""
    blend = shape.solve(person)[0]
    sliders, targets = blend.sliders(), blend.targets().items()
    local = {f"{target.partition('/')[2].format(side)}-incr": value for target, value in targets for side in "lr"}
    main = {name: sliders[name] for name in ("muscle", "weight", "height")}
    main |= {"gender": 1 - sliders["sex"], "age": (2 + sliders["age"]) / 3}
    return {"phenotype_kwargs": main, "local_changes_kwargs": local}


def against_anny(python: str, people: list[Physique]) -> None:
    mesh, chance = topology(), Random(0)
    faces = [{name: chance.random() for name in chance.sample(list(mesh.expressions), 5)} for _ in people]
    with tempfile.TemporaryDirectory() as folder:
        settings, out = Path(folder, "settings.json"), Path(folder, "bodies.npy")
        bodies = [anny_settings(each) | {"facial_actions": face} for each, face in zip(people, faces, strict=True)]
        settings.write_text(json.dumps(bodies))
        subprocess.run([python, "-I", Path(__file__).with_name("peer_human.py"), settings, out], check=True)
        theirs = np.load(out)[:, mesh.makehuman]
    ours = [make_human(each).vertices + mesh.expression(face) for each, face in zip(people, faces, strict=True)]
    gaps = (ours - theirs)[:, mesh.makehuman >= 0]
    gaps[..., 1] -= gaps[..., 1].mean(1, keepdims=True)  # Ours stand on the floor.
    distances = 1000 * np.linalg.norm(gaps, axis=-1)
    print(f"Against Anny: {distances.mean():.2f} mm on average, {distances.max():.2f} mm at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--anny", metavar="PYTHON", help="a Python that has anny==0.6.2")
    python = parser.parse_args().anny

    start = time.process_time()
    make_human(physique())
    print(f"The first body, with loading: {1000 * (time.process_time() - start):.0f} ms of CPU")
    people = [anywhere_in_range(seed) for seed in range(1000, 1040)]
    ends = product(RANGES["height"], (0, 1), RANGES["sex"], RANGES["age"], RANGES["muscle"])
    extremes = [physique(height, weight_range(height)[end], sex, age, muscle) for height, end, sex, age, muscle in ends]
    for skeleton in SKELETONS:
        start = time.process_time()
        humans = [make_human(each, skeleton) for each in people + extremes]
        each_ms = 1000 * (time.process_time() - start) / len(humans)
        misses = [shape.measure(each.vertices.T) - (each.physique.height, each.physique.weight) for each in humans]
        height, weight = np.abs(misses).max(0)
        print(f"{skeleton}: {each_ms:.1f} ms of CPU a body; off by at most {1000 * height:.1f} mm and {weight:.2f} kg")
    if python:
        against_anny(python, people + extremes)


if __name__ == "__main__":
    main()
