"""Kimodo's prompts are cut at full stops."""

from dataclasses import replace

import pytest
from kinemime import KinemimeError
from kinemime.engine.devices import Compute
from kinemime.jobs.generate import Generation, Request, request_of
from kinemime.jobs.generate.sentences import sentences
from kinemime.progress import finish
from numpy.testing import assert_array_equal

TWO = "A person walks. A person waves."


@pytest.fixture
def ask(tiny_pair):
    model, encoder = tiny_pair
    compute = Compute(precision="exact", threads=1)
    return lambda *prompts, **fields: Request(prompts, model=model, encoder=encoder, steps=1, compute=compute, **fields)


@pytest.mark.parametrize(
    "parts",
    [
        ["A person walks.", "A person waves."],
        ["walks.", "jumps.", "sits"],
        ["A person walks 2.5 m.", "Then waves."],
        ["Dr. Who walks approx. 3 m. to the door, e.g. slowly."],
        ["a person waits... and waits"],
        ['Someone shouts "stop."', "They run."],
        ["1. walks"],
        ["..."],
        [""],
    ],
)
def test_sentences_end_at_full_stops_but_not_in_numbers_or_abbreviations(parts):
    assert sentences(" ".join(parts)) == parts


def test_a_full_stop_needs_no_space_after_it():
    assert sentences("a person walks.a person waves") == ["a person walks.", "a person waves"]


@pytest.mark.parametrize(
    ("lengths", "frames"),
    [({}, [150, 150]), ({"seconds": [4]}, [60, 60]), ({"seconds": [16]}, [240, 240]), ({"frames": [20, 70]}, [20, 70])],
)
def test_each_sentence_gets_its_length(ask, lengths, frames):
    beats = Generation(ask(TWO, **lengths)).beats

    assert [(beat.prompt, beat.frames) for beat in beats] == list(zip(sentences(TWO), frames, strict=True))


def test_lengths_that_fit_neither_prompts_nor_sentences_are_refused(ask):
    with pytest.raises(KinemimeError, match="one for each of their 2 parts"):
        Generation(ask(TWO, seconds=[1, 2, 3]))
    with pytest.raises(KinemimeError, match="can have 100 sentences"):
        Generation(ask("A person walks. " * 101))


def test_two_sentences_make_the_motion_of_two_prompts(ask):
    whole, apart = (finish(Generation(ask(*each, frames=[12, 9])).run()) for each in ([TWO], sentences(TWO)))

    assert_array_equal(whole.rotations, apart.rotations)


@pytest.mark.parametrize("cuts", [{}, {TWO: [TWO]}], ids=["cut", "whole, as the first release made it"])
def test_a_take_is_made_again_as_it_was_cut(ask, cuts):
    request = ask(TWO, frames=[50], cuts=cuts, cleanup=False)
    origin = finish(Generation(request).run()).origin

    again = replace(request_of(origin), model=request.model, encoder=request.encoder)

    assert Generation(again).beats == Generation(request).beats
    assert len(origin.settings["beats"]) == 2 - len(cuts)
