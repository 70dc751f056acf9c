"""Embedders in this process, with all-MiniLM-L6-v2 and tiny models standing in for the presets."""

import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

import crosslens
from crosslens import InputError
from crosslens.core.options import JudgeOptions
from crosslens.engine.judges import embed_ahead
from crosslens.models.embeddings import embedders
from crosslens.models.embeddings.presets import PRESETS, EmbedderConfig
from crosslens.models.embeddings.texts import Access, open_embedder
from tests.support.embeddings import PREDICTIONS, write_references
from tests.support.jobs import write_json

MINILM = "sentence-transformers/all-MiniLM-L6-v2"

OWN_CODE = """
import torch
from transformers import BertConfig, BertModel

class OwnConfig(BertConfig):
    model_type = "own"

class Own(BertModel):
    config_class = OwnConfig
    tokenizer = None

    def encode(self, texts, instruction="find passages", max_length=0):
        rows = [[len(text), len(instruction), max_length] for text in texts]
        return torch.tensor(rows, dtype=self.dtype)
"""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A BERT with random weights that reads 16 letters, and has a prompt for documents."""
    transformers = pytest.importorskip("transformers")
    from sentence_transformers import SentenceTransformer

    folder = tmp_path_factory.mktemp("tiny")
    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{c}" for c in letters)]
    transformers.set_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(tokens), hidden_size=16, num_hidden_layers=1, num_attention_heads=2,
        intermediate_size=16, max_position_embeddings=64,
    )  # fmt: skip
    transformers.BertModel(config).save_pretrained(folder)
    vocabulary = {token: at for at, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    model = SentenceTransformer(str(folder), prompts={"document": "doc "})
    model.max_seq_length = 18
    model.save(str(folder / "st"), create_model_card=False)
    return folder / "st"


@pytest.fixture
def score(tmp_path):
    data = write_references(tmp_path / "data")

    def judged(judge, run="run", predictions=PREDICTIONS):
        replies = write_json(tmp_path / f"{run}.json", predictions)
        return crosslens.import_replies(
            "clip-cc", data=data, replies=replies, out=tmp_path / run, judge=judge
        )

    return judged


def embedded(embedder, texts):
    made = {one.text: one for batch, _ in embedder.embed(texts) for one in batch}
    return [made[text] for text in texts]


def test_batches_hold_every_text_once_within_the_token_budget():
    rng = random.Random(0)
    for _ in range(50):
        sizes = {str(n): rng.choice([0, 3, 20, 90, 5000]) for n in range(rng.randint(1, 60))}
        batches = list(embedders.split_into_batches(sizes, 200))
        assert sorted(text for batch in batches for text in batch) == sorted(sizes)
        assert all(len(b) == 1 or len(b) * max(map(sizes.get, b)) <= 200 for b in batches)


@pytest.mark.real_model
def test_the_protocol_records_the_real_limit_and_cut_texts_are_counted(tiny, score, tmp_path):
    about = score(f"st/{tiny}").protocol.judges[f"st/{tiny}"]
    assert (about["max_tokens"], about["precision"]) == (18, "float32")
    (verdict,) = crosslens.read_run(tmp_path / "run").results[2].verdicts.values()
    # Over 16 letters and stops: both whole texts, and "A dog runs on a beach."
    assert verdict.details["truncated_texts"] == 3


@pytest.mark.real_model
def test_a_copied_folder_is_the_same_judge_and_a_changed_one_is_another(tiny, score, tmp_path):
    copy = shutil.copytree(tiny, tmp_path / "copy")
    assert open_embedder(f"st/{copy}", Access()).identity == (
        open_embedder(f"st/{tiny}", Access()).identity
    )
    before = score(f"st/{copy}")
    weights = copy / "model.safetensors"
    content = weights.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    changed = np.random.default_rng(0).normal(size=(len(content) - start) // 4).astype("<f4")
    weights.write_bytes(content[:start] + changed.tobytes())
    after = score(f"st/{copy}")
    assert after.complete
    assert after.scores["coarse"].value != pytest.approx(before.scores["coarse"].value)


@pytest.mark.real_model
def test_weights_load_once_for_many_runs_and_not_at_all_for_a_full_cache(
    tiny, score, tmp_path, monkeypatch
):
    loads, load = [], embedders._load
    monkeypatch.setattr(embedders, "_load", lambda *given: loads.append(1) or load(*given))
    for run in "ab":
        score(None, run, PREDICTIONS | {"001": f"Model {run}."})
    embed_ahead([tmp_path / "a", tmp_path / "b"], JudgeOptions(judge=(f"st/{tiny}",)))
    assert all(crosslens.score(tmp_path / run, judge=f"st/{tiny}").complete for run in "ab")
    assert len(loads) == 1


@pytest.mark.real_model
def test_out_of_memory_halves_the_batch_and_fails_only_the_text_at_fault(tiny, score, monkeypatch):
    import torch

    encode = embedders.SentenceEmbedder._encode

    def cramped(self, texts):
        if len(texts) > 2 or PREDICTIONS["001"] in texts:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return encode(self, texts)

    monkeypatch.setattr(embedders.SentenceEmbedder, "_encode", cramped)
    summary = score(f"st/{tiny}")
    assert (summary.counts["answered"], summary.counts["unjudged"]) == (2, 1)
    assert "out of memory" in next(iter(summary.problems))


@pytest.mark.real_model
def test_a_judge_that_cannot_load_does_not_hold_up_the_next(tiny, score, tmp_path):
    broken = shutil.copytree(tiny, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"not weights")
    summary = score([f"st/{broken}", f"st/{tiny}"])
    assert not summary.complete and "hm_cf" not in summary.scores
    assert summary.scores[f"st/{tiny}/hm_cf"].n == 3
    assert "cannot be loaded here" in next(iter(summary.problems))


@pytest.mark.real_model
@pytest.mark.parametrize("name", ["gte-qwen2-7b", "kalm", "nemo", "qwen3-8b"])
def test_a_presets_recipe_reaches_the_model(tiny, name, monkeypatch):
    monkeypatch.setitem(PRESETS, name, replace(PRESETS[name], source=str(tiny)))
    embedder = open_embedder(name, Access())
    (found,) = embedded(embedder, ["a cat"])
    model = embedder._model
    assert model.max_seq_length == (32_768 if name in ("gte-qwen2-7b", "kalm") else 18)
    assert str(model.dtype) == ("torch.bfloat16" if name == "kalm" else "torch.float32")
    assert model.tokenizer.padding_side == ("left" if name in ("nemo", "qwen3-8b") else "right")
    plain = model.encode("doc a cat" if name == "kalm" else "a cat", normalize_embeddings=True)
    assert found.vector == pytest.approx(plain, abs=5e-3 if name == "kalm" else 1e-6)


@pytest.mark.real_model
def test_a_models_own_code_runs_only_for_a_preset_that_needs_it(tiny, tmp_path, monkeypatch):
    from transformers import dynamic_module_utils

    monkeypatch.setattr(dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.delenv("CROSSLENS_TRUST_REMOTE_CODE", raising=False)
    folder = shutil.copytree(tiny, tmp_path / "own")
    (folder / "own.py").write_text(OWN_CODE)
    classes = {"AutoConfig": "own.OwnConfig", "AutoModel": "own.Own"}
    config = json.loads((folder / "config.json").read_text())
    write_json(folder / "config.json", config | {"model_type": "own", "auto_map": classes})
    with pytest.raises(InputError, match="CROSSLENS_TRUST_REMOTE_CODE"):
        open_embedder(f"st/{folder}", Access()).about()
    assert not PRESETS["qwen3-8b"].remote_code

    recipe = EmbedderConfig(str(folder), "float16", remote_code=True, max_tokens=4, call="own")
    monkeypatch.setitem(PRESETS, "nv-embed", recipe)
    embedder = open_embedder("nv-embed", Access())
    assert embedded(embedder, ["abc"])[0].vector == pytest.approx([0.6, 0, 0.8])


def test_a_wrong_folder_is_refused_at_once(tmp_path):
    pytest.importorskip("torch")
    for path, message in ((tmp_path, "no config.json"), (tmp_path / "gone", "does not exist")):
        with pytest.raises(InputError, match=message):
            open_embedder(f"st/{path}", Access())


@pytest.mark.real_model
def test_batching_by_tokens_gives_what_a_text_gets_alone():
    from sentence_transformers import SentenceTransformer

    texts = [*PREDICTIONS.values(), " 你好 ", "#NSFW#", "He walks on and on. " * 60]
    found = embedded(open_embedder(f"st/{MINILM}", Access()), texts)
    plain = SentenceTransformer(MINILM).encode(texts, batch_size=1, normalize_embeddings=True)
    assert np.array([one.vector for one in found]) == pytest.approx(plain, abs=1e-5)
    assert [one.truncated for one in found] == [False] * 5 + [True]
