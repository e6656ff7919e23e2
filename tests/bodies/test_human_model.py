"""The human's model: its settings, mesh, skeletons and face."""

import hashlib
import json
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from kinemime.bodies.human import data
from kinemime.bodies.human.basis import shape_basis
from kinemime.bodies.human.colours import colours
from kinemime.bodies.human.data import DETAILS, MATERIALS, SKELETONS, topology
from kinemime.bodies.human.human import make_human
from kinemime.bodies.human.physique import LOCAL_SHAPES, RANGES, physique, weight_range
from kinemime.errors import COMMAND_LINE, KinemimeError
from kinemime.motion.face import ARKIT
from kinemime.motion.rotations import unit
from kinemime.motion.skeleton import built_in
from kinemime.retarget.rig import Rig
from kinemime.retarget.roles.find import find_roles
from kinemime.tools import human_model

SKIN = ("suit", "head", "hands", "feet", "sockets", "mouth")


def skin_triangles(human):
    triangles = human.figure.triangles()
    return triangles[human.topology.region(*SKIN)[triangles].all(1)]


def kilograms(human):
    return 980 * np.linalg.det(human.vertices[skin_triangles(human)]).sum() / 6


@pytest.mark.parametrize("skeleton", ["mixamo", "soma"])
def test_height_and_weight_are_as_asked_at_the_ends_of_every_range(skeleton):
    for seed, (height, heavy, sex) in enumerate(product(RANGES["height"], (0, 1), (0, 1))):
        weight = weight_range(height)[heavy]
        human = make_human(physique(height, weight, sex, (18, 90)[seed % 3 > 0], float(seed % 5 > 2), seed), skeleton)

        assert human.vertices[:, 1].max() == pytest.approx(height, abs=0.01)
        assert human.vertices[:, 1].min() == pytest.approx(0, abs=0.001)
        assert kilograms(human) == pytest.approx(weight, abs=2)


def test_it_has_the_girths_and_lengths_that_anny_gives():
    """tools/peer_human.py gave the bodies on which these were measured."""
    for settings, spans in json.loads((Path(__file__).parents[1] / "data" / "anny-spans.json").read_bytes()):
        human = make_human(physique(**settings))
        at = dict(zip(human.topology.makehuman.tolist(), human.vertices, strict=True))

        assert max(abs(np.linalg.norm(at[a] - at[b]) - metres) for a, b, metres in spans) < 0.002


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"height": 1.1}, "--height must be from 1.35 to 2.15 m, not 1.1"),
        ({"height": float("nan")}, "--height must be from 1.35 to 2.15 m"),
        ({"weight": 300}, "--weight must be from 30 to 200 kg"),
        ({"age": 12}, "--age must be from 18 to 90 years"),
        ({"height": 2, "weight": 45}, "adult of 2 m, --weight must be from 60 to 200 kg"),
        ({"local": {"tail": 1}}, 'no shape called "tail"'),
        ({"local": {"belly": 3}}, "from -1 to 1"),
    ],
)
def test_a_setting_out_of_range_is_refused_with_the_range(settings, message):
    with pytest.raises(KinemimeError) as raised:
        physique(**settings)

    assert message in COMMAND_LINE.text(raised.value)


def test_a_weight_alone_gets_a_height_that_suits_it():
    for weight, seed in product(RANGES["weight"], (None, *range(50))):
        height = physique(weight=weight, seed=seed).height

        assert physique(height, weight).weight == weight


def test_seeds_give_a_plausible_crowd():
    crowd = [physique(seed=seed) for seed in range(400)]
    height, weight, sex, age = (np.array([getattr(each, name) for each in crowd]) for name in list(RANGES)[:4])

    assert crowd[3] == physique(seed=3) and physique(age=70, seed=3).local == crowd[3].local
    assert 0.4 < sex.mean() < 0.6 and 0.1 < height[sex == 1].mean() - height[sex == 0].mean() < 0.16
    assert 0.4 < np.corrcoef(height, weight)[0, 1] < 0.8 and age.min() >= 18 and age.max() > 75
    assert colours(3) == colours(3) and len({colours(seed)["Skin"] for seed in range(9)}) == 9


def test_every_local_shape_moves_the_mesh_and_keeps_height_and_weight():
    plain = make_human(physique(), detail="low")
    for name in LOCAL_SHAPES:
        human = make_human(physique(local={name: 1}), detail="low")

        assert np.abs(human.vertices - plain.vertices).max() > 0.002, name
        assert human.vertices[:, 1].max() == pytest.approx(plain.vertices[:, 1].max(), abs=0.003), name


@pytest.mark.parametrize("detail", DETAILS)
def test_the_skin_is_closed_and_symmetric_and_no_uv_face_is_folded(detail):
    human = make_human(physique(seed=1), detail=detail)
    mesh, triangles = human.topology, skin_triangles(human)
    edges = Counter(map(tuple, np.stack([triangles, np.roll(triangles, 1, 1)], -1).reshape(-1, 2).tolist()))
    (du, dv), (eu, ev) = (mesh.uvs[:, 2] - mesh.uvs[:, 0]).T, (mesh.uvs[:, 3] - mesh.uvs[:, 1]).T

    assert all(count == 1 and (b, a) in edges for (a, b), count in edges.items())
    assert np.abs(human.vertices[mesh.mirror] * (-1, 1, 1) - human.vertices).max() < 0.002
    assert mesh.uvs.min() >= 0 and mesh.uvs.max() <= 1 and (du * ev > dv * eu).all()
    assert set(mesh.materials) == set(range(len(MATERIALS))) and len(np.unique(mesh.faces)) == len(human.vertices)


def test_full_is_all_quads_and_low_is_a_small_part_of_it():
    full, low = (make_human(physique(seed=2), detail=detail) for detail in DETAILS)
    numbers = low.topology.in_full

    def corners(mesh):
        return set(map(tuple, np.dstack([mesh.in_full[mesh.faces], mesh.uvs]).reshape(-1, 3).tolist()))

    assert (np.diff(np.sort(full.topology.faces)) > 0).all() and len(low.figure.triangles()) < 6000
    assert (low.vertices == full.vertices[numbers]).all() and (low.weights == full.weights[numbers]).all()
    assert corners(low.topology) < corners(full.topology) and kilograms(low) == pytest.approx(kilograms(full), abs=2)


def test_every_build_numbers_the_vertices_alike():
    """A human in a saved file keeps its sliders only while this holds."""
    faces = b"".join(topology(detail).faces.astype("<i4").tobytes() for detail in DETAILS)

    assert hashlib.sha256(faces).hexdigest()[:12] == "c29f082533e3"


@pytest.mark.parametrize("skeleton", SKELETONS)
def test_a_skeleton_has_fingers_and_lies_within_the_skin_that_it_moves(skeleton):
    human = make_human(physique(height=2, sex=0, seed=4), skeleton)
    weights, roles = human.figure.weights, find_roles(Rig.of(human.skeleton))
    along = unit(human.tails - human.joints)

    assert weights.sum(1) == pytest.approx(1, abs=1e-5) and weights.min() == 0
    assert sum("index" in role or "thumb" in role for role in roles) >= 12
    assert np.linalg.norm(np.cross(along, human.z_axes), axis=1).min() > 0.7
    for bone in np.flatnonzero(weights.max(0) > 0.6):
        centre = np.average(human.vertices, 0, weights[:, bone])
        radius = np.average(np.linalg.norm(human.vertices - centre, axis=1), 0, weights[:, bone])
        assert np.linalg.norm(centre - (human.joints[bone] + human.tails[bone]) / 2) < 1.5 * radius, human.names[bone]


def test_the_soma_skeleton_rests_as_soma_does():
    soma, ours = built_in("soma77"), make_human(physique(seed=5), "soma").skeleton
    parts = ("ForeArm", "Hand", "Shin", "Foot", "HandThumb3", "HandIndex3", "HandPinkyEnd")
    limbs = [soma.names.index(side + part) for side, part in product(("Left", "Right"), parts)]

    assert (ours.names, ours.parents) == (soma.names, soma.parents)
    assert (unit(ours.offsets[limbs]) * unit(soma.offsets[limbs])).sum(1).min() > np.cos(np.radians(8))


@pytest.mark.parametrize("detail", DETAILS)
def test_expressions_move_the_teeth_eyes_lashes_and_brows(detail):
    mesh = topology(detail)
    left = make_human(physique(), detail=detail).vertices[:, 0] > 0
    moves = mesh.expressions

    assert sorted(moves) == sorted(ARKIT) and all(np.abs(each).max() > 0.001 for each in moves.values())
    assert moves["jawOpen"][mesh.region("teeth"), 1].min() < -0.015
    assert moves["eyeBlinkLeft"][mesh.region("lashes") & left, 1].min() < -0.006
    assert moves["eyeLookOutLeft"][mesh.region("eyes") & left, 0].max() > 0.004
    assert moves["browInnerUp"][mesh.region("brows"), 1].max() > 0.003
    assert not moves["eyeBlinkLeft"][mesh.region("lashes") & ~left].any()
    assert not moves["jawOpen"][mesh.region("hands", "feet")].any()


def test_the_basis_foretells_a_nearby_body():
    basis = shape_basis(physique(), "low")
    mean, covariance = basis.prior
    values = basis.values + 0.5 * (np.random.default_rng(0).multivariate_normal(mean, covariance) - mean)
    human = make_human(basis.physique(values), "soma", "low")
    foretold = basis.vertices + np.tensordot(values - basis.values, basis.vertex_slopes, 1)

    assert np.abs(foretold - human.vertices).mean() < 0.002 < 0.2 * np.abs(basis.vertices - human.vertices).mean()


@pytest.mark.parametrize("kept", [None, 0, 100, 100_000])
def test_a_missing_or_cut_file_is_reported(kept, tmp_path, monkeypatch):
    if kept is not None:
        (tmp_path / "human.gguf").write_bytes(data.PATH.read_bytes()[:kept])
    monkeypatch.setattr(data, "PATH", tmp_path / "human.gguf")

    with pytest.raises(KinemimeError, match="missing or damaged"):
        data.stored.__wrapped__()


def test_the_build_refuses_another_wheel(tmp_path):
    (tmp_path / "anny.whl").write_bytes(b"other bytes")

    with pytest.raises(OSError, match="SHA-256 differs"):
        human_model.convert(tmp_path / "anny.whl", tmp_path / "human.gguf")
