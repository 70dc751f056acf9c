"""Training in two processes, whose questions give them unequal work."""

import os
import subprocess
import sys

from safetensors.torch import load_file

from tests.models import tiny
from tests.support.jobs import read_rows, write_questions, write_rows

SCRIPT = """
import itertools, sys
import crosslens
from crosslens.adaptation import rewards

credits = itertools.count()  # only the replies to one question differ in what they earn
rewards.find_credit = lambda job, question, reply: next(credits) * (question.id == "q0")
crosslens.adapt_grpo(
    "custom", data=sys.argv[1], model=sys.argv[2], out=sys.argv[3], steps=1, batch_size=2,
    generations=4, frames=2, max_tokens=2,
)
"""


def test_grpo_ends_although_one_process_has_nothing_to_learn(tmp_path):
    data = write_questions(tmp_path / "data", count=4, videos=4)
    sides = zip(read_rows(data), ["train", "train", "test", "test"], strict=True)
    write_rows(data, [row | {"split": side} for row, side in sides])
    (script := tmp_path / "train.py").write_text(SCRIPT)
    model = f"hf/{tiny.save_checkpoint(tmp_path / 'model', 'smolvlm')}"
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    with subprocess.Popen(
        [*launch, script, data, model, tmp_path / "out"], env=os.environ | loopback
    ) as launcher:
        try:
            assert launcher.wait(300) == 0
        finally:
            launcher.terminate()  # which ends its processes too
    weights = load_file(tmp_path / "out/adapter_model.safetensors")
    assert any(values.any() for name, values in weights.items() if "lora_B" in name)
