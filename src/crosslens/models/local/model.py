"""`hf/`: a transformers model in this process. Calls that come together are answered as a batch."""

import threading
import time
from collections.abc import Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from transformers import StoppingCriteriaList

from crosslens.core import Generation, Reply, Request, StopError
from crosslens.models.failures import SHRINK, TooLarge
from crosslens.models.local.batches import TokenizedPrompt, find_layout, join_inputs, place_inputs
from crosslens.models.local.checkpoint import end_tokens, load_processor, load_weights, tokenizer_of
from crosslens.models.local.prefix_cache import PrefixCache
from crosslens.models.local.replies import decode_reply
from crosslens.models.local.states import open_prefix_reader
from crosslens.models.local.vision_cache import open_vision_cache, tokenize_prompt
from crosslens.models.tokens import images_that_fit

_CPU_BATCH_TOKENS = 4096
_GPU_BATCH_TOKENS = 65_536
_ROOM_TO_REPLY = 256
_GATHER_SECONDS = 0.02
_CLOSE_SECONDS = 5.0
_OWN_CACHE = frozenset({
    "cache_implementation", "num_beams", "penalty_alpha", "prefill_chunk_size",
    "prompt_lookup_num_tokens", "use_cache",
})  # fmt: skip
"""With these settings, `generate` has to make the cache itself."""


@dataclass(eq=False)
class _PendingRequest:
    request: Request
    reply: Future[Reply] = field(default_factory=Future)
    prompt: TokenizedPrompt = field(default_factory=lambda: TokenizedPrompt({}))
    layout: Hashable = None
    tokens: int = 0
    reused_tokens: int = 0
    max_new_tokens: int = 0


class LocalModel:
    """One thread owns the weights and the processor, which is not safe to share."""

    def __init__(self, name: str) -> None:
        self._processor = load_processor(name)
        self._tokenizer = tokenizer_of(self._processor)
        self._model = model = load_weights(name)
        self._vision = open_vision_cache(model, self._processor)
        reader = open_prefix_reader(model, self._vision)
        has_beams = (model.generation_config.num_beams or 1) > 1
        self._prefixes = PrefixCache(reader, model.device) if reader and not has_beams else None
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self._end_tokens = end_tokens(model, self._processor)
        self._batch_tokens = _CPU_BATCH_TOKENS if model.device.type == "cpu" else _GPU_BATCH_TOKENS
        self._jobs: list[_PendingRequest] = []
        self._changed = threading.Condition()
        self._closed = False
        # A long prefill then ends at its next layer, so Ctrl-C need not wait for it.
        for layers in model.modules():
            if isinstance(layers, torch.nn.ModuleList):
                for layer in layers:
                    layer.register_forward_pre_hook(self._stop_if_closed)
        self._worker = threading.Thread(target=self._serve, daemon=True)
        self._worker.start()

    def reply(self, request: Request) -> Reply:
        job = _PendingRequest(request)
        with self._changed:
            self._stop_if_closed()
            self._jobs.append(job)
            self._changed.notify()
        return job.reply.result()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._worker.join(_CLOSE_SECONDS)

    def _stop_if_closed(self, *_: object) -> None:
        if self._closed:
            raise StopError("The model was closed.")

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._jobs = [job for job in self._jobs if not job.reply.done()]
                self._changed.wait_for(lambda: self._jobs or self._closed)
                if self._closed:
                    break
            time.sleep(_GATHER_SECONDS)
            if batch := self._next_batch():
                self._answer(batch)
        for job in self._jobs:
            job.reply.set_exception(StopError("The model was closed."))
        del self._model, self._vision, self._prefixes
        torch.cuda.empty_cache()

    def _next_batch(self) -> list[_PendingRequest]:
        """Return the first job, and those that can run beside it with little padding."""
        batch: list[_PendingRequest] = []
        seen_tokens = 0
        waiting, prefixes = list(self._jobs), self._prefixes
        if prefixes:  # those whose frames it has just read go first, before their state is dropped
            waiting.sort(key=lambda job: not prefixes.has_seen(job.request))
        for job in waiting:
            # Prepared jobs may hold pixels, so look only a little further than one batch.
            if seen_tokens >= 2 * self._batch_tokens or self._closed:
                break
            try:
                self._prepare(job)
            except Exception as error:
                job.reply.set_exception(error)
                continue
            seen_tokens += job.tokens
            if not batch or self._fit_together([*batch, job]):
                batch.append(job)
        return batch

    def _fit_together(self, jobs: list[_PendingRequest]) -> bool:
        first, last = jobs[0], jobs[-1]
        longest, shortest = max(job.tokens for job in jobs), min(job.tokens for job in jobs)
        return (
            (last.layout, last.request.generation) == (first.layout, first.request.generation)
            and longest * len(jobs) <= self._batch_tokens
            and longest - shortest <= max(32, longest // 8)
        )

    def _prepare(self, job: _PendingRequest) -> None:
        if job.prompt.inputs:
            return
        request = job.request
        job.prompt = tokenize_prompt(self._processor, self._vision, request)
        job.layout = find_layout(job.prompt.inputs), bool(job.prompt.spans)
        job.tokens = job.prompt.length
        job.max_new_tokens = request.generation.max_tokens or self._batch_tokens
        if self._context:
            if job.tokens >= self._context:
                raise TooLarge(
                    f"The prompt is {job.tokens:,} tokens with its {len(request.frames):,} frames, "
                    f"and the model's context is {self._context:,}. {SHRINK}.",
                    images_that_fit(request, job.tokens, self._context - _ROOM_TO_REPLY),
                )
            job.max_new_tokens = min(job.max_new_tokens, self._context - job.tokens)

    def _answer(self, batch: list[_PendingRequest], is_repeat: bool = False) -> None:
        """A batch that fails is tried again in halves, so a fault ends only its own question."""
        try:
            for job, reply in zip(batch, self._generate(batch), strict=True):
                job.reply.set_result(reply)
            return
        except Exception as error:
            # The traceback holds the failed batch's tensors.
            failure = error.with_traceback(None)
        if isinstance(failure, torch.OutOfMemoryError | MemoryError):
            if self._prefixes:
                self._prefixes.clear()
            torch.cuda.empty_cache()
            if self._prefixes and len(batch) == 1 and not is_repeat:
                self._answer(batch, is_repeat=True)  # the kept states may have been in its way
                return
            if len(batch) > 1:
                self._batch_tokens = len(batch) * max(job.tokens for job in batch) // 2
            failure = TooLarge(f"{batch[0].tokens:,} prompt tokens do not fit in memory. {SHRINK}.")
        if len(batch) == 1:
            batch[0].reply.set_exception(failure)
        else:
            self._answer(batch[: len(batch) // 2])
            self._answer(batch[len(batch) // 2 :])

    def _generate(self, batch: list[_PendingRequest]) -> list[Reply]:
        self._stop_if_closed()
        start = max(job.tokens for job in batch)
        limits = torch.tensor([job.max_new_tokens for job in batch], device=self._model.device)
        options = {
            "max_new_tokens": int(limits.max()),
            "stopping_criteria": StoppingCriteriaList(
                [lambda tokens, scores, **_: limits <= tokens.shape[1] - start]
            ),
            "eos_token_id": self._end_tokens,
            "pad_token_id": self._tokenizer.pad_token_id,
            "use_cache": True,
            **_choose_sampling(batch[0].request.generation),
        }
        with torch.inference_mode():
            output = self._model.generate(**self._read_prompts(batch), **options)
        rows = output[:, 1 if self._model.config.is_encoder_decoder else start :].tolist()
        return [self._reply(job, row) for job, row in zip(batch, rows, strict=True)]

    def _read_prompts(self, batch: list[_PendingRequest]) -> dict[str, Any]:
        """Return the inputs of `generate`. Prompts with frames are read first, one by one."""
        prompts, pad = [job.prompt for job in batch], self._tokenizer.pad_token_id
        spans = [span for prompt in prompts for span in prompt.spans]
        if self._prefixes and spans and _OWN_CACHE.isdisjoint(batch[0].request.generation.extra):
            states = []
            for job in batch:
                state, job.reused_tokens = self._prefixes.read(job.prompt)
                states.append(state)
            return self._prefixes.reader.prepare_generation(prompts, states, pad)
        inputs = place_inputs(join_inputs([prompt.inputs for prompt in prompts], pad), self._model)
        if self._vision and spans:
            inputs["mm_encoder_outputs"] = self._vision.encode(spans)
        return inputs

    def _reply(self, job: _PendingRequest, row: list[int]) -> Reply:
        prompt = job.prompt.inputs["input_ids"][0].tolist()
        reply = decode_reply(self._tokenizer, prompt, row[: job.max_new_tokens], self._end_tokens)
        return replace(reply, usage=replace(reply.usage, cached_tokens=job.reused_tokens))


def _choose_sampling(settings: Generation) -> dict[str, Any]:
    """Decoding is greedy unless a temperature is set, whatever the checkpoint's own defaults."""
    options: dict[str, Any] = {"do_sample": bool(settings.temperature)}
    if settings.temperature:
        options["temperature"] = float(settings.temperature)
        if settings.top_p is not None:
            options["top_p"] = settings.top_p
    return options | {k: v for k, v in settings.extra.items() if k != "chat_template_kwargs"}
