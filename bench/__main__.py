"""The whole table of docs/performance.md. Each bench also runs alone, as `python -m bench.NAME`."""

from bench import (
    clip_cc,
    crossvid,
    crossview,
    decode,
    engine,
    features,
    generate,
    image_lists,
    llama_cpp,
    local_model,
)
from bench.common import main

BENCHES = (
    llama_cpp,
    crossvid,
    decode,
    crossview,
    image_lists,
    clip_cc,
    local_model,
    engine,
    features,
    generate,
)

main(*(bench.measure for bench in BENCHES))
