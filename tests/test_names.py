"""A name means one thing in the whole package."""

import re
from collections import Counter
from pathlib import Path

import crosslens


def test_no_two_classes_share_a_name():
    files = Path(crosslens.__file__).parent.rglob("*.py")
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    counts = Counter(re.findall(r"^class (\w+)", source, re.MULTILINE))
    assert counts["Benchmark"]
    assert [name for name, count in counts.items() if count > 1] == []
