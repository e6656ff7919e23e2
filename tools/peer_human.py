"""Anny's own bodies, for benchmark_human_model.py: PYTHON peer_human.py SETTINGS.json OUT.npy

PYTHON has anny==0.6.2, and so PyTorch. This imports nothing of the package.
"""

import json
import sys
from pathlib import Path

import anny
import numpy as np
from anny.models.model_data import TopologyConfig


def main(settings: str, out: str) -> None:
    """Write MakeHuman's vertices [bodies, 19158, 3], with Y up."""
    whole = TopologyConfig("makehuman", nudity_edits=False, remove_unattached_vertices=False)
    model = anny.Anny(
        topology=whole,
        local_changes="all",
        facial_actions="all",
        extrapolate_phenotypes=True,
        skinning_method="lbs",
        phenotype_blendshapes="original",
    )
    bodies = [model(**each)["rest_vertices"][0].numpy() for each in json.loads(Path(settings).read_bytes())]
    np.save(out, np.array(bodies)[..., [0, 2, 1]] * (1, 1, -1))


if __name__ == "__main__":
    main(*sys.argv[1:])
