"""Imports run one way, as docs/internals/architecture.md lays out."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BLENDER = {"bpy", "bmesh", "mathutils", "bpy_extras"}
PLAIN = {"edits", "bodies", "retarget", "models", "motion"}
ALLOWED = {
    "panels": {"scene", "models", *BLENDER},
    "operators": {"workflows", "scene", "jobs", *PLAIN, *BLENDER},
    "cli": {"workflows", "scene", "jobs", *PLAIN},
    "workflows": {"scene", "jobs", "engine", *PLAIN},
    "scene": {*PLAIN, *BLENDER},
    "jobs": {"engine", *PLAIN},
    "engine": {"motion"},
    "edits": {"bodies", "retarget", "motion"},
    "bodies": {"retarget", "motion"},
    "retarget": {"motion"},
    "models": set(),
    "motion": set(),
}


def imported(path):
    """The top folder or outside package of each import."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name.split(".")[0] for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = path.relative_to(ROOT).parts[: -node.level] if node.level else ()
            yield from ([*above, *(node.module or each.name).split(".")][0] for each in node.names)


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_imports_only_from_below(folder):
    forbidden = {*ALLOWED, *BLENDER, "tools", "torch", "kinemime"} - ALLOWED[folder] - {folder}
    paths = list((ROOT / folder).rglob("*.py"))
    found = {
        (path.relative_to(ROOT).as_posix(), name) for path in paths for name in imported(path) if name in forbidden
    }

    assert paths and not found - {("workflows/to_character.py", "bpy")}


def modules_used(path):
    """The files that its relative imports name, those inside functions too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for each in node.names:
                places = (source / f"{each.name}.py", source / each.name / "__init__.py", source.with_suffix(".py"))
                yield next(filter(Path.is_file, places), source / "__init__.py")


def test_no_module_imports_itself_by_way_of_others():
    graph = {path: set(modules_used(path)) for folder in ALLOWED for path in (ROOT / folder).rglob("*.py")}

    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(graph) > 100


def test_only_the_list_of_families_imports_kimodo():
    kimodo = ROOT / "engine" / "kimodo"
    paths = [*ROOT.glob("*.py"), *(path for folder in ALLOWED for path in (ROOT / folder).rglob("*.py"))]
    users = {path for path in paths for used in modules_used(path) if used.parent == kimodo != path.parent}

    assert users == {ROOT / "engine" / "families.py"}


def test_nothing_outside_the_engine_compares_a_text_width_with_a_constant():
    paths = [path for folder in ALLOWED.keys() - {"engine"} for path in (ROOT / folder).rglob("*.py")]
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    tests = [ast.unparse(node) for node in nodes if isinstance(node, ast.Compare)]

    assert tests and not [test for test in tests if re.search(r"MINILM_WIDTH|text_width \S+ \d", test)]


def test_no_class_name_has_two_meanings():
    paths = [*ROOT.glob("*.py"), *(path for folder in (*ALLOWED, "tools") for path in (ROOT / folder).rglob("*.py"))]
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))

    assert counts and not [name for name, count in counts.items() if count > 1]
