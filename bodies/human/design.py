"""A human as the user asks for one: a physique, a skeleton, a level of detail, and colours."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from ...errors import refusal
from ...motion.clip import Clip
from ...motion.rotations import Array, unit
from ...options import BODY, Values
from ..obj_file import ObjMesh, Palette
from .colours import colours
from .data import MATERIALS
from .human import Human, make_human
from .physique import RANGES, Physique, physique, weight_range

_SEXES = {"female": 0.0, "male": 1.0}


@dataclass(frozen=True, eq=False)
class Design:
    asked: dict[str, Any]  # The values of `options.BODY` that were given, and always the skeleton and the detail.
    physique: Physique

    @classmethod
    def from_options(cls, values: Values) -> "Design":
        asked = {name: option.default for name, option in BODY.items() if option.default}
        asked |= {name: _checked(name, values[name]) for name in BODY if values.get(name) is not None}
        return cls(asked, physique(**{name: asked.get(name) for name in (*RANGES, "seed")}))

    def slid(self, name: str, value: float) -> "Design":
        """Change one setting. Until a weight is given, it follows the height, so that the build stays."""
        asked = self.asked | {name: value}
        new = replace(self.physique, **dict[str, Any]({name: value}))
        weight = asked.get("weight", self.physique.bmi * new.height**2)
        return Design(asked, replace(new, weight=float(np.clip(weight, *weight_range(new.height)))))

    @cached_property
    def human(self) -> Human:
        """Rigify's bones are joined end to end, so only its first keeps the average body's direction. See `tails`."""
        human = make_human(self.physique, self.asked["skeleton"], self.asked["detail"])
        if self.asked["skeleton"] == "rigify":
            human.joints[0] = human.tails[0] - _directions("rigify")[0] * np.linalg.norm(
                human.tails[0] - human.joints[0]
            )
        return human

    @property
    def tails(self) -> Array:
        """Bones point the same way in every body, so that one action's keys mean the same on all."""
        human, skeleton = self.human, self.asked["skeleton"]
        lengths = np.linalg.norm(human.tails - human.joints, axis=1, keepdims=True)
        return human.tails if skeleton == "rigify" else human.joints + lengths * _directions(skeleton)

    def palette(self) -> Palette:
        drawn = colours(self.asked.get("seed"), self.physique.age)
        return {name: (drawn[name], roughness) for name, (_, roughness) in MATERIALS.items()}

    def facts(self) -> dict[str, Any]:
        """For a report."""
        return {
            **{name: round(getattr(self.physique, name), 3) for name in RANGES},
            **{name: self.asked.get(name) for name in ("seed", "skeleton", "detail")},
            "triangles": len(self.human.figure.triangles()),
            "bones": len(self.human.names),
        }

    def standing(self) -> Clip:
        """One frame at rest."""
        human = make_human(self.physique, "soma", "low")
        return Clip(
            human.skeleton, np.tile(np.eye(3), (1, len(human.names), 1, 1)), human.joints[:1], np.ones((1, 4), bool)
        )

    def obj_mesh(self, name: str) -> ObjMesh:
        mesh = self.human.topology
        return ObjMesh(name, self.human.vertices, mesh.faces, mesh.uvs, mesh.materials, self.palette())


def _checked(name: str, value: Any) -> Any:
    option = BODY[name]
    if option.choices:
        option.check(value := str(value).lower())
        return value
    try:
        number = float(_SEXES.get(str(value).lower(), value) if name == "sex" else value)
    except (TypeError, ValueError):
        wanted = "female, male or a number from 0 to 1" if name == "sex" else "a number"
        raise refusal("{:option} takes {}, not {}.", name, wanted, repr(value)[:40]) from None
    if name != "seed":
        return number  # `physique` knows its range.
    if not number.is_integer():
        raise refusal("{--seed} takes a whole number, not {:g}.", number)
    option.check(int(number))
    return int(number)


@cache
def _directions(skeleton: str) -> Array:
    average = make_human(physique(), skeleton, "low")
    return unit(average.tails - average.joints)
