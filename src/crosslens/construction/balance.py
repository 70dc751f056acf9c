"""Options that say nothing about which of them is right.

No distractor is ever made up. Most drafts are matched into sets of four in which each one's key is
provably false for the other three, and all four are asked with those four keys as options. Every
option of a set is then right exactly once. Where the wrong options have to be in the footage too,
or the data is too thin for sets, a draft brings its own, and a `CueTally` keeps them fair.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from random import Random

from crosslens.construction.claims import Value
from crosslens.construction.cues import CueTally, Posed
from crosslens.construction.families import Recipe
from crosslens.construction.families.draft import Distractor, Draft
from crosslens.construction.index import IndexedScene
from crosslens.construction.shots import Cut

OPTIONS = 4
_TRIES = 24
"""Per visit to a stretch of a scene. A visit ends at its first set, so that scenes share alike."""
_SPARE_VISITS = 30
_MOST_VISITS = 400
"""A form gives up after so many fruitless visits in a row, however many scenes are left."""
_BARREN_VISITS = 2
_KEYS_KEPT = 100
_DRAFTS_KEPT = 30
_KEYS_TRIED = 25
_PICKS = 12


def draw_balanced(
    recipes: Mapping[str, Recipe], scenes: Mapping[str, Sequence[IndexedScene]], seed: str
) -> Iterator[tuple[str, list[Posed]]]:
    """Yield questions from each form in turn, until the scenes give no more.

    Those with four answers come first. Forms that need a rare run of events then go on with three.
    Others have fewer than four only if nothing was found, as with three cameras to choose from.
    """
    used: dict[str, set[Hashable]] = {name: set() for name in recipes}
    tallies = {name: CueTally(Random(f"{seed} {name} ties")) for name in recipes}
    size = OPTIONS
    while size > 1:
        # A seed of its own for each form, so that asking for one leaves the others alone.
        matchers = {
            name: _Matcher(
                recipe,
                min(size, recipe.options),
                used[name],
                tallies[name],
                Random(f"{seed} {name}"),
            )
            for name, recipe in recipes.items()
            if not any(used.values()) or (recipe.events and size == OPTIONS - 1)
        }
        streams = [matcher.sets(scenes[name]) for name, matcher in matchers.items()]
        for turn in zip_longest(*streams):
            yield from ((name, found) for name, found in zip(matchers, turn, strict=True) if found)
        size = min(max((matcher.largest for matcher in matchers.values()), default=0), size - 1)


@dataclass(slots=True)
class _Waiting:
    draft: Draft
    identity: Hashable
    reasons: dict[Value, Distractor | None] = field(default_factory=dict)

    def refutes(self, key: Value) -> Distractor | None:
        if key not in self.reasons:
            self.reasons[key] = self.draft.refute(key)
        return self.reasons[key]


@dataclass(slots=True)
class _Visits:
    footage: IndexedScene
    count: int = 0
    misses: int = 0
    """How many in a row have been fruitless."""
    barren: Counter[Cut] = field(default_factory=Counter)


_Pool = dict[Value, list[_Waiting]]


class _Matcher:
    def __init__(
        self, recipe: Recipe, size: int, used: set[Hashable], tally: CueTally, rng: Random
    ) -> None:
        self.recipe, self.size, self.used, self.rng = recipe, size, used, rng
        self.largest = 0
        """The most answers that a question could have had."""
        self.tried: set[Hashable] = set()
        self.pools: dict[Hashable, _Pool] = defaultdict(dict)
        self.tally = tally

    def sets(self, scenes: Sequence[IndexedScene]) -> Iterator[list[Posed]]:
        """Visit the scenes in turn. One is left once its visits have been fruitless for a while,
        and sooner when there are many others."""
        queue = deque(_Visits(footage) for footage in self.rng.sample(scenes, len(scenes)))
        recipe, fruitless = self.recipe, 0
        while queue and fruitless < recipe.patience * _MOST_VISITS:
            visits = queue.popleft()
            if found := self._visit(visits):
                yield found
            fruitless, visits.misses = (0, 0) if found else (fruitless + 1, visits.misses + 1)
            if visits.misses < recipe.patience * (3 + _SPARE_VISITS / (len(queue) + 1)):
                queue.append(visits)

    def _visit(self, visits: _Visits) -> list[Posed] | None:
        recipe, footage = self.recipe, visits.footage
        visits.count += 1
        if kinds := min(recipe.events, self.size):
            stretch = footage.rich_stretch(self.rng, recipe.cameras, kinds, visits.count)
        else:
            stretch = footage.stretch(self.rng, recipe.cameras)
        # A small scene has few stretches, and a long search would only go over them again.
        is_spent = recipe.patience > 1 and visits.barren[stretch.cut] >= _BARREN_VISITS
        if is_spent or not stretch.cameras:
            return None
        drafts = filter(None, (recipe.draw(stretch, self.rng) for _ in range(_TRIES)))
        found = next(filter(None, map(self._place, drafts)), None)
        visits.barren[stretch.cut] += not found
        return found

    def _place(self, draft: Draft) -> list[Posed] | None:
        """Return the questions that a draft completes, if any."""
        identity, excerpt = _identity(draft), draft.excerpt
        if identity in self.used or (identity, excerpt.cut) in self.tried or not excerpt.cameras:
            return None
        self.tried.add((identity, excerpt.cut))
        if draft.unrivalled:
            # No two summaries tell of the same thing.
            facts = {(excerpt.footage.scene.id, fact.id) for fact in draft.facts}
            is_new = self.used.isdisjoint(facts)
            self.used.update(facts if is_new else ())
            return [Posed(draft, ())] if is_new else None
        if draft.wrong is None:
            return self._match(_Waiting(draft, identity))
        self.largest = max(self.largest, 1 + len(draft.wrong))
        if len(draft.wrong) < self.size - 1:
            return None
        picks = (tuple(self.rng.sample(list(draft.wrong), self.size - 1)) for _ in range(_PICKS))
        distinct = {frozenset(wrong): wrong for wrong in picks}.values()
        found = self.tally.admit(draft, (w for w in distinct if draft.allows([draft.key, *w])))
        if found is None:
            return None
        self.used.add(identity)
        if draft.shows_options:
            shown = excerpt.with_cameras([str(camera) for camera in (draft.key, *found.wrong)])
            found = Posed(replace(draft, excerpt=shown), found.wrong)
        return [found]

    def _match(self, new: _Waiting) -> list[Posed] | None:
        """Return the set that a draft completes. If there is none yet, it waits in its pool."""
        draft = new.draft
        pool = self.pools[draft.pool, draft.excerpt.footage.split]
        pool[draft.key] = [*pool.pop(draft.key, ()), new][-_DRAFTS_KEPT:]
        if len(pool) > _KEYS_KEPT:
            del pool[next(iter(pool))]
        members = self._grow(pool, draft)
        self.largest = max(self.largest, len(members))
        for _ in range(_PICKS if len(members) == self.size else 0):
            picked = [self.rng.choice(own) for own in members.values()]
            if len({waiting.identity for waiting in picked}) < len(picked):
                continue
            self.used.update(waiting.identity for waiting in picked)
            for key in members:
                pool[key] = [waiting for waiting in pool[key] if waiting.identity not in self.used]
                if not pool[key]:
                    del pool[key]
            return [Posed(w.draft, tuple(k for k in members if k != w.draft.key)) for w in picked]
        return None

    def _grow(self, pool: _Pool, draft: Draft) -> _Pool:
        """Return keys, the draft's among them, each with its drafts that refute all the others."""
        keys = [key for key in pool if key != draft.key]
        self.rng.shuffle(keys)
        members = {draft.key: pool[draft.key]}
        for key in keys[:_KEYS_TRIED]:
            fitting = [w for w in pool[key] if all(map(w.refutes, members))]
            grown = {key: [waiting for waiting in fitting if waiting.identity not in self.used]}
            for member, waiting in members.items() if grown[key] else ():
                grown[member] = [w for w in waiting if w.refutes(key)]
            members = grown if all(grown.values()) else members
            if len(members) == self.size:
                break
        return members


def _identity(draft: Draft) -> Hashable:
    """The same facts are asked about once, however the footage around them is cut."""
    facts, cameras = frozenset(fact.id for fact in draft.facts), draft.excerpt.cameras
    # An order is the same whichever way its events are numbered, and a pair either way round.
    key = None if isinstance(draft.key, tuple) or "other" in draft.slots else draft.key
    return draft.excerpt.footage.scene.id, cameras if len(cameras) == 1 else (), facts, key
