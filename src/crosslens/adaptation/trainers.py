"""TRL's trainers, fed with our tensors. A row of their data set is only a question's id."""

import inspect
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import trl
from datasets import Dataset
from transformers import PrinterCallback
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer
from trl.models import unwrap_model_for_generation

from crosslens.adaptation import rewards
from crosslens.adaptation.lessons import Lessons
from crosslens.adaptation.prefixes import OpenPrefixes, name_prefix, open_shared_prefixes
from crosslens.adaptation.recipe import TrainingRecipe
from crosslens.adaptation.schedule import schedule_questions
from crosslens.adaptation.tensors import Tensors
from crosslens.adaptation.trainable import score_only_replies, unwrap
from crosslens.core import InputError, Reply
from crosslens.models.local.batches import TokenizedPrompt, join_inputs, place_inputs
from crosslens.models.local.checkpoint import list_media_tokens
from crosslens.models.local.lengths import split_into_batches
from crosslens.models.local.replies import decode_reply

_CHECKPOINTS = 10
_MOST_STEPS_UNSAVED = 100
_REPLY_TOKENS = 128
_THINKING_TOKENS = 1024
_PRIVATE_HOOKS = ("_send_telemetry", "_load_from_checkpoint")


class _FrameTrainer:
    """Nothing is reported to anyone, and no model card is written."""

    model: Any
    accelerator: Any
    tensors: Tensors
    prefixes: OpenPrefixes | None

    def _send_telemetry(self) -> None:
        pass

    def create_model_card(self, **_: Any) -> None:
        pass

    def show(
        self, prompts: Sequence[TokenizedPrompt], lengths: Sequence[int], awaited: Collection[bytes]
    ) -> Any:
        """TRL hands the model only tokens. In the context that this returns, it gets frames too.

        With `lengths`, that many tokens of each prompt come from a shared state.
        """

        def complete(_: Any, args: Any, inputs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            if not (self.prefixes and lengths):
                return args, self.tensors.add_frames(prompts, inputs)
            with self.accelerator.autocast():
                return args, self.prefixes.shorten(inputs, prompts, lengths, awaited)

        return self.model.register_forward_pre_hook(complete, with_kwargs=True, prepend=True)


class _Supervised(_FrameTrainer, SFTTrainer):  # type: ignore[misc]
    """Questions that follow one another in a step share the pass over their frames."""

    def get_batch_samples(self, *args: Any, **kwargs: Any) -> Any:
        batches, tokens = super().get_batch_samples(*args, **kwargs)
        names = [_name_prefixes(batch["prompts"]) for batch in batches]
        was_awaited = False
        for batch, (own, following) in zip(batches, pairwise([*names, []]), strict=True):
            batch["awaited"] = set(own) & set(following)
            batch["shares"] = was_awaited or bool(batch["awaited"]) or len(set(own)) < len(own)
            was_awaited = bool(batch["awaited"])
        return batches, tokens

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        prompts, awaited, shares = map(inputs.pop, ("prompts", "awaited", "shares"))
        with self.show(prompts, [prompt.frames_end for prompt in prompts if shares], awaited):
            return super().compute_loss(model, inputs, *args, **kwargs)


def _name_prefixes(prompts: Sequence[TokenizedPrompt]) -> list[bytes]:
    has_frames = all(prompt.spans for prompt in prompts)
    return [name_prefix(prompt, prompt.frames_end) for prompt in prompts if has_frames]


class _Reinforced(_FrameTrainer, GRPOTrainer):  # type: ignore[misc]
    """A process samples all the replies to one question, and learns from them, before the next.

    One pass over the prompt serves both.
    """

    prompt: TokenizedPrompt
    pass_tokens: int
    """Where replies share their prompt, how many of their tokens go through the model at once."""

    def roll_out(self, ids: Sequence[str]) -> dict[str, Any]:
        (id,) = set(ids)
        self.prompt = self.tensors.tokenize(id)
        with self.accelerator.autocast():
            inputs = self._prepare_generation(len(ids))
        with (
            unwrap_model_for_generation(self.model_wrapped, self.accelerator) as model,
            self.accelerator.autocast(),
        ):
            output = model.generate(**inputs, generation_config=self.generation_config)
        replies = []
        for row in output[:, self.prompt.length :].tolist():
            ends = (n + 1 for n, token in enumerate(row) if token in self.tensors.ends)
            replies.append(row[: next(ends, None)])
        prompts = self.prompt.inputs["input_ids"].tolist() * len(ids)
        return {"prompt_ids": prompts, "completion_ids": replies, "logprobs": None}

    def _prepare_generation(self, copies: int) -> dict[str, Any]:
        prompt, reader = self.prompt, self.tensors.reader
        if not reader:
            tokens = {name: prompt.inputs[name] for name in ("input_ids", "attention_mask")}
            rows = place_inputs(join_inputs([tokens] * copies), self.model)
            return self.tensors.add_frames([prompt] * copies, rows)
        with torch.set_grad_enabled(self.prefixes is not None):
            read = self.prefixes.open if self.prefixes else reader.read
            state = read(prompt, prompt.length - 1)
        with torch.no_grad():
            return reader.prepare_generation([prompt] * copies, [state] * copies)

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if not self.prefixes:
            with self.show([self.prompt] * len(inputs["prompt_ids"]), [], []):
                return super().compute_loss(model, inputs, *args, **kwargs)

        def score(rows: list[int], keeps_prompt: bool) -> Any:
            taken = rows or [lengths.index(min(lengths))]  # with no rows, one that weighs nothing
            some = {name: v[taken] if v.ndim else v for name, v in inputs.items()}
            some["advantages"] *= bool(rows)
            for name in ("completion_ids", "completion_mask"):
                some[name] = some[name][:, : max(lengths[row] for row in taken)]
            awaited = [name_prefix(self.prompt, length)] * keeps_prompt
            with self.show([self.prompt] * len(taken), [length] * len(taken), awaited):
                return super(_Reinforced, self).compute_loss(model, some, *args, **kwargs)

        length, lengths = self.prompt.length - 1, inputs["completion_mask"].sum(1).tolist()
        # A reply with no advantage gives no gradient, as when all have scored the same.
        sizes = {row: lengths[row] for row in inputs["advantages"].nonzero().flatten().tolist()}
        passes = list(split_into_batches(sizes, self.pass_tokens))
        # Processes wait for one another in every pass, so all make the same number.
        counts = self.accelerator.gather(torch.tensor([len(passes)], device=self.args.device))
        idle: list[list[int]] = [[]] * (max(1, int(counts.max())) - len(passes))
        *earlier, last = idle + passes
        loss = 0
        for rows in earlier:  # the trainer takes only the last pass back
            with self.accelerator.no_sync(model):
                self.accelerator.backward(part := score(rows, keeps_prompt=True))
            loss += part.detach()
        loss += score(last, keeps_prompt=not last)
        self.prefixes.drop()
        return loss


def refuse_unknown_trl() -> None:
    """Refuse a version that lacks a private or experimental hook on which training rests."""
    lacking = [name for name in _PRIVATE_HOOKS if not hasattr(GRPOTrainer, name)]
    if "rollout_func" not in inspect.signature(GRPOTrainer).parameters:
        lacking.append("rollout_func")
    if lacking:
        raise InputError(
            f"TRL {trl.__version__} has no `{lacking[0]}`, which training needs. Install the "
            'version that it is tested with: pip install "trl==1.21.*"'
        )


def build_trainer(
    lessons: Lessons,
    model: Any,
    processor: Any,
    recipe: TrainingRecipe,
    steps: int,
    folder: Path,
    n: int,
) -> Any:
    """Return a trainer for one of `n` processes, which keeps its checkpoints in `folder`."""
    tensors = Tensors(lessons, unwrap(model), processor)
    prefixes = open_shared_prefixes(unwrap(model), tensors.reader)
    on_gpu = torch.accelerator.is_available()
    # Replies that share their prompt come to the trainer together, and it divides them itself.
    together = recipe.generations if prefixes and recipe.method == "grpo" else recipe.micro_batch
    settings = {
        "output_dir": str(folder),
        "max_steps": steps,
        "learning_rate": recipe.learning_rate,
        "lr_scheduler_type": "cosine_with_min_lr",
        "lr_scheduler_kwargs": {"min_lr_rate": 0.1},  # so that going on to more steps starts warm
        "warmup_steps": steps // 10,
        "per_device_train_batch_size": together,
        "gradient_accumulation_steps": replace(recipe, micro_batch=together).passes_per_step(n),
        "seed": recipe.seed,
        "use_cpu": not on_gpu,
        "bf16": model.config.dtype == torch.bfloat16,
        "fp16": on_gpu and model.config.dtype == torch.float16,
        "activation_checkpointing": on_gpu,
        "save_steps": max(1, min(steps // _CHECKPOINTS, _MOST_STEPS_UNSAVED)),
        "save_total_limit": 2,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "report_to": "none",
        "disable_tqdm": True,
        "remove_unused_columns": False,
        "dataloader_pin_memory": False,
        "pad_to_multiple_of": None,
    }
    common = {"model": model, "processing_class": processor}
    trainer: Any
    if recipe.method == "sft":
        if recipe.micro_batch > 1 and not tensors.can_mix_questions:
            raise InputError("This model takes one question at a time. Use --micro-batch 1.")
        openings = lessons.openings if prefixes else {id: id for id in lessons.ids}
        config = SFTConfig(
            **settings,
            train_sampling_strategy="sequential",
            max_length=None,
            dataset_kwargs={"skip_prepare_dataset": True},
        )
        ids = Dataset.from_dict({"prompt": schedule_questions(openings, recipe, steps, n)})
        trainer = _Supervised(
            **common, args=config, train_dataset=ids, data_collator=tensors.collate
        )
        # Qwen's would else get the mean of its micro-batches' means, not that of the step's tokens.
        trainer.model_accepts_loss_kwargs = True
    else:
        protocol = lessons.job.protocol
        usual = _THINKING_TOKENS if protocol.think else _REPLY_TOKENS
        tokens = protocol.generation.max_tokens or usual
        config = GRPOConfig(
            **settings,
            num_generations=recipe.generations,
            steps_per_generation=recipe.generations // together,
            max_completion_length=tokens,
            # A sampled one would have no features to stand for.
            generation_kwargs={"suppress_tokens": list_media_tokens(model)},
            reward_weights=list(rewards.WEIGHTS.values()),
            log_multimodal=False,
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*`rollout_func`")
            trainer = _Reinforced(
                **common,
                args=config,
                train_dataset=Dataset.from_dict({"prompt": lessons.ids}),
                reward_funcs=_build_rewards(lessons, lambda tokens: _read_reply(trainer, tokens)),
                rollout_func=lambda ids, trainer: trainer.roll_out(ids),
            )
        trainer.pass_tokens = recipe.micro_batch * tokens
    trainer.tensors, trainer.prefixes = tensors, prefixes
    trainer.remove_callback(PrinterCallback)
    if not on_gpu:
        score_only_replies(model)
    return trainer


def _read_reply(trainer: _Reinforced, tokens: list[int]) -> Reply:
    """Return the reply that `run` would store for these tokens."""
    prompt, tensors = trainer.prompt.inputs["input_ids"][0].tolist(), trainer.tensors
    return decode_reply(tensors.tokenizer, prompt, tokens, tensors.ends)


def _build_rewards(
    lessons: Lessons, read: Callable[[list[int]], Reply]
) -> list[Callable[..., list[float]]]:
    """Return them in the order of `rewards.WEIGHTS`. TRL logs each under its function's name."""
    job = lessons.job

    def credit(prompts: list[str], completion_ids: list[list[int]], **_: Any) -> list[float]:
        pairs = zip(map(lessons.question, prompts), map(read, completion_ids), strict=True)
        return [rewards.find_credit(job, *pair) for pair in pairs]

    def format(prompts: list[str], completion_ids: list[list[int]], **_: Any) -> list[float]:
        pairs = zip(map(lessons.question, prompts), map(read, completion_ids), strict=True)
        return [float(rewards.is_well_formed(job, *pair)) for pair in pairs]

    return [credit, format]
