"""Driving the review page, and reading its pictures."""

import base64
import http.client
import json
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

import crosslens
from tests.support.videos import read_frame

_SETTLED = """async () => {
  for (let tries = 0; !document.querySelector("body[aria-busy=false] #stage[aria-busy=false]"); ) {
    if (++tries > 6000) throw new Error("The page stays busy.");
    await new Promise((resume) => setTimeout(resume, 10));
  }
}"""


@pytest.fixture
def serve():
    """Start a review, and return its address."""
    with ExitStack() as stack:
        yield lambda folder, **options: stack.enter_context(crosslens.review(folder, **options)).url


@pytest.fixture
def look(serve, visit):
    """Open a review's page. It is closed before its server, which it keeps asking for news."""

    def open_page(url, place="", **options):
        page = settle(visit(url, **options))
        if place:
            page.goto(f"{url}#{place}")
            page.reload()
        return settle(page)

    return open_page


def call(url, path="", body=None, **headers):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc)
    target = path if path.startswith("/") else address.path + path
    connection.request("POST" if body else "GET", target, body and json.dumps(body), headers)
    response = connection.getresponse()
    content = response.read()
    connection.close()
    is_json = "json" in response.headers["Content-Type"]
    return response.status, json.loads(content) if is_json else content.decode()


def settle(page):
    """Wait until the last step is done, and each camera shows the frame that is due."""
    page.evaluate(_SETTLED)
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def click(page, selector):
    page.click(selector)
    settle(page)


def go_to(page, time):
    page.fill("#time", str(time))
    press(page, "Enter")


def decode(source):
    return base64.b64decode(source.partition(",")[2])


PICTURES = """() => [...document.querySelectorAll(".tile")].map(
  (tile) => tile.matches(".blank") ? null : tile.querySelector("canvas").toDataURL())"""


def read_pictures(sources):
    return [source and read_frame(decode(source)) for source in sources]


def frames_in_view(page):
    """The (camera, number) that each tile shows, or None for a tile with no picture."""
    return read_pictures(page.evaluate(PICTURES))
