"""What the background of a video says of its cuts and its camera."""

from functools import cache

import numpy as np
import pytest
from kinemime.bodies.capture.background import camera_motion, cuts
from kinemime.bodies.capture.background.tracks import SLOTS, Tracks
from kinemime.bodies.capture.background.watcher import Watcher
from kinemime.bodies.capture.picture import Picture
from kinemime.motion.rotations import angles_between
from kinemime.tools.video_shots.camera_work import aimed, in_the_hand
from kinemime.tools.video_shots.film_set import FilmSet
from scipy import ndimage

FRAMES, SIZE = 60, (640, 360)
EYE, CHEST = np.array([0, 1.5, 4]), np.array([0, 1, 0])
ACROSS = np.linspace((-1.5, 0, 0), (1.5, 0, 0), FRAMES)
ROUND = np.array([(4 * np.sin(angle), 1.5, 4 * np.cos(angle)) for angle in np.linspace(-0.5, 0.5, FRAMES)])
MOVES = {
    "pan": (EYE, CHEST + ACROSS),
    "beside": (EYE + ACROSS, CHEST + ACROSS),
    "towards": (EYE - ACROSS[:, ::-1], CHEST - ACROSS[:, ::-1]),
    "orbit": (ROUND, CHEST),
}


def tracks_of(camera, seed=0, wall=-15, has_floor=True, strays=0):
    """Noisy points on a floor and a wall. One that leaves the picture is replaced. The strays drift on their own."""
    random, points, names = np.random.default_rng(seed), np.zeros((SLOTS, 3)), np.full(SLOTS, -1)
    rows = []
    for frame in range(FRAMES):
        view = camera.at(frame)
        points[:strays] += (0.02, 0.03, 0)
        gone = (names < 0) | (np.abs(view.project(points) / SIZE - 0.5) > 0.5).any(1)
        rays = np.insert(random.uniform(-0.5, 0.5, (SLOTS, 2)) * SIZE, 2, -view.focal, 1) @ view.axes.T
        to_floor = np.where((rays[:, 1] < 0) & has_floor, -view.position[1] / rays[:, 1], np.inf)
        ways = np.minimum((wall - view.position[2]) / rays[:, 2], to_floor)
        points[gone], names[gone] = (view.position + ways[:, None] * rays)[gone], SLOTS * frame + np.flatnonzero(gone)
        rows.append((names.copy(), view.project(points) - np.divide(SIZE, 2) + random.normal(0, 0.15, (SLOTS, 2))))
    return Tracks(SIZE, 30, *map(np.array, zip(*rows, strict=True)))


def degrees_off(filming, camera):
    true = np.array([camera.at(frame).axes for frame in range(len(filming.turns))])
    return np.degrees(angles_between(filming.turns, true[0].T @ true)).max()


@pytest.mark.parametrize(("seed", "move"), list(enumerate(MOVES)))
def test_travel_is_told_from_turning_though_some_points_stray(seed, move):
    camera = in_the_hand(aimed(28, *MOVES[move], SIZE), FRAMES, seed, metres=0.005)

    filming, warnings = camera_motion.filming(tracks_of(camera, seed, strays=8), camera.focal)

    assert filming.stays == (move == "pan") and not warnings
    assert degrees_off(filming, camera) < 1


def test_a_pan_that_loses_most_points_in_each_frame_is_not_still():
    camera = aimed(28, *MOVES["pan"], SIZE)
    tracks = tracks_of(camera)
    tracks.names[:, 20:] += 10**4 * np.arange(FRAMES)[:, None]

    assert degrees_off(camera_motion.filming(tracks, camera.focal)[0], camera) < 1


def test_travel_along_a_wall_is_no_pan():
    camera = aimed(28, *MOVES["beside"], SIZE)

    filming, _ = camera_motion.filming(tracks_of(camera, wall=0, has_floor=False), camera.focal)

    assert not filming.stays and degrees_off(filming, camera) < 1


@pytest.mark.parametrize(("move", "lens"), [("pan", 18), ("pan", 50), ("orbit", 24)])
def test_a_camera_that_turns_shows_its_lens(move, lens):
    camera = aimed(lens, *MOVES[move], SIZE)

    filming, _ = camera_motion.filming(tracks_of(camera), None)

    assert filming.knows_lens and filming.focal == pytest.approx(camera.focal, rel=0.04)


def test_a_camera_that_does_not_turn_leaves_its_lens_open():
    assert not camera_motion.filming(tracks_of(aimed(18, *MOVES["beside"], SIZE)), None)[0].knows_lens


@pytest.mark.parametrize("move", ["pan", "orbit"])
def test_a_camera_turns_on_where_the_background_is_lost_and_the_user_is_told(move):
    camera = aimed(28, *MOVES[move], SIZE)
    tracks = tracks_of(camera)
    tracks.names[20:38], tracks.names[38:] = -1, tracks.names[38:] + 10**6

    filming, (warning,) = camera_motion.filming(tracks, camera.focal)

    assert "0.7 s" in warning and not filming.stays
    assert np.degrees(angles_between(filming.turns[1:], filming.turns[:-1])).max() < 1.5  # It never jumps.
    assert angles_between(filming.turns[20], filming.turns[38]) > 0.05


@cache
def view(x=0.0):
    """A wide picture of a yard, from a place along a line."""
    camera = aimed(20, EYE[None] + (x, 0, 0), CHEST, (900, 270))
    return FilmSet.yard(1, 8).draw(camera)[0].clip(0, 255).astype(np.uint8)


def crop(left=0, x=0.0, gain=1.0):
    return (gain * view(x)[:, left : left + 480]).clip(0, 255).astype(np.uint8)


def passed(left, width=150, behind=None):
    """With something patterned in front, whose left edge is there."""
    pixels = crop() if behind is None else behind
    columns = np.arange(max(left, 0), min(left + width, 480))
    pixels[:, columns] = view(3.0)[::-1, columns - left] // 2
    return pixels


def watched(frames, boxes=lambda frame: ()):
    watcher = Watcher(1 / 30)
    for frame, pixels in enumerate(frames):
        watcher.add(None if pixels is None else Picture(pixels), boxes(frame))
    return watcher.tracks()


def is_still(tracks):
    return np.ptp(camera_motion.filming(tracks, 400)[0].turns, axis=0).max() == 0


def test_a_turn_and_a_return_are_followed_through_pictures_without_drift():
    camera = aimed(
        30, EYE, CHEST + np.array([[x, 0, 0] for x in (0, 0.1, 0.3, 0.6, 0.9, 1, 0.8, 0.4, 0.1, 0)]), (480, 270)
    )
    place = FilmSet.yard(1)

    frames = [place.draw(camera.at(frame))[0].clip(0, 255).astype(np.uint8) for frame in range(10)]
    filming, _ = camera_motion.filming(watched(frames), camera.focal)

    assert filming.stays and degrees_off(filming, camera) < 0.1


def test_a_camera_stays_still_while_things_pass_the_light_changes_and_a_frame_is_broken():
    frames = [passed(20 * frame - 300, 300, crop(gain=1 - frame / 80)) for frame in range(40)]
    frames[7] = None

    assert is_still(watched(frames))
    assert not is_still(watched([crop(frame) for frame in range(10)]))


def test_a_person_before_a_blank_wall_is_no_background():
    frames = [passed(4 * frame, 200, behind=np.full((270, 480, 3), 200, np.uint8)) for frame in range(20)]

    filming, (warning,) = camera_motion.filming(watched(frames, lambda at: [(4 * at, 0, 4 * at + 200, 270)]), None)

    assert filming.stays and np.ptp(filming.turns, axis=0).max() == 0 and "too little detail" in warning
    assert not is_still(watched(frames))


def test_something_small_that_moves_on_a_blank_wall_does_not_move_the_camera():
    frames = np.full((20, 270, 480, 3), 200, np.uint8)
    for frame, pixels in enumerate(frames):
        pixels[140:, 3 * frame : 3 * frame + 100] = crop()[140:, :100]

    assert is_still(watched(frames))


@pytest.mark.parametrize("shape", [(16, 16, 3), (16, 900, 3), (900, 16, 3)])
def test_the_smallest_pictures_are_no_error(shape):
    frames = [np.random.default_rng(seed).integers(0, 256, shape, np.uint8) for seed in range(20)]

    assert np.isfinite(camera_motion.filming(watched(frames), None)[0].turns).all()
    assert len(list(cuts.marked(map(Picture, frames), 1 / 30))) == 20


def whip(left, speed):
    return ndimage.uniform_filter1d(crop(left), speed // 2 + 1, 1)


FOOTAGE = {
    "two views of one place": (lambda: [crop()] * 9 + [crop(x=1.5)] * 9 + [crop()] * 9, [9, 18]),
    "a cut through black": (lambda: [crop()] * 9 + [crop(gain=0)] * 9 + [crop(x=1.5)] * 9, [18]),
    "a cut between two pans": (lambda: [crop(9 * at, x) for x in (0.0, 1.5) for at in range(9)], [9]),
    "a jump cut": (lambda: [passed(at + 200 * (at > 8), 40) for at in range(18)], [9]),
    "a flash": (lambda: [crop(gain=2 if at in (8, 9) else 1) for at in range(18)], []),
    "a flash that fades": (lambda: [crop(gain={8: 6, 9: 4, 10: 2.5}.get(at, 1)) for at in range(18)], []),
    "a white frame": (lambda: [crop(gain=99 if at == 8 else 1) for at in range(18)], []),
    "a lamp": (lambda: [crop(gain=0.4 if at < 8 else 1.2) for at in range(18)], []),
    "a whip pan": (lambda: [crop()] * 8 + [whip(70 * at, 70) for at in range(1, 6)] + [crop(420)] * 8, []),
    "somebody close to the lens": (lambda: [passed(90 * at - 900, 500) for at in range(22)], []),
    "a title": (lambda: [passed(at, 40, passed(300, 60 * (at > 8))) for at in range(18)], []),
}


@pytest.mark.parametrize("name", FOOTAGE)
def test_cuts_are_found_and_nothing_else(name):
    make, wanted = FOOTAGE[name]
    frames = [*map(Picture, make()), None]

    passed_on, flags = zip(*cuts.marked(frames, 1 / 30), strict=True)

    assert list(passed_on) == frames and np.flatnonzero(flags).tolist() == wanted


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_any_tracks_give_rotations_and_a_lens(seed):
    random, count = np.random.default_rng(seed), 1 + seed**2 % 41
    names = np.cumsum(random.random((count, SLOTS)) < random.random() ** 3, 0) * SLOTS + np.arange(SLOTS)
    names[random.random(names.shape) < random.random() ** 2], names[random.random(count) < 0.2] = -1, -1
    steps = random.normal(0, 10 ** random.uniform(-1, 2), (count, SLOTS, 2)) + random.normal(0, 5, (count, 1, 2))
    pixels = (random.uniform(-180, 180, (SLOTS, 2)) + steps.cumsum(0)).clip(-180, 180)

    filming, _ = camera_motion.filming(Tracks(SIZE, random.choice([1, 6, 30]), names, pixels), None)

    assert np.allclose(filming.turns @ filming.turns.swapaxes(1, 2), np.eye(3)) and len(filming.turns) == count
    assert 0.3 < filming.focal / np.hypot(*SIZE) < 4
