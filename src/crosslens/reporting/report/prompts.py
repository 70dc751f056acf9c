"""A run's stored prompts, kept as compact bytes: as objects, a million frames would not fit."""

import os
from collections import defaultdict
from functools import cache, cached_property

import orjson
from pydantic import TypeAdapter

from crosslens.models import merge_calls
from crosslens.reporting.private import label, message, setting
from crosslens.reporting.report.entries import RunEntry
from crosslens.runs import Shown


class Prompts:
    def __init__(self, entry: RunEntry) -> None:
        self._entry = entry
        self._label = cache(label)
        self._stored: dict[str, bytes] = {}
        self._public: dict[str, bytes] = {}
        # A question that was tried again has several, of which the last got the reply.
        for id, line, public in entry.run.folder.prompts.read(self._parse):
            if id in entry.results:
                self._stored[id], self._public[id] = line, public

    def __contains__(self, id: str) -> bool:
        return id in self._stored

    def __len__(self) -> int:
        return len(self._stored)

    def public(self, id: str) -> bytes:
        """Return a prompt as JSON for the page, with no paths."""
        return self._public[id]

    def read_shown(self, id: str) -> Shown:
        return self._adapter.validate_json(self._stored[id])

    def media(self, id: str) -> tuple[str, ...]:
        """Return the fingerprints of the question's videos when it was answered."""
        return self._entry.attempts[id].media if id in self._entry.attempts else ()

    def calls(self, id: str) -> list[dict[str, object]]:
        """Return a method's calls in order, each with only the turn that it adds."""
        return self._calls.get(id, [])

    @cached_property
    def _calls(self) -> dict[str, list[dict[str, object]]]:
        run, calls = self._entry.run, defaultdict(list)
        if run.protocol.method is None and run.protocol.samples == 1:
            return {}
        for call in sorted(merge_calls(run.folder.calls), key=lambda call: call.started_at):
            if call.role != "judge" and call.messages:
                calls[call.question].append(
                    {
                        "model": label(call.model),
                        "turn": len(call.messages) // 2 + 1,
                        "sent": call.messages[-1].content,
                        "reply": call.reply and call.reply.text,
                        "error": message(call.error),
                        "seconds": call.seconds,
                        "usage": call.usage,
                    }
                )
        return calls

    def _parse(self, line: bytes) -> tuple[str, bytes, bytes]:
        """Checking the type of each frame's numbers would take longer than the rest of a report."""
        record = orjson.loads(line)
        parts = record.get("parts") if isinstance(record, dict) else None
        if not isinstance(parts, list):
            raise ValueError("It is not a prompt.")
        shown = self._adapter.validate_python(record | {"parts": []})
        result = self._entry.results.get(shown.id)
        offsets = {v.name: v.offset_seconds for v in result.question.views} if result else {}
        sources = [
            (self._label(view), os.path.basename(video.path), offsets.get(view, 0.0))
            for view, video, _ in shown.sources
        ]
        settings = {k: setting(v) for k, v in record["generation"].items() if v or v == 0}
        public = {"system": shown.system, "settings": settings, "sources": sources, "parts": parts}
        return shown.id, line, orjson.dumps(public)

    @cached_property
    def _adapter(self) -> TypeAdapter[Shown]:
        return TypeAdapter(Shown)
