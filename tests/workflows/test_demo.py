"""The demo, with a scripted server in the real model's place."""

import json
import shlex

import crosslens
from tests.support.jobs import cli, read_rows
from tests.support.reports import table
from tests.support.server import Server


def test_the_demo_resumes_and_keeps_earlier_models(tmp_path):
    out = tmp_path / "my demo"
    with Server(lambda request: "A") as server:
        first = crosslens.demo(out=out, model="openai/one", base_url=server.url)
        rows = read_rows(first.questions)
        assert first.summary.complete and server.count == len(rows) == 12
        assert len({image for request in server.requests for image in request.images}) <= 40

        again = cli("demo", "--out", out, "--model", "openai/one", "--base-url", server.url)
        assert again.returncode == 0 and server.count == 12
        assert first.report.as_uri() in again.stdout and "overall" in again.stdout
        crosslens.demo(out=out, model="openai/two", base_url=server.url)

    truth = 100 * sum(row["answer"] == "A" for row in rows) / len(rows)
    scores = table(first.report.parent, "scores")
    assert scores["one"]["overall"] == scores["two"]["overall"] == json.dumps(round(truth, 2))
    (hint,) = (line for line in again.stdout.splitlines() if "crosslens audit" in line)
    assert crosslens.audit("custom", data=shlex.split(hint)[-1]).overall.n == 12
    assert sum(crosslens.verify(first.questions).sound.values()) == 12
