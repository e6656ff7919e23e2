"""The bone map's file."""

import json

import pytest
from kinemime.errors import KinemimeError
from kinemime.retarget.roles import bone_map
from kinemime.retarget.roles.bone_map import BoneMap
from support.rig_builders import humanoid

MAP = BoneMap(
    {"hips": '骨 "1"', "spine.12": "Back", "left.index.2": "f"},
    {"hips": "torso"},
    {"hips": (1.5, 0.0, -20.0)},
    7.0,
    {"settings": {"IK_FK": 1.0}},
)
HEAD = {"format": "kinemime-bone-map", "version": 1}


def test_a_map_comes_back_from_its_file(tmp_path):
    bone_map.save(MAP, tmp_path / "map.json")

    assert bone_map.load(tmp_path / "map.json") == MAP


def test_a_file_of_version_1_needs_only_its_bones(tmp_path):
    text = '{"format": "kinemime-bone-map", "version": 1,\r\n\t"bones": {"hips": "Hüfte", "head": null}}'
    (tmp_path / "map.json").write_text(text, encoding="utf-8-sig")

    assert bone_map.load(tmp_path / "map.json") == BoneMap({"hips": "Hüfte"})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "format"),
        (HEAD | {"version": 2}, "version is 2"),
        (HEAD | {"offset": {}}, 'nearest is "offsets"'),
        (HEAD | {"bones": {"left.elbow": "a"}}, '"left.elbow" is no role'),
        (HEAD | {"bones": {"hips": 3}}, "hips is not a bone's name"),
        (HEAD | {"bones": ["hips"]}, "not a table"),
        (HEAD | {"offsets": {"head": [1, 2]}}, "three angles"),
        (HEAD | {"arm_spacing": float("nan")}, "NaN, which is no number"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(tmp_path, data, message):
    (tmp_path / "map.json").write_text(json.dumps(data))

    with pytest.raises(KinemimeError, match=rf"map\.json.*{message}"):
        bone_map.load(tmp_path / "map.json")


def test_a_missing_file_is_refused_by_name(tmp_path):
    with pytest.raises(KinemimeError, match=r"none\.json: No such file"):
        bone_map.load(tmp_path / "none.json")


@pytest.mark.parametrize(
    ("bones", "message"),
    [
        ({"hips": "Bone.002", "head": "Kopf"}, r'does not have: "Kopf" \(head\)'),
        ({"hips": "bone.002 "}, r'"bone.002 " \(hips; copy the name "Bone.002"\)'),
        ({"head": "Bone.002"}, "has no hips"),
        ({"hips": "Bone.002", "head": "Bone.002"}, "both hips and head"),
    ],
)
def test_a_map_that_does_not_fit_the_rig_is_refused(bones, message):
    with pytest.raises(KinemimeError, match=message):
        BoneMap(bones).check(humanoid().rig())
