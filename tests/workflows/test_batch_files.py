"""Job files as people write and save them, and the plans that they give. Nothing is baked here."""

import argparse
import importlib
import random
from pathlib import Path, PureWindowsPath

import pytest
from kinemime import KinemimeError
from kinemime.progress import finish
from kinemime.workflows.batch import entries, job_file, keys, names
from kinemime.workflows.batch.entries import Mistakes
from kinemime.workflows.batch.plan import BatchPlan
from kinemime.workflows.batch.run import Batch

EXAMPLES = Path(__file__).parents[2] / "examples"
SHEET = 'prompt,seconds,seed,loop\n"a person walks, slowly",2.5,1,yes\na person jumps,2,7,\n'
TOML = '[defaults]\nseconds = 2.5\n\n[[job]]\nprompt = "a person jumps"\nin_place = true\noutput = "out/jump.npz"\n'


@pytest.fixture
def plan(tmp_path):
    def planned(text, ending=".toml", folder=None):
        (path := tmp_path / f"jobs{ending}").write_bytes(text.encode())
        mistakes = Mistakes(path)
        made = BatchPlan(job_file.read(path, mistakes), folder, mistakes)
        mistakes.refuse()
        return made

    return planned


@pytest.fixture
def refusal(tmp_path):
    def message(text, ending=".toml", **options):
        (path := tmp_path / f"jobs{ending}").write_bytes(text if isinstance(text, bytes) else text.encode())
        with pytest.raises(KinemimeError) as caught:
            finish(Batch(path, **options).run())
        return str(caught.value)

    return message


def contents(plan):
    return [(order.values, [(each.path, each.values) for each in order.targets]) for order in plan.jobs]


def outputs(plan, folder):
    return [Path(each.path).relative_to(folder).as_posix() for order in plan.jobs for each in order.targets]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        SHEET.replace("\n", "\r").rstrip(),
        "Prompts;;;\n;;;\nPROMPT; Seconds ;Seed;Loop\na person walks, slowly;2,5;1;TRUE\n;;;\na person jumps;2;7,0;\n",
        "sep=\t\nseed\tprompt\tseconds\tloop\n1\ta person walks, slowly\t2.50\tx\n\n7\t a person jumps \t2\n",
        ',,\n,prompt,seconds,seed,loop,Owner,,\n,"a person walks,\nslowly",2.5,1,Y,me\n,a person jumps,2,7,,you,,\n',
        SHEET.replace("2.5", "\uff12\uff0e\uff15"),
        SHEET.replace("a person jumps", "prompt,seconds,seed,loop\n# later\na person jumps"),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(plan, text):
    clean = contents(plan(SHEET, ".csv"))

    assert contents(plan(text, ".CSV")) == clean
    assert clean[0][0] == {"prompt": ["a person walks, slowly"], "seconds": [2.5], "seed": 1, "loop": True}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TOML.replace("\n", "\r\n"),
        TOML.replace("[[job]]", "[[Jobs]] # it's [one").replace("in_place", "In-Place").replace("2.5", '"2,5"'),
        TOML.replace('"out/jump.npz"', "'out\\jump.npz'").replace('"a person jumps"', '"""\na person\n  jumps"""'),
        'version = 1\nseconds = [\n2.5]\njob = [{prompt = "a person jumps", in_place = 1, output = "out/jump.npz"}]',
    ],
)
def test_a_job_file_reads_the_same_however_it_was_typed(plan, text):
    assert contents(plan(text)) == contents(plan(TOML))


def test_a_list_of_prompts_and_a_sheet_of_one_column_agree(plan, tmp_path):
    lines = "a person walks, then sits\n\n  a person jumps\t\n# not this\na person jumps"

    assert contents(listed := plan(lines, ".txt")) == contents(plan("Prompts\n\nprompt\n" + lines, ".csv"))
    assert contents(plan("Prompt\n" + lines, ".txt")) == contents(listed)
    assert contents(plan(lines.replace("a person w", "1. a person w").replace("  a", "- a"), ".txt")) == contents(
        listed
    )
    stems = ["a-person-walks-then-sits", "a-person-jumps", "a-person-jumps-2"]
    assert outputs(listed, tmp_path) == [f"out/{stem}.glb" for stem in stems]


def test_seeds_rigs_and_formats_are_crossed(plan, tmp_path):
    made = plan(
        '[defaults]\nrig = ["a.fbx", "b.glb"]\n'
        '[[job]]\nprompt = "walk"\nseeds = [4, 9]\nformat = ["fbx", "bvh"]\n'
        '[[job]]\nprompt = ["run", "sit"]\nseeds = [4, 9]\ntakes = 2\nname = "Stop"\n'
        'output = "{rig}/{seed} {name}.blend"\n'
    )

    walks = [f"out/walk-seed{seed}{end}" for seed in (4, 9) for end in ("-a.fbx", ".bvh", "-b.fbx")]
    assert outputs(made, tmp_path) == walks + [f"{rig}/{seed} Stop.blend" for seed in (0, 1) for rig in "ab"]
    assert [(order.values["seed"], order.values.get("seeds")) for order in made.jobs[1:3]] == [(9, None), (0, [4, 9])]


def test_a_default_gives_way_where_it_does_not_suit(plan):
    made = plan(
        '[defaults]\nseconds = 3\nrig = "a.fbx"\nmap = "a.json"\nformat = "fbx"\nmodel = "starter"\n'
        '[[job]]\nprompt = "walk"\nframes = 20\noutput = "walk.bvh"\n[[job]]\nclip = "run.bvh"\nrig = ""\n'
    )

    assert [sorted(order.values) for order in made.jobs] == [["frames", "model", "prompt", "seed"], ["clip"]]
    assert [(each.path[-4:], each.values) for order in made.jobs for each in order.targets] == [
        (".bvh", {}),
        (".fbx", {}),
    ]


def test_all_mistakes_are_listed_at_once_with_their_lines(refusal, tmp_path):
    (tmp_path / "path.json").write_text('[{"type": "root3d"}]')
    lines = {
        "[defaults]": None,
        "secnds = 3": "Did you mean seconds?",
        "steps = 0": "steps must be from 1",
        "[[job]]": None,
        'prompt = """a person\n': None,
        'jumps"""': None,
        "seconds = 99": "seconds must be from",
        "seed = 1.5": "whole number",
        'output = "out/jump.npz"': None,
        "[[job]] # 2": None,
        "prompt = a person runs": "quotes",
        'rig = "hero.fbx"': "there is no file",
        "[[job]] # 3": None,
        'prompt = "a person sits"': None,
        'output = "out/Jump.npz"': "already the output of the job on line 4",
        'constraints = "path.json"': "root3d",
        "[[job]] # 4": "no prompt",
        "[[jbo]]": "no table",
        "[[job]] # 5": None,
        'clip = "jobs.toml"': "Cannot read",
        "steps = 3": "does not go with clip",
        'output = "a.mp3"': "must end in",
    }
    text = "\n".join(lines)

    listed = refusal(text).splitlines()[1:]

    wanted = [(text.splitlines().index(line) + 1, words) for line, words in lines.items() if words]
    assert [mistake.split(":")[0] for mistake in listed] == [f"  line {number}" for number, _ in wanted]
    assert all(words in mistake for mistake, (_, words) in zip(listed, wanted, strict=True))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["jobs.toml", "path.json"]


def test_a_mistake_is_blamed_on_its_key_whatever_the_users_words_say(refusal, tmp_path):
    (tmp_path / "a --steps {x}.json").write_text("[")
    text = '[[job]]\nprompt = "walk"\nsteps = 2\nconstraints = "a --steps {x}.json"\nleft_hand = "--loop"\nloop = false'

    constraints, hand = refusal(text).splitlines()[1:]

    assert constraints.startswith("  line 4: ") and "a --steps {x}.json" in constraints
    assert hand.startswith('  line 5: "--loop" is no hand shape')


@pytest.mark.parametrize(
    ("text", "ending", "words"),
    [
        ("prompt,seed\nwalk,1.000\n", ".csv", "line 2: seed '1.000' could be"),
        ("prompt,seconds\nwalk, then run,2\n", ".csv", "line 2: '2' stands in a column with no name"),
        ('prompt,seed\n"walk,1\nrun,2\n', ".csv", "line 2: This row cannot be read"),
        ("prompt,secconds\nwalk,2\n", ".csv", "Did you mean seconds?"),
        ("promt,seconds\nwalk,2\n", ".csv", "No column is called prompt"),
        ("prompt,seconds\n,2\n", ".csv", "line 2: This job has no prompt"),
        ("prompt,output\nwalk,jobs.csv\n", ".csv", "it is the job file"),
        ("prompt,output\nwalk,nul.npz\n", ".csv", "Windows cannot have"),
        ("prompt\nwalk\ncafé\n".encode("cp1252"), ".csv", "line 3 is not in UTF-8"),
        ("walk".encode("utf-16-le"), ".txt", "Save the file as UTF-8"),
        ("\n# nothing\n", ".txt", "has no jobs"),
        ("walk", ".xlsx", "Save a spreadsheet as CSV"),
        ("[[job]]\nprompt = \u201cwalk\u201d", ".toml", "straight quotes"),
        ('[[job]]\nprompt = "walk"\nrig = "rigs\\new.fbx"', ".toml", "line 3: rig"),
        ('[[job]]\nprompt = "walk"\noutput = "{0.__class__}.npz"', ".toml", "cannot hold {0.__class__}"),
        ('[[job]]\nprompt = "walk"\ntakes = 1000000000000', ".toml", "100,000 takes"),
        ('[[job]]\nprompt = "walk"\ntakes = 60000\nformat = "npz bvh"', ".toml", "100,000 outputs"),
        (
            '[[job]]\nprompt = "a"\nconstraints = "a.json"\noutput = "a.fbx"\nfor = "unity"',
            ".toml",
            "the constraints of",
        ),
        ('[[job]]\nprompt = "walk"\nreduce = 1\noutput = "a.bvh"', ".toml", "line 4: Cannot reduce"),
        ("version = 2", ".toml", "Update Kinemime"),
        pytest.param("seed = " + "[" * 100_000, ".toml", "nested too deeply", id="brackets"),
        pytest.param("a." * 100_000 + "b = 1", ".toml", "nested too deeply", id="dots"),
        pytest.param("seed = " + "9" * 5000, ".toml", "line 1", id="digits"),
        pytest.param("seed = [[0x" + "f" * 5000 + "]]", ".toml", "line 1", id="hexadecimal"),
        pytest.param("walk " * 3000, ".txt", "characters", id="long prompt"),
    ],
)
def test_bad_input_is_refused_with_its_cause(refusal, text, ending, words):
    assert words in refusal(text, ending)


def test_too_large_a_file_is_refused_early(refusal, monkeypatch):
    assert "at least 200 mistakes" in refusal("?\n" * 100_000)
    monkeypatch.setattr(entries, "MOST_OUTPUTS", 10)
    assert "line 11: A file can have 10 jobs" in refusal("walk\n" * 100, ".txt")
    monkeypatch.setattr(job_file, "MOST_BYTES", 100)
    assert "Split it" in refusal("walk\n" * 100, ".txt")


def test_an_output_cannot_leave_the_chosen_folder(refusal, tmp_path):
    assert "leads out of" in refusal("prompt,output\nwalk,a/../../b.npz\n", ".csv", folder=tmp_path / "out")


def test_prompts_and_names_stay_text_in_file_names(plan, tmp_path):
    texts = [
        "../../up",
        "..",
        "/etc/x",
        "C:\\x",
        "CON",
        "nul.txt",
        "com1 ",
        "a:b|c?",
        "~",
        "-rf",
        "{seed}",
        "\u202eexe.glb",
        "歩" * 200,
    ]
    for column in ("prompt", "name"):
        rows = "".join(f'"{text}",{"walk" if column == "name" else ""}\n' for text in texts if text not in ("..", "~"))
        made = plan(f"{column},{'prompt' if column == 'name' else 'note'}\n{rows}", ".csv", tmp_path / "out")

        files = [Path(order.targets[0].path) for order in made.jobs]
        assert {file.parent for file in files} == {tmp_path / "out"}
        assert not any(names.unfit(PureWindowsPath(file.name)) or file.name[0] in ".-" for file in files)
        assert max(len(file.name.encode()) for file in files) < 100
    assert [names.safe(text) for text in ("..", "CON", "nul.txt", "Hüfte hoch")] == [
        "clip",
        "_CON",
        "_nul.txt",
        "Hüfte hoch",
    ]


def test_shards_share_out_every_job_once_and_keep_a_chain_together(plan):
    jobs = "".join(f'[[job]]\nprompt = "walk"\noutput = "{n}.npz"\n' for n in range(7))
    made = plan(jobs + '[[job]]\nclip = "1.npz"\nlayer = "2.npz"\nname = "both"')

    shares = [[order.name for order in made.share(index, 3)] for index in (1, 2, 3)]

    assert shares == [["0", "4"], ["1", "2", "5", "both"], ["3", "6"]]


@pytest.mark.parametrize("command", ["generate", "convert", "retarget", "photo"])
def test_every_flag_is_a_key(command):
    importlib.import_module(f"kinemime.cli.{command}").add_arguments(parser := argparse.ArgumentParser(add_help=False))

    flags = [action.option_strings[-1] for action in parser._actions if action.option_strings]
    assert flags and [flag for flag in flags if not keys.find(flag)] == []


@pytest.mark.parametrize("name", ["jobs.toml", "character.csv", "prompts.txt"])
def test_a_damaged_file_gives_a_plan_or_our_own_error(plan, name):
    text, draw = (EXAMPLES / name).read_text("utf-8"), random.Random(0)
    pieces = [
        *"\"'[]{}=,;.#\\/\n\t|",
        '"""',
        "\0",
        "..",
        "1e999",
        "nan",
        "[[job]]\n",
        '""',
        "1979-05-27",
        "{a = 1}",
        "[]",
    ]
    pieces += [
        f"\n{key} = {value}\n"
        for key in keys.KEYS
        for value in ('""', "[1, 2]", '"."', "true")[draw.randrange(4) :][:1]
    ]
    refused = 0
    for _ in range(300):
        changed = text
        for at in draw.sample(range(len(text)), draw.randint(1, 3)):
            changed = changed[:at] + draw.choice(pieces) + changed[at + draw.choice((0, 1, 20)) :]
        try:
            plan(changed, Path(name).suffix)
        except KinemimeError:
            refused += 1

    assert 0 < refused < 300
