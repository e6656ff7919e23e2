"""Every name that a release's manual showed is still there, and takes what it took. These lists may only grow."""

import importlib
import importlib.util
import json

import pytest
from kinemime.workflows.batch import keys
from support import releases

SHOWN = [json.loads(path.read_bytes()) for path in sorted(releases.RELEASES.glob("*/names.json"))]
JOB_KEYS = """after all animation box clip collect constraints device direction embedding encoder for format fps frames
guidance hands hands_range in_place keep_offset layer layer_range left_hand lens loop loop_speed map mirror model name
no_cleanup no_level noise note output parts person photo pin_left pin_range pin_right precision prompt quick range redo
reduce rig right_hand sampler seconds seed seeds speed stance stance_frame step steps takes threads travel
prompts rigs formats engine image video notes comment comments"""
DEFINED = {
    "motion.constraints": ("RootPath", "KeyPoses", "Target", "along", "read_constraints", "write_constraints"),
    "motion.cleanup.targets": ("standing",),
    "jobs.generate": ("request_of",),
}
BENCHMARKS = "batch body delivery directing editing encoder photo retarget rig_directions sampler"
TOOLS = ["benchmark", "bundle", "shaders", "starter.__main__", "starter.topics"]


def shown(part):
    found = [each for release in SHOWN for each in release[part].items()]
    assert found
    return found


def test_commands_keep_their_flags():
    for command, flags in shown("flags"):
        assert not set(flags) - set(releases.flags(command)), command


def test_job_files_keep_their_keys():
    assert not [key for key in JOB_KEYS.split() if keys.find(key) is None]


def test_functions_keep_their_arguments_with_their_defaults_and_places():
    for function, before in shown("functions"):
        now = releases.arguments(function)
        for name, (default, place) in before.items():
            assert now[name][0] == default or not default, (function, name)
            assert place in (None, now[name][1]), (function, name)
        assert all(default for name, (default, _) in now.items() if name not in before), function


def test_operators_keep_their_arguments(addon):
    for operator, before in shown("operators"):
        now = releases.operator_arguments(operator)
        assert {name: now.get(name) for name in before} == before, operator


def test_stored_fields_keep_their_types_and_enums_their_numbers(addon):
    now = releases.all_fields()

    assert not [(name, before) for name, before in shown("fields") if now.get(name) != before]


@pytest.mark.parametrize("module", DEFINED)
def test_modules_keep_their_names(module):
    found = importlib.import_module(f"kinemime.{module}")

    assert all(callable(getattr(found, name)) for name in DEFINED[module])


def test_tools_keep_their_names():
    names = TOOLS + [f"benchmark_{name}" for name in BENCHMARKS.split()]

    assert not [name for name in names if importlib.util.find_spec(f"kinemime.tools.{name}") is None]
