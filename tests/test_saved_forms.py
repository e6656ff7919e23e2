"""Constraints and bone maps as editors save them and people type them. BVH and CSV are in the tests of formats."""

import json
import re

import pytest
from kinemime.errors import KinemimeError
from kinemime.motion import constraints
from kinemime.motion.skeleton import built_in
from kinemime.retarget.roles import bone_map

PATH = {"type": "root2d", "frame_indices": [0, 9], "smooth_root_2d": [[0, 0], [1.5, 2]]}
TARGET = {"type": "target", "frame_indices": [5], "joint_name": "LeftHand", "positions": [[0.5, 1, 0]]}
MAP = {"format": "kinemime-bone-map", "version": 1, "bones": {"hips": "Hüfte", "left.hand": "手"}, "arm_spacing": 1.5}


def read_constraints(path):
    return constraints.to_entries(constraints.read_constraints(path, built_in("soma30")))


def read_map(path):
    found = json.loads(bone_map.to_text(bone_map.load(path)))
    return {key: value for key, value in found.items() if value}


@pytest.fixture(params=[([PATH, TARGET], read_constraints), (MAP, read_map)], ids=["constraints", "map"])
def saved(request, tmp_path):
    content, read = request.param

    def reread(change):
        (path := tmp_path / "saved.json").write_bytes(
            change(json.dumps(content, indent=1, ensure_ascii=False)).encode()
        )
        return read(path) == content

    return reread


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n\n" + text.replace("\n", "\r\r\t"),
        lambda text: re.sub(r'"[\w.]+":', lambda key: key[0].upper(), text),
        lambda text: re.sub("root2d|LeftHand|kinemime", lambda word: word[0].swapcase(), text),
        lambda text: text.replace('":', ' ":').replace('"LeftHand"', '" LeftHand "'),
    ],
    ids=["windows", "empty lines", "keys in capitals", "words in another case", "stray spaces"],
)
def test_another_way_of_saving_reads_the_same(saved, change):
    assert saved(change)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: "", "it is empty"),
        (lambda text: text[:-2], "cut short"),
        (lambda text: text[:-2] + "," + text[-2:], "a comma stands before a closing bracket"),
        (lambda text: "Walk, take 2\n" + text, "line 1 has 'Walk, take 2'"),
        (lambda text: text.replace('"', "“", 1), r"line \d has '“"),
        (lambda text: text.replace("{", '{"type": 0, "version": 0,', 1), "is given twice"),
        (lambda text: text.replace("{", '{"Type": 0, "Version": 0,', 1), "is given twice"),
        (lambda text: "[" * 100_000, "nested too deeply"),
    ],
)
def test_a_slip_is_named(saved, change, cause):
    with pytest.raises(KinemimeError, match=rf"saved\.json.*{cause}"):
        saved(change)


def test_a_misspelt_constraint_is_not_passed_over_but_a_note_is(tmp_path):
    (path := tmp_path / "saved.json").write_text(json.dumps([PATH | {"name": "to the door"}]))
    assert read_constraints(path) == [PATH]

    path.write_text(json.dumps([PATH | {"global_root_headings": [[1, 0], [0, 1]]}]))
    with pytest.raises(KinemimeError, match=r'constraint 1: "global_root_headings".*Write "global_root_heading"'):
        read_constraints(path)
