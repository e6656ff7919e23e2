"""Web pages with a card for each clip. A page is one file that needs no server, and loads nothing."""

import base64
import hashlib
import json
import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from ...files import written_whole
from . import receipts
from .batch_jobs import BatchJob, files_in
from .entries import MOST_OUTPUTS

PAGE = 1000  # Clips.
START = rb"(?s)<!doctype html>.*default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-"  # Of our pages.
Row = dict[str, Any]
_FIGURES = {
    "limb_match": ("Limb match", "{:.3f}"),
    "foot_slide_cm_s": ("Foot slide", "{:.1f} cm/s"),
    "source_foot_slide_cm_s": ("Foot slide in the source", "{:.1f} cm/s"),
    "lowest_toe_cm": ("Lowest toe", "{:.1f} cm"),
    "rest_correction_deg": ("Rest correction", "{:.0f}°"),
    "distance_m": ("Travel", "{:.1f} m"),
}


@dataclass(frozen=True)
class Card:
    job: BatchJob
    rows: list[Row]  # The report's, for each of its files.


def is_free(file: Path, start: bytes) -> bool:
    """Whether there is no such file, or one that is empty or begins as ours do."""
    with suppress(OSError), file.open("rb") as stream:
        return not (head := stream.read(1000)) or bool(re.match(start, head))
    return not os.path.isfile(file)  # noqa: PTH113 - This one never raises.


def pages_for(first: Path, clips: int) -> list[Path]:
    return [_page_path(first, number) for number in range(max(math.ceil(clips / PAGE), 1))]


def write(pages: list[Path], job_file: Path, summary: str, cards: Sequence[Card], report: Row) -> None:
    path, title = pages[0], job_file.name
    template, script = (Path(__file__).with_suffix(ending).read_text("utf-8") for ending in (".html", ".js"))
    above = [_collection(row, path.parent) for row in report["collections"]]
    above += [_paragraph("warning", warning) for warning in report["warnings"]]
    folders = _folders([path, job_file.absolute()], cards)
    for number, page in enumerate(pages):
        links = (f"<b>{n}</b>" if each == page else _link(each, path.parent, str(n)) for n, each in enumerate(pages, 1))
        text = Template(template).substitute(
            title=escape(title),
            summary=escape(summary),
            pages=" ".join(links) if len(pages) > 1 else "",
            above="".join(above),
            cards="\n".join(_card(card, path.parent) for card in cards[number * PAGE : (number + 1) * PAGE]),
            script=script,
            script_hash=f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
        )
        for folder in folders:  # The page may be sent to others, and messages name files in full.
            text = text.replace(escape(f"{folder}{os.sep}"), "")
        with written_whole(page) as temp_path:
            temp_path.write_bytes(text.encode(errors="replace"))
    for number in range(len(pages), MOST_OUTPUTS // PAGE):  # Of a longer run before.
        if is_free(page := _page_path(path, number), START):
            page.unlink(missing_ok=True)


def _folders(own: list[Path], cards: Sequence[Card]) -> list[Path]:
    """Those that a message may name, the longest first."""
    told = [card for card in cards if any(row["error"] or row["warnings"] for row in card.rows)]
    files = [row[key] for card in told for row in card.rows for key in ("output", "rig") if row.get(key)]
    read = [card.job.values for card in told] + [each.values for card in told for each in card.job.targets]
    files += [file for values in read for file in files_in(values).values()]
    folders = {Path(file).parent for file in (*own, *files)}
    return sorted((each for each in folders if each.name), key=lambda each: -len(str(each)))


def _page_path(first: Path, number: int) -> Path:
    return first.with_name(f"{first.stem}.page{number + 1}.html") if number else first


def _collection(row: Row, folder: Path) -> str:
    path = Path(row["output"])
    if row["error"]:
        return _file(row, folder)
    return f"<p>{_link(path, folder, path.name)} has {len(row['actions']):,} of these as actions.</p>"


def _card(card: Card, folder: Path) -> str:
    job, rows = card.job, card.rows
    receipt = next(filter(None, map(receipts.read, job.targets)), {})
    facts = receipt.get("report") or rows[0]
    warnings = dict.fromkeys(warning for row in rows for warning in row["warnings"])
    states = {"failed": any(row["status"] == "failed" for row in rows), "warned": bool(warnings)}
    prompts = " → ".join(facts.get("prompts", ()))
    about = [
        job.name if prompts else _build(facts) if job.source == "body" else Path(job.values.get(job.source, "")).name,
        f"seed {facts['seed']}" if facts.get("seed") is not None else "",
        f"{facts['seconds']:.1f} s" if facts.get("frames", 0) > 1 else "",
        f"line {job.line}",
    ]
    parts = [
        _canvas(receipt["sketch"]) if "sketch" in receipt else "",
        f'<h2 dir="auto">{escape(prompts or job.name)}</h2>',
        _paragraph("facts", *about),
        _paragraph("facts", facts.get("model", ""), facts.get("licence", "")),
        _paragraph("note", job.note),
        *(_file(row, folder) for row in rows),
        *(_paragraph("warning", warning) for warning in warnings),
    ]
    return f'<article class="{" ".join(state for state, holds in states.items() if holds)}">{"".join(parts)}</article>'


def _build(facts: Row) -> str:
    return "{height:.2f} m, {weight:.0f} kg, {age:.0f} years".format(**facts) if "height" in facts else ""


def _canvas(sketch: Row) -> str:
    return f'<canvas width="1" height="1" data-sketch="{escape(json.dumps(sketch, separators=(",", ":")))}"></canvas>'


def _file(row: Row, folder: Path) -> str:
    path = Path(row["output"])
    if row["error"]:
        return _paragraph("error" if row["status"] == "failed" else "facts", f"{path.name}: {row['error']}")
    measured = row.get("retarget") or {}
    figures = "".join(
        f"<dt>{label}</dt><dd>{form.format(measured[key])}</dd>"
        for key, (label, form) in _FIGURES.items()
        if measured.get(key) is not None
    )
    return f'<p>{_link(path, folder, path.name)}</p><dl class="facts">{figures}</dl>'


def _paragraph(kind: str, *texts: str) -> str:
    return f'<p class="{kind}">{escape(" · ".join(filter(None, texts)))}</p>' if any(texts) else ""


def _link(path: Path, folder: Path, text: str) -> str:
    try:
        address = quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))
    except ValueError:  # Another drive.
        address = path.as_uri()
    return f'<a href="{escape(address)}">{escape(text)}</a>'
