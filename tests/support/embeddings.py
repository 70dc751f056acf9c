"""An embeddings endpoint whose vectors can be worked out by hand, and small CLIP-CC data."""

import base64
import re
import zlib

import numpy as np

from tests.support.jobs import write_json

REFERENCES = {
    "001": " A man drives a car. He stops at a shop. Dr. Grey waves.",
    "002": "Two women dance in a hall. One of them falls.",
    "003": "A dog runs on a beach. The tide comes in. Night falls.",
}
PREDICTIONS = {
    "001": "A man drives a truck. A man drives a truck. Someone waves.",
    "002": "Two women dance in a hall. One of them falls.",
    "003": "A cat sleeps. Night falls.",
}


def word_counts(text, model="words"):
    """How often each word occurs, with words hashed to places. Each model has its own places."""
    vector = np.zeros(256, dtype="<f4")
    for word in re.findall(r"\w+|[^\w\s]", text.lower()):
        vector[zlib.crc32(f"{word} {model} {word}".encode()) % 251] += 1
    return vector


def embeddings(request):
    """A script for `Server`. Its rows come in reverse order, which the API's `index` allows."""
    assert request.path == "/v1/embeddings"
    rows = [
        {"index": at, "embedding": base64.b64encode(word_counts(text, request.model)).decode()}
        for at, text in enumerate(request.body["input"])
    ]
    return {"data": rows[::-1], "usage": {"prompt_tokens": 10 * len(rows)}}


def texts_sent(server):
    return [text for request in server.requests for text in request.body["input"]]


def write_references(folder, references=REFERENCES):
    """The authors' layout. Returns the folder."""
    rows = [
        {"id": id, "file_link": f"https://www.youtube.com/watch?v=abcdefgh{id}", "summary": text}
        for id, text in references.items()
    ]
    write_json(folder / "data/ground_truth/clip_cc_dataset.json", rows)
    return folder
