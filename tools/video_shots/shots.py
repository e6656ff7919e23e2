"""The list of shots. Their motion is from the test split and the `kimodo` source, which nothing is trained on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ...bodies.person import Body, Camera
from ...motion.rotations import Array
from .acting import actor, recorded, somersault, supports
from .camera_work import aimed, cut_together, in_the_hand, way_of
from .film_set import FilmSet

_CHEST = np.array([0, 0.95, 0])


@dataclass(frozen=True, eq=False)
class KnownShot:
    people: list[Body]  # The first is the most prominent in the first frame.
    camera: Camera
    place: FilmSet
    cuts: tuple[int, ...] = ()  # The first frame of each later shot.


def _still(lens: float, position: tuple[float, float, float], target: Array = _CHEST) -> Camera:
    return aimed(lens, np.array([position]), target)


def hand_held(mocap: Path) -> KnownShot:
    dancer = actor(recorded(mocap, "cmu/94_03/0", 60), 11, 20)
    return KnownShot([dancer], in_the_hand(_still(26, (0, 1.5, 3.3)), 105, 1, 2), FilmSet.yard(1, 6))


def pan(mocap: Path) -> KnownShot:
    walker = actor(recorded(mocap, "cmu/35_05/0"), 12, 75)
    return KnownShot([walker], aimed(35, np.array([0, 1.4, 4.5]), way_of(walker)), FilmSet.yard(2))


def follow(mocap: Path) -> KnownShot:
    """The operator walks beside the person."""
    walker = actor(recorded(mocap, "cmu/07_03/0", frames=100), 13, 90)
    camera = aimed(28, way_of(walker, 1.5) + np.array([0.6, 0, 3.6]), way_of(walker))
    return KnownShot([walker], in_the_hand(camera, 100, 3), FilmSet.yard(3))


def lead(mocap: Path) -> KnownShot:
    """The operator walks backwards in front of the person."""
    walker = actor(recorded(mocap, "kimodo/02_multi_text_prompt/0"), 14)
    camera = aimed(24, way_of(walker, 1.4) + np.array([0.5, 0, 3.0]), way_of(walker))
    return KnownShot([walker], in_the_hand(camera, 105, 4), FilmSet.yard(4, 7))


def orbit(mocap: Path) -> KnownShot:
    fighter, angles = actor(recorded(mocap, "cmu/135_06/0", 60), 15), np.radians(np.linspace(-35, 35, 105))
    circle = np.column_stack([4.2 * np.sin(angles), np.full(105, 1.6), 4.2 * np.cos(angles)])
    return KnownShot([fighter], aimed(30, circle, _CHEST), FilmSet.yard(5, 10))


def flip(mocap: Path) -> KnownShot:
    """A somersault off a platform."""
    jumper = somersault(actor(recorded(mocap, "cmu/16_10/0"), 26, 90), 1.0)
    camera = _still(35, (1, 1.6, 6.8), np.array([0, 1.65, 0]))
    return KnownShot([jumper], camera, FilmSet.yard(13, 30, props=supports(jumper)))


def cartwheel(mocap: Path) -> KnownShot:
    gymnast = actor(recorded(mocap, "cmu/49_07/0", 5), 17, 80)
    camera = aimed(30, np.array([0, 1.5, 4.6]), way_of(gymnast, 1.05))
    return KnownShot([gymnast], in_the_hand(camera, 105, 7), FilmSet.yard(7))


def stairs(mocap: Path) -> KnownShot:
    climber = actor(recorded(mocap, "cmu/114_08/0", 50, 120), 18, 90)
    camera = _still(35, (1.5, 1.5, 5), np.array([0, 1.15, 0]))
    return KnownShot([climber], camera, FilmSet.yard(8, props=supports(climber)))


def hidden(mocap: Path) -> KnownShot:
    """A low wall hides the legs, and then a post hides the trunk."""
    walker = actor(recorded(mocap, "cmu/12_03/0", frames=120), 19, 90)
    props = ((-0.8, 0, 0.7), (0.2, 0.85, 0.9)), ((0.7, 0, 0.8), (0.9, 3, 1.0))
    return KnownShot([walker], _still(30, (0, 1.4, 4.8)), FilmSet.yard(9, 8, props))


def passer(mocap: Path) -> KnownShot:
    """Somebody walks by, close behind a dancer."""
    dancer = actor(recorded(mocap, "cmu/20_01/0", 30, 100), 20)
    other = actor(recorded(mocap, "cmu/07_03/0", frames=100), 21, -90, (0, -1.3))
    return KnownShot([dancer, other], _still(35, (0, 1.3, 4.2)), FilmSet.yard(10))


def crossing(mocap: Path) -> KnownShot:
    """Two people cross, and a third enters late."""
    clips = [recorded(mocap, name, frames=100) for name in ("cmu/35_15/0", "cmu/32_02/0", "cmu/35_05/0")]
    people = list(map(actor, clips, (22, 23, 24), (90, -90, -90), ((0, 0.7), (0, -0.5), (4.3, -1.6))))
    return KnownShot(people, _still(30, (0, 1.6, 5.6)), FilmSet.yard(11))


def cut(mocap: Path) -> KnownShot:
    """Two views of one dance."""
    dancer = actor(recorded(mocap, "cmu/94_13/0", 30, 100), 25)
    camera = cut_together(_still(35, (0, 1.4, 4.4)), _still(35, (2.6, 1.2, 3.0)), 50, 100)
    return KnownShot([dancer], camera, FilmSet.yard(12, 8), (50,))


def shots(mocap: Path) -> dict[str, Callable[[], KnownShot]]:
    staged = hand_held, pan, follow, flip, crossing, passer, cut, hidden, orbit, lead, cartwheel, stairs
    return {stage.__name__: partial(stage, mocap) for stage in staged}
