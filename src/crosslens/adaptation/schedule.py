"""The order in which `sft` meets its questions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, count, islice

import torch

from crosslens.adaptation.recipe import TrainingRecipe


def schedule_questions(
    openings: Mapping[str, str], recipe: TrainingRecipe, steps: int, processes: int
) -> list[str]:
    """Return ids for every step, given a name for how each question's prompt opens.

    Each epoch is a shuffle. Questions that open alike are then brought together, so that one
    process reads their frames once. They fill at most half of a batch, which stays varied.
    """
    epochs = (_shuffle(openings, recipe.seed + n, recipe.batch_size // 2) for n in count())
    order = torch.arange(steps * recipe.batch_size)
    ids = list(islice(chain.from_iterable(epochs), len(order)))
    # Accelerate deals micro-batches to the processes in turn.
    dealt = order.view(steps, processes, -1, recipe.micro_batch).transpose(1, 2)
    return [ids[position] for position in dealt.flatten().tolist()]


def _shuffle(openings: Mapping[str, str], seed: int, together: int) -> Iterator[str]:
    ids, generator = list(openings), torch.Generator().manual_seed(seed)
    groups: dict[tuple[str, int], list[str]] = defaultdict(list)
    met: dict[str, Iterator[int]] = defaultdict(count)
    for id in (ids[n] for n in torch.randperm(len(ids), generator=generator).tolist()):
        groups[openings[id], next(met[openings[id]]) // max(1, together)].append(id)
    # By their first members, large groups would tend to come early.
    gathered = list(groups.values())
    if len(gathered) < len(ids):
        gathered = [
            gathered[n] for n in torch.randperm(len(gathered), generator=generator).tolist()
        ]
    return chain.from_iterable(gathered)
