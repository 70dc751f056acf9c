"""Which server gets a request, and when: affinity, adaptive concurrency, failover and outages."""

import math
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

from crosslens.core import Connection, Model, StopError, TransientError
from crosslens.core.progress import notify
from crosslens.models.failures import TimedOut, Unavailable, Unreachable
from crosslens.models.spec import hide_credentials

# How long to go on trying once every server is away. One that has worked gets as long as it has
# worked, within these bounds: an overnight run outlasts a restart, and a trial run ends soon.
NEVER_REACHED_SECONDS = 2.5
NEVER_WORKED_SECONDS = 15.0
OUTAGE_SECONDS = (60.0, 600.0)
LOADING_SECONDS = 900.0

_PROBE_SECONDS = (0.1, 2.0)
_FAILURES_TO_BE_AWAY = 8
_LOADING = re.compile(r"\b(loading|starting|warming|initiali[sz]ing|not ready)", re.IGNORECASE)
_REQUESTS_TO_SPREAD = 32
"""So many requests with one affinity repay warming every replica's cache."""


@dataclass(eq=False)
class Replica:
    model: Model
    url: str | None
    spec: str
    window: float = 1.0
    """How many requests it may hold. It starts at the cap and gives way only to trouble."""
    in_flight: int = 0
    served: int = 0
    narrowed_at: float = 0.0
    fastest_seconds: float = math.inf
    failures_in_a_row: int = 0
    stuck: dict[object, float] = field(default_factory=dict)
    """The questions that it fails again and again, and since when. It has answered no later one."""
    silent_since: float = math.inf
    away_since: float | None = None
    probe_at: float = 0.0

    @property
    def address(self) -> str:
        return hide_credentials(self.url) if self.url else self.spec

    def has_room(self, now: float) -> bool:
        return (
            self.in_flight < int(self.window) if self.away_since is None else now >= self.probe_at
        )


class Replicas:
    """The servers of one model. Every `take` is followed by one `give_back`."""

    def __init__(self, replicas: list[Replica], connection: Connection) -> None:
        self._cap, self._timeout_seconds = connection.concurrency, connection.timeout_seconds
        self._all = replicas
        for replica in replicas:
            replica.window = self._cap
        self._homes: dict[str, list[Replica]] = {}
        self._asked: Counter[str] = Counter()
        self._changed = threading.Condition()
        self.stopped: str | None = None
        self._first_reply_at: float | None = None
        self.last_reply_at = -math.inf
        self.sound_at = -math.inf
        """When the newest answered request was sent. A slow reply proves nothing about later."""

    def take(
        self, affinity: str, avoid: Replica | None = None, only: Replica | None = None
    ) -> Replica:
        """Wait for room. `avoid` has just failed this request, and is the last resort."""
        with self._changed:
            while self.stopped is None:
                now = time.monotonic()
                others = [replica for replica in self._all if replica is not avoid]
                allowed = others if any(r.away_since is None for r in others) else self._all
                if only and only.away_since is not None:
                    raise Unreachable(f"{only.address} is not answering.")
                free = [
                    replica for replica in ([only] if only else allowed) if replica.has_room(now)
                ]
                if free and sum(replica.in_flight for replica in self._all) < self._cap:
                    replica = self._choose(free, affinity)
                    replica.in_flight += 1
                    replica.served += 1
                    replica.probe_at = math.inf  # one that is away gets a request at a time
                    return replica
                away = any(replica.away_since is not None for replica in self._all)
                self._changed.wait(_PROBE_SECONDS[0] if away else None)
            raise StopError(self.stopped)

    def give_back(
        self, replica: Replica, sent_at: float, error: BaseException | None, stuck: object = None
    ) -> bool:
        """Learn from an attempt, and say whether it failed only because its server is away.

        `stuck` names a question that keeps failing while no other gets a reply.
        """
        with self._changed:
            self._adapt_window(replica, sent_at, error)
            replica.in_flight -= 1
            self._changed.notify_all()
            if error is None:
                self.last_reply_at = time.monotonic()
                self._first_reply_at = self._first_reply_at or self.last_reply_at
                self.sound_at = max(self.sound_at, sent_at)
                replica.failures_in_a_row = 0
                replica.stuck = {each: at for each, at in replica.stuck.items() if at > sent_at}
                replica.silent_since = math.inf
            if isinstance(error, TransientError) and self._is_away(replica, error, stuck):
                self._mark_away(replica, sent_at, error)
                return True
            if replica.away_since is not None and self.stopped is None:
                notify(f"{replica.address} is answering again.")
            replica.away_since = None
            return False

    def is_worth_waiting(
        self, replica: Replica, error: TransientError, since: float, was_stuck: bool
    ) -> bool:
        """Whether a request that has kept failing `since` then has met a bad spell of its server.

        Such a spell shows in the server's own word, or in many questions that all fail. If it ended
        during an attempt that `was_stuck`, the request gets one more.
        """
        with self._changed:
            if self.sound_at >= since:
                return was_stuck
            is_broken = self._first_reply_at and len(replica.stuck) >= _FAILURES_TO_BE_AWAY
            if not (_is_busy(error) or is_broken):
                return False
            replica.silent_since = min(replica.silent_since, since)
            return time.monotonic() - replica.silent_since < self._choose_patience(error)

    def stop(self, reason: str) -> None:
        """Refuse every request from now on, and wake those that wait."""
        with self._changed:
            self.stopped = self.stopped or reason
            self._changed.notify_all()

    def sleep(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.stopped is not None, seconds)

    def close(self) -> None:
        self.stop("The model was closed.")
        for replica in self._all:
            replica.model.close()

    def _choose(self, free: list[Replica], affinity: str) -> Replica:
        idlest = min(free, key=lambda replica: (replica.in_flight, replica.served))
        if not affinity or len(self._all) == 1:
            return idlest
        self._asked[affinity] += 1
        if self._asked[affinity] > _REQUESTS_TO_SPREAD:
            return idlest
        homes = self._homes.setdefault(affinity, [])
        if not any(home in free for home in homes):
            homes.append(idlest)
        return next(home for home in homes if home in free)

    def _adapt_window(self, replica: Replica, sent_at: float, error: BaseException | None) -> None:
        now = time.monotonic()
        seconds = now - sent_at
        if error is None:
            replica.fastest_seconds = min(replica.fastest_seconds, seconds)
            # A queue keeps a server full, and does harm only as it nears the timeout.
            crowded = seconds > max(self._timeout_seconds / 2, 2 * replica.fastest_seconds)
        else:
            crowded = isinstance(error, TransientError) and error.overloaded
        if crowded and sent_at >= replica.narrowed_at:  # earlier requests met the old window
            replica.window = max(1.0, 0.75 * min(replica.window, replica.in_flight))
            replica.narrowed_at = now
        elif error is None and not crowded:
            replica.window = min(self._cap, replica.window + max(0.1, 1 / replica.window))

    def _is_away(self, replica: Replica, error: TransientError, stuck: object) -> bool:
        if stuck is not None and (isinstance(error, Unavailable) or not error.overloaded):
            replica.stuck.setdefault(stuck, time.monotonic())
        if isinstance(error, Unavailable):
            if isinstance(error, Unreachable) or replica.away_since is not None:
                return True
        elif error.overloaded:
            return False
        replica.failures_in_a_row += 1
        if any(other is not replica and other.away_since is None for other in self._all):
            return replica.failures_in_a_row >= _FAILURES_TO_BE_AWAY
        # The last server is blamed only for many questions, lest one bad question stop the run.
        return isinstance(error, Unavailable) and len(replica.stuck) >= _FAILURES_TO_BE_AWAY

    def _mark_away(self, replica: Replica, sent_at: float, error: TransientError) -> None:
        now, unreachable = time.monotonic(), isinstance(error, Unreachable)
        if replica.away_since is None:
            replica.away_since = sent_at if unreachable else now
            if self.stopped is None and (self._first_reply_at or len(self._all) > 1):
                notify(f"{replica.address} is not answering, and will be tried again. {error}")
        shortest, longest = _PROBE_SECONDS
        pause = min(max(shortest, (now - replica.away_since) / 4), longest)
        replica.probe_at = now + max(pause, min(error.wait_seconds or 0, OUTAGE_SECONDS[0]))

        if any(other.away_since is None for other in self._all):
            return
        waited = now - max(other.away_since or 0 for other in self._all)
        patience = self._choose_patience(error)
        if _is_busy(error) and replica.in_flight:
            patience = max(patience, self._timeout_seconds)  # its queue is full of our requests
        if waited >= patience:
            addresses = " or ".join(other.address for other in self._all)
            self.stop(
                f"No reply from {addresses} for {waited:.0f} s. {error} Check that the server is "
                "running and that the address is right."
            )

    def _choose_patience(self, error: TransientError) -> float:
        is_busy = _is_busy(error)
        if is_busy and _LOADING.search(str(error)):
            return LOADING_SECONDS
        if self._first_reply_at is not None:
            worked = self.last_reply_at - self._first_reply_at
            return min(max(worked, OUTAGE_SECONDS[0]), OUTAGE_SECONDS[1])
        if is_busy:
            return OUTAGE_SECONDS[0]
        return NEVER_REACHED_SECONDS if isinstance(error, Unreachable) else NEVER_WORKED_SECONDS


def _is_busy(error: TransientError) -> bool:
    """Tell whether the server itself said that it has too much to do."""
    return error.overloaded and not isinstance(error, TimedOut)
