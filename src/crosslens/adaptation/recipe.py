"""The settings of a training run."""

import math
from dataclasses import dataclass
from typing import Literal

from crosslens.core import InputError
from crosslens.core.options import TrainingOptions, flag_of

_RATES = {"sft": (2e-4, 1e-5), "grpo": (2e-5, 1e-6)}
"""For LoRA, and for the whole language model."""


@dataclass(frozen=True, slots=True)
class TrainingRecipe:
    """All but the number of steps, which may grow when training goes on."""

    method: Literal["sft", "grpo"]
    seed: int
    full: bool = False
    rank: int = 16
    learning_rate: float = _RATES["sft"][0]
    batch_size: int = 8
    """Questions per step, over all processes."""
    micro_batch: int = 1
    """Replies that go through the model at once. GRPO takes more of those that are short."""
    generations: int = 1
    """Replies per question."""

    def __post_init__(self) -> None:
        floors = {"seed": 0, "generations": 2 if self.method == "grpo" else 1}
        for name, floor in floors.items():
            if (value := getattr(self, name)) < floor:
                raise InputError(f"{flag_of(name)} must be at least {floor}: {value}.")
        if not 0 < self.learning_rate < math.inf:
            raise InputError(f"--learning-rate must be above 0, not {self.learning_rate}.")

    @classmethod
    def of(
        cls, method: Literal["sft", "grpo"], options: TrainingOptions, generations: int = 1
    ) -> "TrainingRecipe":
        rate = options.learning_rate
        rate = _RATES[method][options.full] if rate is None else rate
        sizes = options.batch_size, options.micro_batch, generations
        return cls(method, options.seed, options.full, options.rank, rate, *sizes)

    def passes_per_step(self, processes: int) -> int:
        """Return how many micro-batches each process accumulates."""
        if self.method == "grpo":  # a process takes all the replies to a question
            rules = [
                ("--batch-size", self.batch_size, processes, "the number of processes"),
                ("--generations", self.generations, self.micro_batch, "--micro-batch"),
            ]
        else:
            unit = "--micro-batch times the number of processes"
            rules = [("--batch-size", self.batch_size, self.micro_batch * processes, unit)]
        for flag, value, divisor, name in rules:
            if value % divisor:
                raise InputError(f"{flag} {value} must be a multiple of {name}, {divisor}.")
        return self.batch_size * self.generations // (self.micro_batch * processes)
