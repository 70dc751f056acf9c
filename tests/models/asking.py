"""Requests to send, and a way to send many."""

import io
import time
from contextlib import ExitStack
from functools import cache

from PIL import Image as Pillow

from crosslens.core import Generation, Image, QuestionError, Request
from crosslens.core.options import RunOptions
from crosslens.core.threads import concurrently
from crosslens.models.gateway import Gateway
from crosslens.models.registry import find_provider


@cache
def image(colour="red", size=(360, 202)):
    buffer = io.BytesIO()
    Pillow.new("RGB", size, colour).save(buffer, "JPEG")
    return Image(buffer.getvalue())


def question(text="Which?", images=0, affinity="", size=(360, 202), **settings):
    parts = (*[image(size=size)] * images, str(text))
    return Request(parts, None, Generation(**settings), affinity)


def ask_all(model, requests, threads=8):
    """Each reply's text, or its `QuestionError`, in the order of the requests."""

    def ask(numbered):
        try:
            return numbered[0], model.reply(numbered[1]).text
        except QuestionError as error:
            return numbered[0], error

    return [outcome for _, outcome in sorted(concurrently(ask, enumerate(requests), threads))]


def numbers(count):
    return [question(number) for number in range(count)]


def echo(request):
    return request.text


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class OpenModel:
    """A model behind a gateway that remembers nothing, with the options of `run`."""

    def __init__(self, spec, urls=(), gateway=None, **given):
        options = RunOptions.parse({"base_url": urls, **given})
        self.gateway = gateway or Gateway(options)
        self._stack = ExitStack()
        self.provider = find_provider(spec, options)
        opened = self.gateway.open(self.provider)
        self.reply = self._stack.enter_context(opened).about("any").reply
        self.close = self._stack.close
