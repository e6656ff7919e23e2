"""The manual's links lead somewhere, and it still shows every name that a release's manual showed."""

import json
import re
from pathlib import Path

import pytest
from support import releases

ROOT = Path(__file__).resolve().parents[1]
DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *DOCS]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    titles = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """Each relative link's file and anchor."""
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_and_anchors_resolve(page):
    assert not [(to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))]


def test_the_contents_list_every_page():
    contents = ROOT / "docs" / "README.md"

    assert not set(DOCS) - {contents} - {to for to, _ in links(contents)}


def test_pages_that_the_code_names_exist():
    folders = [each.parent for each in ROOT.glob("*/__init__.py")]
    sources = [ROOT / "run", *ROOT.glob("*.py"), *ROOT.glob("*.toml"), *(p for f in folders for p in f.rglob("*.py"))]
    named = {name for path in sources for name in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8"))}

    assert named and not [name for name in named if not (ROOT / name).is_file()]


def test_released_names_stay_documented():
    words = set(re.findall(r"[\w-]+", " ".join(page.read_text("utf-8") for page in DOCS)))
    shown = set()
    for path in releases.RELEASES.glob("*/names.json"):
        names = json.loads(path.read_bytes())
        shown |= {
            *names["functions"],
            *names["operators"],
            *(flag for each in names["flags"].values() for flag in each),
        }

    assert shown and not shown - words - {"-h"}
