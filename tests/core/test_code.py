import subprocess
import sys

import pytest

FILES = {
    "mine.py": """
import json
import helpers
import time
from argparse import Namespace
from pathlib import Path
from more import WORDS, shorten

STEPS = {"first": "look"}
calls = []
STARTED = time.time()
HERE = Path(__file__).parent
LOADED = json.loads((HERE / "settings.json").read_text())
ARGUMENTS = Namespace()
ARGUMENTS.scale, ARGUMENTS.threads = 20, 60
totals = {"calls": [0]}

class Tool:
    def __init__(self):
        self.sizes, self.uses = [448], []
    def __call__(self):
        self.uses.append(1)

TOOLS = {"crop": Tool()}

COUNT, _model = 0, None

class Base:
    STYLE = "terse"
    @staticmethod
    def trim(): return "edges"

class Cropper(Base):
    def __init__(self):
        self.crops = 0
    def __call__(self):
        self.crops += 1

class Ranker:
    def rank(self): return "highest"

crop, ranker = Cropper(), Ranker()

def load():
    global COUNT, _model
    COUNT += 1
    if _model is None:
        _model = {"weights": "small"}
    return _model, crop(), ranker.rank()

def unused(): return 1

def method(context):
    import late
    from lab import nested
    load()
    calls.append([context, STARTED, LOADED, HERE, ARGUMENTS.scale, TOOLS["crop"]()])
    totals["calls"][0] += 1
    return json.dumps([helpers.phrase(), shorten(WORDS), STEPS, helpers.LIMIT])
""",
    "helpers.py": "LIMIT = 3\ndef phrase(): return 'closer'\ndef other(): return 'apart'\n",
    "late.py": "SIDE = 'left'  # a remark",
    "lab/__init__.py": "",
    "lab/nested.py": "from .deep import END",
    "lab/deep.py": "END = 'top'",
    "lab/idle.py": "END = 'never'",
    "settings.json": '{"prompts": ["Describe"]}',
    "more.py": "WORDS: list = ['one']\ndef shorten(words): return words[:5]\n",
}
DESCRIBE = """
from crosslens.core.code import load_code
from crosslens.core.outline import describe_code
method = load_code("mine.py:method")
before = describe_code(method)
method("a call, which fills a list")
assert describe_code(method) == before
print(before)
"""


def describe(folder, old="", new=""):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    command = [sys.executable, "-B", "-c", DESCRIBE]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture(scope="module")
def unedited(tmp_path_factory):
    return describe(tmp_path_factory.mktemp("code"))


@pytest.mark.parametrize(
    ("old", "new"),
    [("closer", "further"), ("= 3", "= 4"), ("[:5]", "[:6]"), ("'one'", "'two'"), ("look", "ask"),
     ("Describe", "Count"), ("20", "30"), ("448", "224"), ("left", "right"), ("top", "bottom"),
     ("terse", "long"), ("edges", "middle"), ("highest", "lowest"), ("small", "large")],
)  # fmt: skip
def test_an_edit_to_anything_that_a_method_uses_changes_its_digest(unedited, tmp_path, old, new):
    assert describe(tmp_path, old, new) != unedited


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return 1", "return 2"),
        ("apart", "aside"),
        ("60", "70"),
        ("remark", "note"),
        ("never", "seldom"),
    ],
)
def test_an_edit_to_what_it_does_not_use_keeps_its_digest(unedited, tmp_path, old, new):
    assert describe(tmp_path, old, new) == unedited
