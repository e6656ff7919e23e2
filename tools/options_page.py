"""Write docs/reference/options.md from options.py: `python -m kinemime.tools.options_page`."""

from pathlib import Path

from .. import options
from ..options import Option, Table

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference" / "options.md"
_INTRODUCTION = """\
# Options

<!-- Made from options.py by `python -m kinemime.tools.options_page`. Edit that file, not this page. -->

An option has one name everywhere. The flag `--pin-range` is `pin_range` in a job file, in an operator and in Python.
Where Python spells it differently, the table says so. A flag with no value is a switch: give it `true` or `True`.

- A range includes its first and its last frame. A clip's frames count from 0.
  Where an action of the open file is edited, ranges count the scene's frames.
- In Blender, a stance, a layer or a hand shape may be an action. The hand shape `pose` is the current pose.
- An operator takes one value where a flag takes several. `seeds`, `parts`, `format` and a pin's `X Y Z` are the
  exceptions: give them as one text with spaces.
- For `bpy.ops.kinemime.retarget`, `armature` picks the humanoid of the clip's file.
- `quick` wins over `steps` and `sampler`.
"""
# Each option is listed in the first section that has it.
SECTIONS: list[tuple[str, str, Table]] = [
    ("The character", "For `generate`, `convert`, `retarget`, `photo`, `live` and `kinemime.save`.", options.RIG),
    (
        "Edits",
        "For `generate`, `convert` and `retarget`, and their functions and operators. All of them take `in_place` too.",
        options.EDITS | options.only(options.CONVERT, "direction"),
    ),
    ("Where the networks run", "For `generate`, `photo`, `live`, `encode` and `doctor`.", options.COMPUTE),
    ("Generate", "For `kinemime generate`, `kinemime.generate` and `bpy.ops.kinemime.generate`.", options.GENERATE),
    ("Convert and retarget", "For those commands, `kinemime.edit` and the operators that edit.", options.CONVERT),
    (
        "The clip's file",
        "For `convert` and `retarget`. `kinemime.load` takes `animation` and `armature`.",
        options.SOURCE,
    ),
    ("The output file", "For `generate`, `convert`, `retarget`, `live` and `kinemime.save`.", options.OUTPUT),
    ("Photo", "For `kinemime photo`, `kinemime.photo` and `bpy.ops.kinemime.photo`.", options.PHOTO),
    ("Live", "For `kinemime live`, `kinemime.live` and `bpy.ops.kinemime.live`.", options.LIVE),
    ("Body", "For `kinemime body`, `kinemime.body` and `bpy.ops.kinemime.add_human`.", options.BODY),
    (
        "Rig",
        "For `kinemime rig`, `kinemime.rig` and `bpy.ops.kinemime.rig`. They take `skeleton` too.",
        options.RIGGING,
    ),
    (
        "Batch",
        "A job file, `kinemime batch`, `kinemime.bake` and `bpy.ops.kinemime.batch` take all the options above. These"
        " are theirs alone, or mean more there. The operator spells `for` as `engine`.",
        options.JOB_DEFAULTS,
    ),
]


def page() -> str:
    lines, shown = [_INTRODUCTION], list[Option]()
    for title, about, table in SECTIONS:
        own = [each for each in table.values() if each not in shown]
        lines += [f"## {title}\n\n{about}\n", *_rows(own)]
        shown += own
    lines += [
        "## One job\n\n`kinemime batch` has no flags for these keys.\n",
        *_rows(list(options.ONE_JOB.values()), as_flags=False),
    ]
    return "\n".join(lines)


def _rows(listed: list[Option], as_flags: bool = True) -> list[str]:
    rows = ["| Option | Meaning | Default | Allowed |", "|---|---|---|---|"]
    for option in listed:
        values = "NAME" if option.choices else " ".join(options.listed(option.metavar))
        values = "" if option.kind == "switch" else f" {values}" + " ..." * (option.count == "+")
        usage = option.flag + values if as_flags else option.name
        python = f"{option.keyword}=False" if option.flipped(True) is False else option.keyword
        meaning = option.help + (f". In Python: `{python}`" if option.keyword not in ("", option.name) else "")
        default = "" if option.default is None else option.shown_default
        allowed = "{:,} to {:,}".format(*option.limits) if option.limits else ", ".join(option.choices)
        cells = (each.replace("|", "\\|") for each in (f"`{usage}`", meaning, default, allowed))
        rows.append(f"| {' | '.join(cells)} |")
    return [*rows, ""]


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
