"""Connections are reused, never shared, and closed with their endpoint."""

import threading
from contextlib import closing

import httpx2
import pytest

from crosslens.core import Connection
from crosslens.core.threads import concurrently
from crosslens.models._transport.lanes import Lanes
from crosslens.models._transport.wire import Endpoint
from tests.support.server import Response, Server


def test_each_request_in_flight_has_one_connection_and_gets_its_own_reply():
    together = threading.Barrier(8, timeout=30)

    def echo(request):
        together.wait()
        return Response(200, request.raw)

    bodies = [b"%d" % number for number in range(80)]
    with Server(echo) as server, closing(Endpoint(server.url, Connection(), {}, False)) as endpoint:
        replies = dict(concurrently(lambda body: (body, endpoint.send("/", body)), bodies, 8))
        assert replies == {body: body for body in bodies}
        assert len(server._listener.connections) == 8


def test_a_load_balancers_cookie_goes_over_every_connection():
    together = threading.Barrier(4, timeout=30)

    def answer(request):
        if request.number:
            together.wait()
        return Response(200, b"", {"set-cookie": "replica=2"})

    with (
        Server(answer) as server,
        closing(Endpoint(server.url, Connection(), {}, False)) as endpoint,
    ):
        endpoint.send("/", b"first")
        list(concurrently(lambda body: endpoint.send("/", body), [b"next"] * 4, 4))
    assert [request.headers.get("cookie") for request in server.requests[1:]] == ["replica=2"] * 4


def test_closing_ends_the_threads_and_refuses_further_requests():
    lanes = Lanes(httpx2.Client)
    thread, client = lanes.submit(lambda client: (threading.current_thread(), client)).result(30)
    lanes.close()
    thread.join(30)
    assert client.is_closed and not thread.is_alive()
    with pytest.raises(RuntimeError, match="closed"):
        lanes.submit(print)
