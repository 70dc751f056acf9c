"""`hf/`: a transformers model in this process. Calls that come together are answered as a batch."""

import threading
import time
from collections.abc import Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import StoppingCriteriaList

from crosslens.core import Generation, Reply, Request, StopError, Usage
from crosslens.models.failures import SHRINK, TooLarge
from crosslens.models.local.batches import Inputs, join_inputs, layout, place_inputs
from crosslens.models.local.chat import model_inputs
from crosslens.models.local.checkpoint import end_tokens, load_processor, load_weights, tokenizer_of
from crosslens.models.local.vision_cache import VisionCache
from crosslens.models.tokens import images_that_fit

_CPU_BATCH_TOKENS = 4096
_GPU_BATCH_TOKENS = 65_536
_ROOM_TO_REPLY = 256
_GATHER_SECONDS = 0.02
_CLOSE_SECONDS = 5.0


@dataclass(eq=False)
class _Job:
    request: Request
    reply: Future[Reply] = field(default_factory=Future)
    inputs: Inputs = field(default_factory=dict)
    layout: Hashable = None
    tokens: int = 0
    max_new_tokens: int = 0


class LocalModel:
    """One thread owns the weights and the processor, which is not safe to share."""

    def __init__(self, name: str) -> None:
        self._processor = load_processor(name)
        self._tokenizer = tokenizer_of(self._processor)
        self._model = model = load_weights(name)
        self._vision = VisionCache(model, self._processor) if VisionCache.suits(model) else None
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self._end_tokens = end_tokens(model, self._processor)
        self._batch_tokens = _CPU_BATCH_TOKENS if model.device.type == "cpu" else _GPU_BATCH_TOKENS
        self._jobs: list[_Job] = []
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
        job = _Job(request)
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
        del self._model, self._vision
        torch.cuda.empty_cache()

    def _next_batch(self) -> list[_Job]:
        """The oldest job, and those that can run beside it with little padding."""
        batch: list[_Job] = []
        seen_tokens = 0
        for job in list(self._jobs):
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

    def _fit_together(self, jobs: list[_Job]) -> bool:
        first, last = jobs[0], jobs[-1]
        longest, shortest = max(job.tokens for job in jobs), min(job.tokens for job in jobs)
        return (
            (last.layout, last.request.generation) == (first.layout, first.request.generation)
            and longest * len(jobs) <= self._batch_tokens
            and longest - shortest <= max(32, longest // 8)
        )

    def _prepare(self, job: _Job) -> None:
        if job.inputs:
            return
        request, vision = job.request, self._vision
        job.inputs = (
            vision.token_inputs(request) if vision else model_inputs(self._processor, request)
        )
        job.layout, job.tokens = layout(job.inputs), job.inputs["input_ids"].shape[1]
        job.max_new_tokens = request.generation.max_tokens or self._batch_tokens
        if self._context:
            if job.tokens >= self._context:
                raise TooLarge(
                    f"The prompt is {job.tokens:,} tokens with its {len(request.images):,} images, "
                    f"and the model's context is {self._context:,}. {SHRINK}.",
                    images_that_fit(request, job.tokens, self._context - _ROOM_TO_REPLY),
                )
            job.max_new_tokens = min(job.max_new_tokens, self._context - job.tokens)

    def _answer(self, batch: list[_Job]) -> None:
        """A batch that fails is tried again in halves, so a fault ends only its own question."""
        try:
            for job, reply in zip(batch, self._generate(batch), strict=True):
                job.reply.set_result(reply)
            return
        except Exception as error:
            # The traceback holds the failed batch's tensors.
            failure = error.with_traceback(None)
        if isinstance(failure, torch.OutOfMemoryError | MemoryError):
            torch.cuda.empty_cache()
            if len(batch) > 1:
                self._batch_tokens = len(batch) * max(job.tokens for job in batch) // 2
            failure = TooLarge(f"{batch[0].tokens:,} prompt tokens do not fit in memory. {SHRINK}.")
        if len(batch) == 1:
            batch[0].reply.set_exception(failure)
        else:
            self._answer(batch[: len(batch) // 2])
            self._answer(batch[len(batch) // 2 :])

    def _generate(self, batch: list[_Job]) -> list[Reply]:
        self._stop_if_closed()
        pad = self._tokenizer.pad_token_id
        inputs = place_inputs(join_inputs([job.inputs for job in batch], pad), self._model)
        start = inputs["input_ids"].shape[1]
        limits = torch.tensor([job.max_new_tokens for job in batch], device=self._model.device)
        images = [image for job in batch for image in job.request.images]
        options = {
            "max_new_tokens": int(limits.max()),
            "stopping_criteria": StoppingCriteriaList(
                [lambda tokens, scores, **_: limits <= tokens.shape[1] - start]
            ),
            "eos_token_id": self._end_tokens,
            "pad_token_id": pad,
            "use_cache": True,
            **_sampling(batch[0].request.generation),
        }
        with torch.inference_mode():
            if self._vision and images:
                inputs["mm_encoder_outputs"] = self._vision.encoder_outputs(images)
            output = self._model.generate(**inputs, **options)
        rows = output[:, 1 if self._model.config.is_encoder_decoder else start :].tolist()
        return [self._reply(job, row) for job, row in zip(batch, rows, strict=True)]

    def _reply(self, job: _Job, row: list[int]) -> Reply:
        row = row[: job.max_new_tokens]
        end = next((i for i, token in enumerate(row) if token in self._end_tokens), None)
        return Reply(
            self._tokenizer.decode(row[:end], skip_special_tokens=True).strip(),
            "length" if end is None else "stop",
            usage=Usage(job.tokens, len(row) if end is None else end + 1),
        )


def _sampling(settings: Generation) -> dict[str, Any]:
    """Greedy unless a temperature is set, whatever the checkpoint's own defaults."""
    options: dict[str, Any] = {"do_sample": bool(settings.temperature)}
    if settings.temperature:
        options["temperature"] = float(settings.temperature)
        if settings.top_p is not None:
            options["top_p"] = settings.top_p
    return options | {k: v for k, v in settings.extra.items() if k != "chat_template_kwargs"}
