"""Each front end words a Problem for itself, and users' text stays as it is."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from kinemime.errors import COMMAND_LINE, PYTHON, KinemimeError, Problem, Wording, code_of, packed, refusal, unpacked
from kinemime.motion.constraints import listed
from kinemime.scene.headless import client

SCENE = Wording(str.title, lambda frame: frame + 100, ["Door", "Cup"])
TEXTS = ["{--steps} {} {0} {", "100% %s %(x)d", "--pin-range", "Constraint 7 at frame 3", "{:frame}"]


def test_options_frames_and_constraints_follow_the_wording():
    frames = listed(np.array([0, 1, 5, 9, 10, 11]))
    problem = Problem("{:constraints} at {}: {--pin-range}, {:option}", [1, 2], frames, "loop")

    assert problem == PYTHON.text(problem) == "Constraints 1 and 2 at frames 0, 1, 5, 9 to 11: pin_range, loop"
    assert COMMAND_LINE.text(problem).endswith(": --pin-range, --loop")
    assert SCENE.text(problem) == '"Door" and "Cup" at frames 100, 101, 105, 109 to 111: Pin_Range, Loop'


@pytest.mark.parametrize("text", TEXTS)
def test_users_text_is_never_parsed(text):
    error = refusal("{--parts}: {}", Problem("{}", text), code="odd")
    sent = json.loads(json.dumps(packed({"warnings": [error.problem]})), object_hook=unpacked)["warnings"][0]

    assert error.options == ["parts"] and SCENE.text(text) == text
    for problem in (sent, copy.deepcopy(error.problem), pickle.loads(pickle.dumps(error)).problem):
        assert (COMMAND_LINE.text(problem), code_of(problem)) == (f"--parts: {text}", "odd")
    assert json.loads(json.dumps(error.problem)) == f"parts: {text}"  # As in a report.


def test_a_refusal_of_another_process_keeps_its_options():
    with pytest.raises(KinemimeError) as caught:
        client.call("edits.parts:expanded", Path("clip"), parts=["{x} 5%"])

    assert COMMAND_LINE.text(caught.value).startswith('--parts: "{x} 5%" is no part')
