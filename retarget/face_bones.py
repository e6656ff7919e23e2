"""The bones of a face: eyes that follow the gaze, and the jaw of a Character Creator rig."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from ..motion.face import Face, gaze, looking
from ..motion.rotations import Array, about, inverse
from .face_shapes import words
from .figure import HumanoidRig
from .rig import FORWARD, LEFT
from .roles.anatomy import SIDES

_CREATOR_JAW = "CC_Base_JawRoot"  # On such a rig, shapes move the lids and lips, and bones the eyeballs and the teeth.
_JAW_OPEN = np.radians(20)
_EYES = ({"eye"}, {"faceeye"}, {"face", "eye"}, {"eyeball"}, {"eye", "ball"}, {"目"})
_FILLERS = {"mixamorig", "cc", "base", "j", "adj", "bip", "def", "facial", "bone", "jnt", "joint"}


@lru_cache(1)
def eyes(figure: HumanoidRig) -> dict[str, int]:
    """By side. An eye that aims at another bone is moved by that, and one that copies another is left alone."""
    found: dict[str, int] = {}
    for bone, name in enumerate(figure.rig.names):
        spelled = name.rpartition(":")[2].replace("左", " left ").replace("右", " right ")
        parts = {word for word in words(spelled) if word not in _FILLERS and not word.isdigit()}
        links = {link.kind: link.target for link in figure.rig.links.get(bone, ())}
        control = -1 if links.keys() & {"transform", "rotation", "ik"} else links.get("track", bone)
        for side in SIDES:
            if side in parts and parts - {side} in _EYES and control >= 0:
                found.setdefault(side, control)
    return found


def turns(figure: HumanoidRig, face: Face, shaped: Collection[str]) -> dict[int, Array]:
    """How bones turn [frames, 3, 3] in the head at rest, in the rig's world. Shapes play the `shaped` weights."""
    jaw, found = figure.rig.index.get(_CREATOR_JAW), {}
    if jaw is not None and "jawOpen" in face:
        found[jaw] = about(LEFT, _JAW_OPEN * face["jawOpen"])
    # Some rigs have shapes only for looking up and down, and those move the lids.
    if jaw is not None or "eyeLookInLeft" not in shaped:
        found |= {bone: gaze(face, side) for side, bone in eyes(figure).items()}
    return {bone: figure.to_stage.T @ turn @ figure.to_stage for bone, turn in found.items()}


def looks(figure: HumanoidRig, turned: Array) -> Face:
    """The gaze that the eye bones show, from all bones' turns [frames, bones, 3, 3] in the rig's world."""
    found: dict[str, Array] = {}
    for side, bone in eyes(figure).items():
        in_head = inverse(turned[:, figure.rig.parents[bone]]) @ turned[:, bone]
        found |= looking(figure.to_stage @ in_head @ figure.to_stage.T @ FORWARD, side)
    return {name: curve for name, curve in found.items() if curve.max() > 1e-3}


def aimer(figure: HumanoidRig, bone: int) -> int | None:
    """The bone that aims at this one, if this is the target that an eye looks at, as in Rigify."""
    links = figure.rig.links.items()
    return next((eye for eye, own in links if any(each.kind == "track" and each.target == bone for each in own)), None)
