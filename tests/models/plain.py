"""transformers used plainly, which is the truth that `hf/` and training are held to."""

import functools

import numpy as np
import transformers
from transformers.video_utils import VideoMetadata

from crosslens.core import Image

FPS = 20
"""The videos of the tests are taken to be files at this rate, so frames' times are multiples."""
WHOLE = {
    "smolvlm": "do_image_splitting",
    "idefics3": "do_image_splitting",
    "internvl": "crop_to_patches",
}


def plain_content(part):
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Image):
        return {"type": "image", "image": part.open()}
    return {"type": "video", "video": np.stack([frame.open() for frame in part.frames])}


def plain_metadata(video):
    """What transformers' loader gives for these frames of a file, sampled at their mean rate."""
    indices = [round(seconds * FPS) for seconds in video.seconds]
    total = len(indices) * (indices[-1] - indices[0]) / (len(indices) - 1)
    return VideoMetadata(total, FPS, frames_indices=indices)


def plain_inputs(processor, model, request):
    settings = {WHOLE[kind]: False for kind in WHOLE if kind == model.config.model_type}
    if request.videos:
        metadata = [plain_metadata(video) for video in request.videos]
        settings |= {"do_sample_frames": False, "video_metadata": metadata}
    turns = [
        {"role": m.role, "content": [*map(plain_content, m.content)]} for m in request.messages
    ]
    return processor.apply_chat_template(
        turns,
        add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt",
        processor_kwargs=settings,
    )  # fmt: skip


def plain_replies(folder, requests, **options):
    """Yield each reply's text, and its numbers of input and output tokens."""
    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    for request in requests:
        inputs = plain_inputs(processor, model, request)
        start, tokens = inputs["input_ids"].shape[1], request.generation.max_tokens
        output = model.generate(**inputs, max_new_tokens=tokens, do_sample=False, **options)
        reply = output[0, start:]
        yield processor.decode(reply, skip_special_tokens=True).strip(), start, len(reply)


class Logits:
    """Keeps the scores of every token that is generated."""

    def __init__(self):
        self.rows = []

    def __call__(self, tokens, scores):
        self.rows += scores.clone()
        return scores


def spy(monkeypatch, owner, name, note):
    """Record `note(kwargs)` for each call of a method, which still runs."""
    calls, method = [], getattr(owner, name)
    wrapper = lambda *args, **kwargs: calls.append(note(kwargs)) or method(*args, **kwargs)  # noqa: E731
    monkeypatch.setattr(owner, name, functools.wraps(method)(wrapper))
    return calls
