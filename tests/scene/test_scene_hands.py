"""A photo's fingers on the user's character."""

import bpy
import numpy as np
import pytest
from kinemime.motion.rotations import unit
from kinemime.tools.benchmark_hands import GESTURES, signer
from PIL import Image
from support.photo_scenes import joints
from support.rig_builders import humanoid

pytestmark = pytest.mark.usefixtures("store", "addon", "one_thread")


def test_a_photos_fingers_go_onto_the_character_whatever_shape_new_takes_get(tmp_path):
    picture, _ = signer(4, [np.radians(GESTURES[name]) for name in ("pointing", "V")], 90)
    Image.fromarray(picture.pixels).save(tmp_path / "signs.png")
    hero = humanoid("A").armature(rolls=2)
    bpy.context.scene.kinemime_editing.new_hands = "fist"

    bpy.ops.kinemime.photo(filepath=str(tmp_path / "signs.png"), model="draft", rig=hero.name)

    def is_straight(side, finger):
        places = joints(hero, [f"{side}.hand", *(f"{side}.{finger}.{place}" for place in (1, 2, 3))])
        palm, _, second = unit(np.diff(places, axis=0))
        return palm @ second > 0.7

    found = [[is_straight(side, finger) for finger in ("index", "middle", "ring")] for side in ("left", "right")]
    assert found == [[True, False, False], [True, True, False]]
