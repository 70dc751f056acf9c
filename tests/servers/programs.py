"""Starting the real servers that `make test-servers` installs, on 127.0.0.1, with no telemetry."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import psutil

HOME = Path(home) if (home := os.environ.get("CROSSLENS_SERVERS")) else None

_START_SECONDS = 400
_MODELFILE = '''FROM {models}/model.gguf
FROM {models}/mmproj-blind.gguf
TEMPLATE """<|im_start|>{{{{ range .Messages }}}}User: {{{{ .Content }}}}<end_of_utterance>
{{{{ end }}}}Assistant:"""
PARAMETER num_thread 1
'''


def vllm(log, model, *flags):
    """vLLM's own request parsing, media loading, template and processor, with no model behind."""
    port = _find_port()
    command = [HOME / "vllm/bin/vllm", "launch", "render", HOME / "models" / model, *flags]
    command += ["--served-model-name", "m", "--host", "127.0.0.1", "--port", port]
    environment = {"VLLM_TARGET_DEVICE": "cpu", "CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
    environment |= {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "OMP_NUM_THREADS": "1"}
    return _serve(command, environment, port, "/health", log)


def llama_cpp(log, side, *flags):
    port, models = _find_port(), HOME / "models"
    command = [HOME / "llama.cpp/bin/llama-server", "-m", models / "model.gguf", *flags]
    command += ["--mmproj", models / f"mmproj-{side}.gguf", "-fa", "off", "--offline"]
    return _serve([*command, "--host", "127.0.0.1", "--port", port], {}, port, "/health", log)


def count_encoded(log):
    """Return how many images have missed llama.cpp's cache."""
    return log.read_text(errors="replace").count("image processed")


@contextmanager
def ollama(folder, **variables):
    """Serve the model `m`, which is made in `folder` on first use."""
    addresses = [each.address for found in psutil.net_if_addrs().values() for each in found]
    assert not any(a.count(".") == 3 and a != "127.0.0.1" for a in addresses), (
        "use make test-servers"
    )
    port, program = _find_port(), HOME / "ollama/bin/ollama"
    variables |= {"OLLAMA_NO_CLOUD": "1", "OLLAMA_HOST": f"127.0.0.1:{port}", "HOME": str(folder)}
    with _serve([program, "serve"], variables, port, "/api/version", folder / "log") as root:
        if not (recipe := folder / "Modelfile").exists():
            recipe.write_text(_MODELFILE.format(models=HOME / "models"))
            command = [program, "create", "m", "-f", recipe]
            subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)
        yield root


def _find_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _serve(command, variables, port, health, log):
    """Yield the server's root once it is healthy."""
    root, environment = f"http://127.0.0.1:{port}", os.environ | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # vLLM's second start is much quicker
    with log.open("wb") as output:
        process = psutil.Popen(
            list(map(str, command)), env=environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _is_healthy(root + health):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.2)
        yield root
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()


def _is_healthy(url):
    try:
        return httpx2.get(url, trust_env=False).is_success
    except httpx2.TransportError:
        return False
