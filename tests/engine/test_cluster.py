"""A real Ray cluster of two nodes on loopback."""

import threading
import time

import pytest

import crosslens
from tests.support.jobs import id_in, looking, read_rows, write_questions, write_rows
from tests.support.server import Server, error


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps every node on loopback
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Ray's API server asks the clouds' metadata services where it is, even with statistics off.
    monkeypatch.setattr(Node, "start_api_server", lambda *args, **kwargs: None)
    node = {"num_cpus": 1, "object_store_memory": 80_000_000, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    cluster.add_node(**node)
    yield cluster
    cluster.shutdown()


def slow_down_relays(monkeypatch):
    """Tell for each relay whether Ray was still up at its end. If not, Ray may end the process."""
    import ray

    from crosslens.engine import ray as engine

    relays, relay = {}, engine._relay

    def linger(*arguments):
        relays[threading.current_thread()] = False
        relay(*arguments)
        time.sleep(0.3)
        relays[threading.current_thread()] = ray.is_initialized()

    monkeypatch.setattr(engine, "_relay", linger)
    return relays


def test_a_run_survives_a_refusal_and_the_loss_of_a_node(cluster, tmp_path, monkeypatch):
    data = write_questions(tmp_path / "data", 60, videos=6)
    killed = threading.Thread(target=cluster.remove_node, args=(*cluster.worker_nodes, False))
    both_working = threading.Barrier(2)

    def script(request):
        if request.number < 2:  # each of the two workers has one request in flight
            both_working.wait(120)
        if request.number == 10:
            return error(401, "Incorrect API key provided.")
        if request.number == 30:
            killed.start()
            killed.join()
        return looking(request)

    with Server(script, delay=0.05) as server:
        options = {"data": data, "model": "openai/m", "base_url": server.url, "frames": 4}
        on_ray = {"out": tmp_path / "run", "ray": cluster.address, "concurrency": 2}
        with pytest.raises(crosslens.RunStopped, match="key") as stopped:
            crosslens.run("custom", **options, **on_ray)
        assert stopped.value.summary.counts["answered"] == server.count - 1

        summary = crosslens.run("custom", **options, **on_ray)

        assert killed.ident and len(set(map(id_in, server.requests))) == 60
        assert server.count <= 60 + 1 + 2  # the refusal, and what the lost node had not passed on
        clean = crosslens.run("custom", **options, out=tmp_path / "clean")
        assert (summary.scores, summary.counts) == (clean.scores, clean.counts)

        before, on_ray["out"] = server.count, tmp_path / "again"
        priced = {"price": {"openai/m": "1000,0"}, "max_cost": 100, "reuse": tmp_path / "run"}
        write_rows(
            data, [*read_rows(data), read_rows(data)[0] | {"id": "new", "question": "Item q0: ?"}]
        )
        again = crosslens.run("custom", **options, **on_ray, **priced)
        assert again.complete and server.count == before + 1
        assert again.usage.dollars == pytest.approx(server.requests[-1].prompt_tokens / 1000)

        (tmp_path / "mine.py").write_text(
            "import os\ndef method(question, context): return os.environ['CROSSLENS_DTYPE']"
        )
        monkeypatch.setenv("CROSSLENS_DTYPE", "A")
        on_ray["out"], method = tmp_path / "method", f"{tmp_path}/mine.py:method"
        relays = slow_down_relays(monkeypatch)
        assert crosslens.run("custom", **options, **on_ray, method=method).counts["answered"] == 61
        assert relays and all(relays.values())
