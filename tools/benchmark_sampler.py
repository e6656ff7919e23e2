"""How close each sampler comes to 200 steps of DDIM: python -m kinemime.tools.benchmark_sampler [--model NAME|FILE]

The distance is the mean over joints, frames and cases, from the model alone, with the same noise on both sides.
"""

import argparse
import statistics
from functools import partial

import numpy as np

from .. import generate

PROMPTS = [
    f"a person {action}"
    for action in ("walks forward", "runs", "jumps", "waves hello", "kicks", "sits down", "punches", "turns around")
]
RUNS = [("ddim", 20), ("ddim", 13)] + [("dpm", steps) for steps in (10, 12, 13, 16, 20)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    make = partial(generate, seconds=3, model=options.model, cleanup=False, precision="exact", threads=options.threads)
    cases = [(prompt, seed) for prompt in PROMPTS for seed in range(options.seeds)]
    references = [make(prompt, seed=seed, steps=200).positions for prompt, seed in cases]
    for sampler, steps in RUNS:
        clips = (make(prompt, seed=seed, steps=steps, sampler=sampler).positions for prompt, seed in cases)
        apart = [100 * np.linalg.norm(a - b, axis=-1).mean() for a, b in zip(clips, references, strict=True)]
        median, mean, astray = statistics.median(apart), statistics.mean(apart), sum(each > 10 for each in apart)
        print(f"{sampler:4} {steps} steps: median {median:.2f} cm, mean {mean:.2f}, {astray} of {len(cases)} over 10")


if __name__ == "__main__":
    main()
