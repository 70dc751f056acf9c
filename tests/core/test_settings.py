"""A method's digest follows its settings, whatever holds them, and not its running state."""

import re
import time
from collections import OrderedDict, UserDict, defaultdict
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from fractions import Fraction
from functools import partial
from os import environ
from string import Template
from types import MappingProxyType
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import pytest
from pydantic import BaseModel

from crosslens.core.outline import describe_code

Style = Enum("Style", "terse long")
Level = IntEnum("Level", "low high")


class Named(NamedTuple):
    sizes: list


class Checked(BaseModel):
    size: int


@dataclass
class Declared:
    size: object


class Plain:
    def __init__(self, size):
        self.size, self.uses = size, 0
        self.started_at = time.perf_counter()
        self.log = f"{uuid4().hex}.log"

    def use(self):
        self.uses += 1
        self.most = max(self.uses, 5)


class Slotted:
    __slots__ = ("size",)

    def __init__(self, size):
        self.size = size


class Holding:
    def __init__(self, setting):
        self.setting = setting

    def __call__(self):
        return self.setting


def method(setting):
    return setting


def enclosing(setting):
    return lambda: setting


def defaulting(given):
    return lambda setting=given: setting


SETTINGS = {
    "pydantic": lambda n: Checked(size=n),
    "named tuple": lambda n: Named([n]),
    "object": Plain,
    "objects in a dataclass": lambda n: Declared(Plain(n)),
    "objects in a list": lambda n: [Plain(0), Plain(n)],
    "slots": Slotted,
    "enum": Style,
    "enum of numbers": Level,
    "set of enums": lambda n: {Style(n)},
    "dict": lambda n: {"size": n},
    "OrderedDict": lambda n: OrderedDict(size=n),
    "defaultdict": lambda n: defaultdict(int, size=n),
    "UserDict": lambda n: UserDict(size=n),
    "proxy": lambda n: MappingProxyType({"size": n}),
    "array": lambda n: np.insert(np.zeros(5000), 2500, n),
    "int64": np.int64,
    "float32": np.float32,
    "pattern": lambda n: re.compile("a" * 500 + str(n)),
    "template": lambda n: Template(f"$question in {n} words"),
    "functions of a library": lambda n: [(min, max)[n - 1]],
    "partials": lambda n: [partial(method, n)],
    "array of objects": lambda n: np.array([object(), n]),
    "bytes": bytes,
    "range": range,
    "slice": slice,
    "timedelta": timedelta,
    "fraction": Fraction,
    "decimal": Decimal,
}


@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
def test_another_setting_is_another_method(setting):
    for bind in (lambda value: partial(method, setting=value), enclosing, defaulting, Holding):
        one, same, other = (describe_code(bind(setting(n))) for n in (1, 1, 2))
        assert one == same != other


def test_what_an_object_counts_is_no_setting():
    used = Plain(1)
    used.use()
    assert describe_code(enclosing(used)) == describe_code(enclosing(Plain(1)))


def test_a_default_that_is_a_memo_is_no_setting():
    def remembering(key, memo={}):  # noqa: B006
        memo[key] = 1

    before = describe_code(remembering)
    remembering("a")
    assert describe_code(remembering) == before


def test_the_environment_is_no_setting(monkeypatch):
    def home():
        return environ.get("HOME")

    before = describe_code(home)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert describe_code(home) == before


def test_a_large_web_of_objects_is_followed_only_so_far():
    nodes = [Plain(None) for _ in range(5000)]
    for at, node in enumerate(nodes):
        node.size = nodes[at - 1], nodes[at - 2], nodes[at - 3]
    assert describe_code(enclosing(nodes[0])) != describe_code(enclosing(nodes))
