"""Write models/bundled/starter-topics.npz: python -m kinemime.tools.starter.topics MOCAP

It holds a direction in MiniLM's space for each thing that the starter was trained on, and how near to it a prompt must
come to count as familiar. The two limits were set on the `tuning` prompts and on UNKNOWN.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np

from ...engine.devices import Compute
from ...jobs.generate import prompt_coverage
from ...jobs.generate.encode import Encoding
from ...jobs.models import choose
from ...models.catalogue import MINILM
from ...motion.rotations import Array, unit
from ...progress import finish
from .library import topic_prompts
from .mocap import recordings
from .performances import actions
from .wording import unseen_prompts

NEAR_AN_ACTION, NEAR_A_RECORDING = 0.38, 0.6  # Cosines. Actions were trained on in far more wordings.

# Model-labelled: things that the starter was not taught.
UNKNOWN = (
    "a person rides a horse",
    "a woman knits a scarf",
    "someone does the crossword",
    "a dragon breathes fire",
    "a man surfs a big wave",
    "a person pole vaults",
    "she performs heart surgery",
    "a diver puts on a wetsuit",
    "he milks a cow",
    "a person skis down a mountain",
    "a sunset over the ocean",
    "a red sports car",
    "quarterly revenue grew by ten percent",
    "asdf qwerty",
    "eine Person geht vorwärts",
    "a wizard summons a demon",
    "someone ties a necktie",
    "a person parachutes out of a plane",
    "he shears a sheep",
    "a priest baptises a baby",
)


def embed(prompts: Sequence[str]) -> Array:
    return finish(Encoding(prompts, choose.path_of(MINILM), Compute(threads=1)).run())


def main(mocap: Path) -> None:
    wordings = [texts for name in actions() if (texts := topic_prompts(name, 0.1)[0])]
    practised = [embed(Random(0).sample(texts, min(len(texts), 120))).mean(0) for texts in wordings]
    phrases = sorted({recording.phrase for recording in recordings(mocap, "train")})
    recorded = embed(phrases) + embed([f"a person {phrase}" for phrase in phrases])
    limits = [NEAR_AN_ACTION] * len(practised) + [NEAR_A_RECORDING] * len(recorded)
    np.savez_compressed(
        prompt_coverage.FILE, directions=unit(np.array([*practised, *recorded])).astype("f2"), limits=limits
    )

    known = [prompt for some in unseen_prompts("report").values() for prompt in some]
    for name, prompts in (("new wordings of known actions", known), ("unknown things", UNKNOWN)):
        print(f"{name}: {len(prompt_coverage.warnings(prompts, embed(prompts)))} of {len(prompts)} warned of")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
