"""Web pages with a card for each clip. A page is one file that needs no server, and loads nothing."""

import base64
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from ..files import written_whole
from . import receipts
from .orders import Order

PAGE = 1000  # Clips.
Row = dict[str, Any]
_FIGURES = {
    "limb_match": "limb match {:.3f}",
    "foot_slide_cm_s": "foot slide {:.1f} cm/s",
    "source_foot_slide_cm_s": "in the source {:.1f}",
    "lowest_toe_cm": "lowest toe {:.1f} cm",
    "rest_correction_deg": "rest correction {:.0f}°",
    "distance_m": "travels {:.1f} m",
}


@dataclass(frozen=True)
class Card:
    order: Order
    rows: list[Row]  # The report's, for each of its files.


def page_path(first: Path, number: int) -> Path:
    return first.with_name(f"{first.stem}.page{number + 1}.html") if number else first


def write(path: Path, title: str, summary: str, cards: Sequence[Card], collections: Sequence[Row]) -> None:
    template, script = (Path(__file__).with_suffix(ending).read_text("utf-8") for ending in (".html", ".js"))
    pages = [page_path(path, number) for number in range(max(-(-len(cards) // PAGE), 1))]
    for number, page in enumerate(pages):
        links = (f"<b>{n}</b>" if each == page else _link(each, path.parent, str(n)) for n, each in enumerate(pages, 1))
        above = (f"<section><h2>Collection</h2>{''.join(_file(row, path.parent))}</section>" for row in collections)
        shown = (_card(card, path.parent) for card in cards[number * PAGE : (number + 1) * PAGE])
        text = Template(template).substitute(
            title=escape(title),
            summary=escape(summary),
            pages=" ".join(links) if len(pages) > 1 else "",
            cards="\n".join([*above, *shown]),
            script=script,
            script_hash=f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
        )
        with written_whole(page) as draft:
            draft.write_bytes(text.encode(errors="replace"))
    for number in range(len(pages), len(pages) + 100):  # Of a longer run before.
        page_path(path, number).unlink(missing_ok=True)


def _card(card: Card, folder: Path) -> str:
    order, rows = card.order, card.rows
    receipt = next(filter(None, map(receipts.read, order.targets)), {})
    facts = receipt.get("report") or rows[0]
    warnings = dict.fromkeys(warning for row in rows for warning in row["warnings"])
    kinds = ["failed"] * any(row["status"] == "failed" for row in rows) + ["warned"] * bool(warnings)
    prompts = " → ".join(facts.get("prompts", ()))
    figure = json.dumps(receipt.get("sketch"), separators=(",", ":"))
    about = [
        order.name if prompts else Path(order.values.get(order.source, "")).name,
        f"seed {facts['seed']}" if facts.get("seed") is not None else "",
        f"{facts['seconds']:.1f} s" if facts.get("frames", 0) > 1 else "",
        f"line {order.line}",
    ]
    parts = [
        f'<article class="{" ".join(kinds)}">',
        f'<canvas width="1" height="1" data-sketch="{escape(figure)}"></canvas>' * ("sketch" in receipt),
        f'<h2 dir="auto">{escape(prompts or order.name)}</h2>',
        _paragraph("facts", *about),
        _paragraph("facts", facts.get("model", ""), facts.get("licence", "")),
        _paragraph("note", order.note),
        *(part for row in rows for part in _file(row, folder)),
        *(_paragraph("warning", warning) for warning in warnings),
    ]
    return "".join([*parts, "</article>"])


def _file(row: Row, folder: Path) -> Iterator[str]:
    path = Path(row["output"])
    if row["status"] in ("failed", "waiting"):
        yield _paragraph("error" if row["status"] == "failed" else "facts", f"{path.name}: {row['error']}")
        return
    yield f"<p>{_link(path, folder, path.name)}</p>"
    figures = row.get("retarget") or {}
    yield _paragraph(
        "facts", *(text.format(figures[key]) for key, text in _FIGURES.items() if figures.get(key) is not None)
    )


def _paragraph(kind: str, *texts: str) -> str:
    return f'<p class="{kind}">{escape(" · ".join(filter(None, texts)))}</p>' * any(texts)


def _link(path: Path, folder: Path, text: str) -> str:
    try:
        address = quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))
    except ValueError:  # Another drive.
        address = path.as_uri()
    return f'<a href="{escape(address)}">{escape(text)}</a>'
