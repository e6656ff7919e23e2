"""Colours for a crowd."""

from random import Random

import numpy as np

from .data import MATERIALS

# In linear RGB. Skin runs from the lightest to the darkest.
_SKINS = ((0.70, 0.46, 0.36), (0.55, 0.32, 0.21), (0.38, 0.20, 0.11), (0.19, 0.09, 0.048), (0.08, 0.038, 0.024))
_SUITS = (
    (0.035, 0.06, 0.09),
    (0.03, 0.03, 0.035),
    (0.15, 0.16, 0.17),
    (0.05, 0.09, 0.05),
    (0.16, 0.03, 0.035),
    (0.025, 0.11, 0.13),
    (0.04, 0.07, 0.22),
    (0.26, 0.14, 0.04),
)
_LIGHT_EYES = ((0.10, 0.18, 0.27), (0.10, 0.14, 0.06), (0.15, 0.17, 0.18), (0.16, 0.09, 0.03))


def colours(seed: int | None = None, age: float = 0) -> dict[str, tuple[float, ...]]:
    """The colour of each of MATERIALS. A seed picks the skin, eyes and suit, and brows turn grey with age."""
    chosen = {name: np.array(colour) for name, (colour, _) in MATERIALS.items()}
    if seed is not None:
        chance = Random(f"{seed} colours").random
        tone = chance() ** 1.3
        skin = np.array([np.interp(tone, np.linspace(0, 1, len(_SKINS)), channel) for channel in np.transpose(_SKINS)])
        chosen["Lips"] *= skin / chosen["Skin"]
        chosen["Skin"], chosen["Suit"] = skin, np.array(_SUITS[int(chance() * len(_SUITS))])
        chosen["Hair"] *= 0.3 + 3 * chance() * (1 - tone) ** 2
        if chance() > 0.3 + 2 * tone:
            chosen["Iris"] = np.array(_LIGHT_EYES[int(chance() * len(_LIGHT_EYES))])
    chosen["Hair"] += np.interp(age, (50, 90), (0, 0.2))
    return {name: tuple(colour.tolist()) for name, colour in chosen.items()}
