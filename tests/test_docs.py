"""The manual's commands, run page by page on small stand-ins for the data and the servers.

Blocks marked `sh` are run. Those marked `bash` install things or need a cluster.
"""

import ast
import doctest
import inspect
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

import crosslens
from crosslens import cli
from tests.construction.samples import tracks
from tests.support import crossvid, embeddings, image_lists
from tests.support.jobs import write_json, write_questions
from tests.support.server import Server
from tests.support.videos import write_video

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need the network, real weights or a person, and have tests of their own.
ONLY_PARSED = re.compile(r"crosslens (fetch|demo|review|adapt) ")
MOST_WORDS = 24_000


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.strip()]


def reply(request):
    """An answer, or a verdict in the form that any of the judges is asked for."""
    if request.path.endswith("/embeddings"):
        return embeddings.embeddings(request)
    if "timed captions" in request.text:
        draft = {"question": f"Which, {request.number}?", "right": "this", "rationale": "So."}
        return json.dumps(draft | {"wrong": ["that", "those", "these"]})
    if "UNKNOWN" in request.text:
        return "UNKNOWN"
    if "<<<data" not in request.text:
        return "A"
    if "coverage" in request.text:
        points = [True] * len(crossvid.ROWS["CCQA"]["scoring_points"])
        return f'<score>{{"coverage": {points}, "correctness": {points}}}</score>'.lower()
    return '{"correct": true, "mark": 5, "kind": "unclear", "reason": "So it is."} <score>1</score>'


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    root = tmp_path_factory.mktemp("docs")
    write_questions(root, 8, tags={"domain": "yard"})
    for name in ("door.mp4", "yard.mp4"):
        write_video(root / name, 90, fps=1)
    (root / "questions.csv").write_text(blocks(ROOT / "docs/own-questions.md", "csv")[0])

    crossvid.write_questions(crossvid.write_media(root / "CrossVid"))
    crossvid.write_questions(crossvid.write_media(root))
    view = {"question": "Who leaves?", "options": ["A. The guard", "B. The courier"], "answer": "B",
            "scene_id": "lobby", "video_paths": ["door.mp4", "yard.mp4"]}  # fmt: skip
    write_json(root / "CrossView/meva/qa_temporal.json", [view])
    for name in view["video_paths"]:
        shutil.copy(root / "cam0.mp4", root / "CrossView" / name)
    image_lists.write_mmsi(root / "MMSI", [image_lists.mmsi_row(0)])
    ego = image_lists.egocross_row(1)
    image_lists.write_egocross(root / "EgoCross", [ego], [image_lists.egocross_key(ego)])
    clips = embeddings.write_references(root / "CLIP-CC-Bench")
    write_json(clips / "data/models/mplug.json", embeddings.PREDICTIONS)
    for id in embeddings.REFERENCES:
        write_video(clips / f"videos/{id}.mp4", 4)
    return root


class Reader:
    """Types what a page shows, with the stand-in server's address for every other."""

    def __init__(self, server, monkeypatch, shared):
        self.server, self.monkeypatch, self.shared = server, monkeypatch, shared

    def local(self, text):
        text = re.sub(r"https?://[\w.:]+/v1|\bgpu\d:8000", self.server.url, text)
        text = text.replace("--port 8000", f"--port {self.server.port}")
        text = text.replace("--gpu 0", f"--gpu {self.server.port - 8000}")
        text = re.sub(r"\bhf/", "openai/", text)
        return re.sub(r"\bst/[\w/.-]+", "openai-embed/words", text)

    def types(self, line):
        self.monkeypatch.setattr(sys, "argv", shlex.split(self.local(line), comments=True))
        with pytest.raises(SystemExit) as ended:
            cli.main()
        lacks_a_judge = "--judge" not in line and re.search("import crossvid |CCQA$", line.strip())
        assert ended.value.code == (1 if lacks_a_judge else 0), line

    def has_run(self, benchmark, data, out, more=""):
        self.types(
            f"crosslens run {benchmark} --data {data} --model openai/gpt-4.1 --out {out} {more}"
        )


@pytest.fixture
def reader(stand_ins, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "home"))
    with Server(reply) as server:
        resolve = socket.getaddrinfo

        def only_the_stand_in(host, port, *rest, **options):
            assert (host, port) == ("127.0.0.1", server.port)
            return resolve(host, port, *rest, **options)

        monkeypatch.setattr(socket, "getaddrinfo", only_the_stand_in)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield Reader(server, monkeypatch, lambda: request.getfixturevalue("shared"))


def prepare(page, reader):
    """What a page takes for granted."""
    if page.stem in ("diagnosis", "reports"):
        for out, more in (("qwen", ""), ("qwen-blind", "--blind"), ("gpt", "")):
            reader.has_run("custom", "questions.jsonl", f"runs/{out}", more)
    elif page.stem == "leaderboards":
        reader.has_run("crossvid", "CrossVid", "runs/qwen", "--judge openai/gpt-4.1")
        shutil.rmtree("CLIP-CC-Bench")
        os.symlink(reader.shared() / "clip-cc", "CLIP-CC-Bench")
    elif page.stem == "crossvid":
        reader.has_run("crossvid", ".", "earlier", "--tasks CC,CCQA")
        crosslens.export("earlier", format="authors", to="results")
    elif page.stem == "crossview":
        reader.has_run("crossview", "CrossView", "earlier")
        (file,) = crosslens.export("earlier", format="authors", to="earlier/results")
        shutil.copytree(file.parent, "NAME/meva/uniform")
        shutil.copy(file, "result.json")
    elif page.stem == "mmsi-video":
        reader.has_run("mmsi-video", "MMSI", "earlier")
        crosslens.export("earlier", format="authors", to="output/Uniform-50/gpt-4o")
    elif page.stem in ("sources", "captions-and-review"):
        tracks(Path())
        for name in ("door.mp4", "yard.mp4"):
            write_video(Path(name), 300, fps=10)
    elif page.stem == "tutorial":
        Path("questions.csv").write_text(blocks(page, "csv")[0])
    elif page.stem == "suites":
        suite = next(block for block in blocks(page, "toml") if "[models." in block)
        Path("paper.toml").write_text(reader.local(suite))
        os.symlink(".", "data")
        os.symlink("CLIP-CC-Bench", "CLIP-CC")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.stem)
def test_the_commands_work(page, reader):
    prepare(page, reader)
    for line in commands(page):
        if not line.startswith("crosslens "):
            subprocess.run(line, shell=True, check=True)
        elif ONLY_PARSED.search(line + " "):
            parse(line)
        else:
            reader.types(line)


def parse(line):
    words = shlex.split(line, comments=True)[1:]
    command = cli.build_command(words)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("crosslens", words)


def test_the_python_examples_work(reader):
    (example,) = blocks(ROOT / "docs/python.md", "python")
    exec(reader.local(example), {})
    (session,) = blocks(ROOT / "docs/reading-answers.md", "python")
    outcome = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(session, {}, "", "", 0)
    )
    assert outcome.attempted and not outcome.failed


def test_the_examples_of_a_model_a_method_and_a_sampler_work(reader):
    model = SimpleNamespace(chat=lambda images, text: "A" if images[0].width else "")
    names = {"model": model, "loader": [[], []], "train_on": len}
    exec("".join(blocks(ROOT / "docs/own-models.md", "python")), names)
    for run in ("step-0", "zoom", "ending"):
        assert crosslens.score(f"runs/{run}").scores["overall"].value == 0.25


def test_every_command_has_an_example_that_parses():
    def leaves(command):
        for child in getattr(command, "commands", {}).values():
            yield from leaves(child) if hasattr(child, "commands") else [child]

    found = list(leaves(cli.build_command([])))
    assert len(found) >= 23
    for command in found:
        parse(re.search(r"Example: (crosslens .*)", command.help)[1])


def test_every_public_name_is_declared_for_type_checkers():
    declared = re.findall(r" import (\w+) as \1", Path(crosslens.__file__).read_text())
    assert sorted(declared) == dir(crosslens)


def lacking_docs(node):
    """Read from the source, since a dataclass makes up a docstring and a method inherits one."""
    text = ast.get_docstring(node)
    if not text:
        yield node.name
    elif isinstance(node, ast.FunctionDef):
        names = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        described = re.findall(r"^    \**(\w+):", text.partition("\nArgs:\n")[2], re.MULTILINE)
        yield from (f"{node.name}({name})" for name in names - {"self", "cls", *described})
    if isinstance(node, ast.ClassDef):
        for member in node.body:
            if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
                yield from lacking_docs(member)


def test_every_public_name_has_a_docstring_that_describes_its_arguments():
    sources = (inspect.getsource(getattr(crosslens, name)) for name in dir(crosslens))
    assert [gap for text in sources for gap in lacking_docs(ast.parse(text).body[0])] == []


def test_a_missing_docstring_or_argument_is_noticed():
    source = """
        @dataclass
        class Bare:
            def add(self, told, untold):
                '''Add.

                Args:
                    told: What to add.
                '''
    """
    (node,) = ast.parse(textwrap.dedent(source)).body
    assert list(lacking_docs(node)) == ["Bare", "add(untold)"]


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) <= MOST_WORDS


def test_the_table_of_variables_is_the_sources():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    read = re.findall(r"""(?:environ\.get\(|environ\[|getenv\()["'](\w+)""", source)
    named = re.findall(r"\b(?:CROSSLENS|OPENAI|AZURE|ANTHROPIC|GOOGLE|GEMINI|HF)_[A-Z_]+", source)
    listed = re.findall(r"`([A-Z_]{4,})`", (ROOT / "docs/environment.md").read_text())
    assert sorted(listed) == sorted({*read, *named})


def test_the_site_builds_with_no_broken_link_and_loads_nothing_from_the_network(tmp_path):
    built = subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path],
        cwd=ROOT, capture_output=True, text=True,
    )  # fmt: skip
    assert built.returncode == 0, built.stderr
    for page in tmp_path.glob("*.html"):
        html = page.read_text()
        assert not re.search(r"""<(script|link|img)[^>]+=["'](https?:)?//""", html), page.name
        assert "<!-- generated" not in html and ":::" not in html, page.name
    reference = (tmp_path / "commands.html").read_text()
    for option in cli.build_command(["run"]).commands["run"].params[1:]:
        assert f"<code>{option.opts[0]}" in reference
    reference = (tmp_path / "python.html").read_text()
    for name in dir(crosslens):
        assert f'id="crosslens.{name}"' in reference
