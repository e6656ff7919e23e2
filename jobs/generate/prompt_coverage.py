"""Tells when a prompt is far from all that the starter was trained on. tools/starter/topics.py writes its table."""

from collections.abc import Sequence

import numpy as np

from ...models.catalogue import RECOMMENDED
from ...models.store import BUNDLED
from ...motion.rotations import Array

FILE = BUNDLED / "starter-topics.npz"


def warnings(prompts: Sequence[str], embeddings: Array) -> list[str]:
    """`embeddings` are MiniLM's, one for each prompt."""
    with np.load(FILE) as table:
        cosines = np.einsum("pi,ti->pt", embeddings, table["directions"])  # BLAS would leave its threads spinning.
        familiar = dict(zip(prompts, (cosines >= table["limits"]).any(1), strict=True))
    return [
        f'"{prompt[:60]}" is far from all that the small starter model knows. {RECOMMENDED.title} would do better.'
        for prompt in familiar
        if prompt.strip() and not familiar[prompt]
    ]
