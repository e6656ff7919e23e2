import kinemime
from kinemime.jobs.generate import Generation, Request
from kinemime.jobs.generate.prompt_coverage import warnings
from kinemime.progress import finish


def test_a_prompt_far_from_the_starters_training_gets_a_note_about_kimodo():
    generation = Generation(Request(prompts=["a clerk files tax returns"], frames=[4], steps=1))

    finish(generation.run())

    assert "Kimodo" in generation.warnings[0] and "tax returns" in generation.warnings[0]


def test_the_example_prompts_get_none():
    from kinemime.panels.generate import EXAMPLES

    prompts = ["", "jump", *(prompt for some in EXAMPLES.values() for prompt in some)]

    assert warnings(prompts, [kinemime.encode(prompt or "nothing") for prompt in prompts]) == []
