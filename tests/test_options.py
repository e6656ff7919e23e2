"""One declaration of an option reaches every front end."""

import inspect
import subprocess
import sys
import typing
from dataclasses import fields

import bpy
import kinemime
import pytest
from kinemime import KinemimeError, options
from kinemime.edits import parts
from kinemime.edits.settings import Edits
from kinemime.jobs.generate import Request, request_of
from kinemime.scene.actions import writer
from kinemime.scene.export.game_engines import ENGINES
from kinemime.scene.files.output import ENDINGS
from kinemime.scene.takes import take_list
from kinemime.tools import options_page
from kinemime.workflows.batch import keys
from support import releases

SMALL = {"model": "starter", "frames": 8, "threads": 1, "precision": "exact"}
FUNCTIONS = {
    "generate": options.GENERATE,
    "edit": options.CONVERT,
    "encode": options.COMPUTE,
    "save": options.OUTPUT,
    "photo": options.PHOTO,
    "bake": options.JOB_DEFAULTS,
}


def test_the_reference_page_is_current():
    text = options_page.PAGE.read_text("utf-8")

    assert text == options_page.page(), "Run: python -m kinemime.tools.options_page"
    assert not [each.name for each in options.JOB_DEFAULTS.values() if f"`{each.flag}" not in text]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_functions_keywords_are_typed_and_shown(name):
    function, keywords = getattr(kinemime, name), {each.keyword for each in FUNCTIONS[name].values()}
    (hint,) = (each for each in function.__annotations__.values() if each.startswith("Unpack["))

    typed = set(getattr(options, hint[len("Unpack[") : -1]).__annotations__)

    assert keywords <= typed and not [key for key in typed - keywords if not (name == "bake" and keys.find(key))]
    assert keywords <= set(inspect.signature(function).parameters)


def test_the_types_name_things_that_exist():
    names = dict.fromkeys(("ID", "Action", "Object", "Clip", "Constraint", "Array", "RootMotion"), object)

    assert typing.get_type_hints(options.JobOptions, vars(options) | names).keys() >= {"stance", "noise"}


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'stpes'"):
        kinemime.generate("a person waves", stpes=3)


def test_operators_take_all_of_their_commands_options(addon):
    assert set(releases.operator_arguments("generate")) >= set(options.GENERATE)
    assert set(releases.operator_arguments("retarget")) >= set(options.CONVERT)
    assert set(map(keys.find, releases.operator_arguments("batch"))) >= set(keys.KEYS)


def test_no_option_of_generate_or_convert_is_left_unread():
    read_apart = {"quick", "in_place", "stance_frame", "left_hand", "right_hand", "pin_left", "pin_right"}
    read_apart |= {"turn", "turn_range"}
    held = {each.name for each in (*fields(Request), *fields(Edits))} | read_apart | set(options.COMPUTE)
    held |= {each.keyword for each in options.STAGING.values()}  # As cues.

    assert {each.keyword for each in (options.GENERATE | options.CONVERT).values()} <= held


def test_the_table_names_the_choices_that_the_code_has():
    assert list(options.OUTPUT["for"].choices) == list(ENGINES)
    assert {f".{each}" for each in options.FORMATS} == {*ENDINGS, ".obj"} - {".f32"}
    assert all(name in options.CONVERT["parts"].help for name in parts.PARTS)
    assert all(name in options.EDITS["hands"].help for name in parts.SHAPES)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"steps": 0}, "steps must be from 1 to 1000, not 0. 20 is usual."),
        ({"guidance": (2, float("nan"))}, "guidance must be from 0 to 20, not nan"),
        ({"seeds": [-1]}, "seeds must be from 0"),
        ({"seeds": "1 two"}, "seeds takes whole numbers"),
        ({"sampler": "euler"}, 'sampler cannot be "euler". Choose from ddim, dpm.'),
        ({"threads": 999}, "threads must be from 1 to 256"),
        ({"hands_range": (1, 2, 3)}, "hands_range takes its first and its last frame"),
        ({"guidance": 3}, "guidance takes 2 numbers, not 3"),
    ],
)
def test_a_value_that_the_table_does_not_allow_is_refused(given, message):
    with pytest.raises(KinemimeError, match=message):
        kinemime.generate("a person waves", **SMALL | given)


def test_an_origin_records_the_options_that_make_the_take_again():
    given = {"steps": 2, "sampler": "dpm", "seeds": [4], "cleanup": False}

    request = request_of(kinemime.generate("a person waves", **SMALL, **given).origin)

    assert {name: getattr(request, name) for name in given} == given


def test_the_generate_operator_takes_seeds_and_a_clip_to_go_on_from(addon, tmp_path):
    kinemime.save(kinemime.generate("a person walks", steps=2, **SMALL), tmp_path / "walk.npz")
    addon.steps = 2

    bpy.ops.kinemime.generate(prompt="a", seeds="7", guidance=(3, 1), after=str(tmp_path / "walk.npz"), **SMALL)

    settings = writer.origin(take_list.active(bpy.context)).settings
    assert (settings["seeds"], settings["guidance"], settings["after"][0], settings["steps"]) == ([7], [3, 1], 8, 2)


def test_the_batch_operator_and_bake_agree_on_what_is_baked(addon, tmp_path):
    (path := tmp_path / "jobs.txt").write_text("a person waves\n")
    given = SMALL | {"steps": 2, "format": "npz", "guidance": (2.1, 1), "mirror": True, "hands": "fist"}

    bpy.ops.kinemime.batch(jobs=str(path), output=str(tmp_path), seeds="3 4", no_cleanup=True, **given)
    report = kinemime.bake(path, tmp_path, seeds=[3, 4], cleanup=False, **given)

    assert [(row["seed"], row["status"]) for row in report["jobs"]] == [(3, "skipped"), (4, "skipped")]


def test_the_table_needs_no_numpy():
    code = "import sys, kinemime.options; sys.exit('numpy' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
