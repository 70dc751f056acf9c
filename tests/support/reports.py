"""Runs to report on, and ways to read a report's files back."""

import csv
import json
import re
from html import unescape

import crosslens
from tests.support.jobs import write_rows
from tests.support.server import Server


def asked(data, out, script, model="openai/m", benchmark="custom", **options):
    with Server(script) as server:
        crosslens.run(benchmark, data=data, model=model, out=out, base_url=server.url, **options)
    return out


def imported(data, out, replies, model="m", **options):
    """`replies` by question id. No media is needed."""
    rows = [{"id": id, "reply": reply} for id, reply in replies.items()]
    file = write_rows(out.with_name(f"{out.name}.jsonl"), rows)
    crosslens.import_replies("custom", data=data, replies=file, out=out, model=model, **options)
    return out


def write_quiz(path, count=8, **fields):
    """Questions whose videos do not exist. The key is A, and a callable field gets the number."""
    path.parent.mkdir(parents=True, exist_ok=True)
    plain = {"videos": ["a.mp4"], "options": ["red", "green", "blue", "black"], "answer": "A"}
    rows = [
        {"id": f"q{n}", "question": f"Item q{n}: which?", "group": f"g{n}", **plain}
        | {name: value(n) if callable(value) else value for name, value in fields.items()}
        for n in range(count)
    ]
    return write_rows(path, rows)


def table(site, name):
    """A CSV table's rows, by their first cell."""
    with (site / "tables" / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


def opening(site, page="index.html"):
    """The words of a page's first screen."""
    html = (site / page).read_text("utf-8").partition('<div class="said">')[2]
    return " ".join(
        unescape(
            re.sub(
                "<[^>]+>",
                " ",
                re.sub(r"(?s)<figure.*?</figure>|<nav.*|<div class=.headlines.*", "", html),
            )
        ).split()
    )


def piece(site, name):
    (path,) = (site / "data").glob(f"*.{name}.js")
    return json.loads(path.read_text("utf-8").partition(", ")[2].removesuffix(");\n"))


def all_text(site):
    paths = (path for path in site.rglob("*") if path.is_file() and path.suffix != ".jpg")
    return "\n".join(path.read_text("utf-8") for path in paths)
