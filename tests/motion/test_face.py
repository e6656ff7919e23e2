"""A clip's face goes wherever its frames go."""

from dataclasses import replace
from pathlib import Path

import kinemime
import numpy as np
import pytest
from kinemime.jobs.generate.retake import extended
from kinemime.motion import face, loops
from kinemime.motion.retime import resample
from kinemime.motion.skeleton import built_in
from kinemime.motion.splicing import joined
from kinemime.retarget import face_shapes, transfer
from numpy.testing import assert_allclose
from support.rig_builders import walk

RAMP = np.linspace(0, 1, 45)
PLAIN = walk()
CLIP = replace(PLAIN, face={"eyeBlinkLeft": RAMP, "jawLeft": RAMP / 2, "jawOpen": RAMP[::-1]})


@pytest.mark.parametrize(
    ("change", "blink"),
    [
        (lambda clip: clip[5:30:2], RAMP[5:30:2]),
        (lambda clip: kinemime.edit(clip, range=(10, 20)), RAMP[10:21]),
        (lambda clip: kinemime.edit(clip, speed=0.5), np.linspace(0, 1, 89)),
        (lambda clip: resample(clip, 20), np.arange(30) * 1.5 / 44),
        (lambda clip: joined([PLAIN, clip]), np.r_[0 * RAMP, RAMP]),
        (lambda clip: transfer.moved_onto(clip, built_in("smplx")), RAMP),
        (lambda clip: kinemime.edit(clip, left_hand="fist", travel="in_place"), RAMP),
        (lambda clip: kinemime.edit(PLAIN, layer=clip, parts=["head"]), RAMP),
        (lambda clip: kinemime.edit(clip, layer=PLAIN, parts=["head"]), RAMP),
        (kinemime.clean_up, RAMP),
    ],
)
def test_the_face_follows_the_frames(change, blink):
    clip = change(CLIP)

    assert clip.frames == len(blink)
    assert_allclose(clip.face["eyeBlinkLeft"], blink, atol=1e-9)


def test_a_layer_on_the_arms_brings_no_face():
    assert not kinemime.edit(PLAIN, layer=CLIP, parts=["arms"]).face


def test_a_mirror_swaps_the_sides():
    mirrored = kinemime.edit(CLIP, mirror=True).face

    assert mirrored.keys() == {"eyeBlinkRight", "jawRight", "jawOpen"}
    assert_allclose(mirrored["jawRight"], RAMP / 2)
    assert sorted(map(face.twin, face.ARKIT)) == list(face.ARKIT) and len(face.ARKIT) == 52


def test_a_loop_ends_in_its_first_expression_and_a_continuation_relaxes():
    loop = kinemime.edit(CLIP, loop=True)
    blink = loop.face["eyeBlinkLeft"]

    assert loops.ends_meet(loop) and len(blink) == loop.frames
    assert blink[0] == pytest.approx(blink[-1]) and np.ptp(blink) > 0.4 and np.abs(np.diff(blink)).max() < 0.2
    assert extended(CLIP, 20).face["eyeBlinkLeft"][[44, -1]].tolist() == [1, 0]


def test_an_npz_holds_the_face_and_a_damaged_one_is_refused(tmp_path):
    kinemime.save(CLIP, path := tmp_path / "clip.npz")
    found = kinemime.load(path).face

    assert found.keys() == CLIP.face.keys()
    assert_allclose(list(found.values()), list(CLIP.face.values()), atol=1e-6)
    np.savez(path, **dict(np.load(path)) | {"face_names": np.array(["wink", "jawLeft", "jawOpen"])})
    with pytest.raises(kinemime.KinemimeError, match="ARKit's names"):
        kinemime.load(path)


def test_a_released_clip_has_no_face():
    assert kinemime.load(Path(__file__).parents[1] / "data/released/957ea2f/clip.npz").face == {}


@pytest.mark.parametrize(
    ("weights", "names"),
    [
        (
            ("eyeBlinkLeft",),
            "EyeBlinkLeft eyeblinkleft eyeBlink_L eyeBlink.L blendShape1.eyeBlink_L BS_eyeBlinkLeft Eye_Blink_L "
            "A14_Eye_Blink_Left L_eyeBlink eyeBlinkLeft.001 Blink_L blinkLeft Face.M_F00_000_00_Fcl_EYE_Close_L",
        ),
        (("eyeBlinkLeft", "eyeBlinkRight"), "Blink Fcl_EYE_Close Eye_Blink eyesClosed"),
        (("jawOpen",), "Jaw_Open A aa Fcl_MTH_A vrc.v_aa"),
        (("browInnerUp",), "browInnerUp_L Brow_Raise_Inner_R"),
        (("mouthLeft",), "Mouth_L"),
        (("eyeLookInRight",), "Eye_R_Look_L eyeLookIn_R"),
        (("eyeLookOutLeft", "eyeLookInRight"), "LookLeft"),
        (None, "Basis Key_1 Body_A Fcl_HA_Hide Mouth_Upper_L jawOpen_mouthSmileLeft Mouth_Smile_Sharp_L _ .L"),
    ],
)
def test_shapes_are_known_as_people_spell_them(weights, names):
    assert {name: face_shapes.match([name]).get(name) for name in names.split()} == dict.fromkeys(
        names.split(), weights
    )


def test_no_weight_is_played_twice_on_one_mesh():
    names = ["Fcl_EYE_Close", "Fcl_EYE_Close_L", "Fcl_EYE_Close_R", "Fcl_MTH_A", "A", "Fcl_ALL_Joy"]

    assert list(face_shapes.match(names)) == ["Fcl_EYE_Close_L", "Fcl_EYE_Close_R", "Fcl_MTH_A"]
    assert list(face_shapes.match([*names, *face.ARKIT])) == list(face.ARKIT)
