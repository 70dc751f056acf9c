"""The Chat Completions format: messages out, and a reply or a stream of its pieces back."""

import json
from collections.abc import Callable
from typing import Any

from crosslens.core import Image, Reply, Request, TransientError, Usage, VideoContent
from crosslens.models._transport import wire
from crosslens.models.failures import refuse_overflow

Block = dict[str, Any]

_TEXT_FIELDS = ("content", "refusal", "reasoning", "reasoning_content")


def build_messages(
    request: Request, build: Callable[[Image | VideoContent], Block], mark: Block
) -> list[dict[str, Any]]:
    """`build` makes the block of a picture. `mark` joins the last block that siblings share."""
    messages: list[dict[str, Any]] = []
    if request.system:
        messages.append({"role": "system", "content": request.system})
    for message, shared in zip(request.messages, wire.split_shared(request), strict=True):
        blocks = [
            {"type": "text", "text": part} if isinstance(part, str) else build(part)
            for part in message.content
        ]
        if shared and mark:
            blocks[shared - 1] |= mark
        # Servers of text-only models, such as judges, may take nothing but a plain string.
        is_text = all(block.keys() == {"type", "text"} for block in blocks)
        content = "".join(block["text"] for block in blocks) if is_text else blocks
        messages.append({"role": message.role, "content": content})
    return messages


def join_stream(body: bytes) -> bytes:
    """Return the reply that a stream of events adds up to, and any other body as it is."""
    if not body.lstrip().startswith((b"data:", b"event:", b":")):
        return body
    events = [line[5:].strip() for line in body.splitlines() if line.startswith(b"data:")]
    document: dict[str, Any] = {}
    said: dict[str, list[str]] = {name: [] for name in _TEXT_FIELDS}
    finish = "stop" if b"[DONE]" in events else None
    for event in (event for event in events if event not in (b"", b"[DONE]")):
        try:
            chunk = json.loads(event.decode(errors="replace"))
            if chunk.get("error"):
                return event
            document |= {name: value for name, value in chunk.items() if value}
            for choice in chunk.get("choices") or ():
                finish = choice.get("finish_reason") or finish
                for name, pieces in said.items():
                    pieces.append(_read_text((choice.get("delta") or {}).get(name)))
        except (ValueError, LookupError, TypeError, AttributeError):
            return event
    if finish is None:
        raise TransientError("The stream ended before the reply did.")
    message = {name: "".join(pieces) for name, pieces in said.items()}
    return json.dumps(
        document | {"choices": [{"message": message, "finish_reason": finish}]}
    ).encode()


def read_reply(document: Any) -> Reply:
    choice = document["choices"][0]
    finish = choice.get("finish_reason")
    if finish in ("abort", "error", "parse_error"):
        if "INPUT_LENGTH_ERROR" in str(choice.get("message")):  # LMDeploy's overflow
            raise refuse_overflow("INPUT_LENGTH_ERROR")
        raise TransientError(f"The server gave up on the reply (finish reason {finish!r}).")
    message = (choice.get("message") or {}) if finish == "content_filter" else choice["message"]
    refusal = _read_text(message.get("refusal"))
    refused = refusal or finish == "content_filter"
    usage = document.get("usage") or {}
    input_tokens = wire.count(usage, "prompt_tokens")
    return Reply(
        _read_text(message.get("content")) or refusal,
        "refused" if refused else "length" if finish in ("length", "model_length") else "stop",
        _read_text(message.get("reasoning") or message.get("reasoning_content")),
        Usage(
            input_tokens,
            # Some gateways leave reasoning out of the completion's count, but not of the total.
            max(
                wire.count(usage, "completion_tokens"),
                wire.count(usage, "total_tokens") - input_tokens if input_tokens else 0,
            ),
            wire.count(usage.get("prompt_tokens_details"), "cached_tokens"),
            cache_write_tokens=wire.count(usage.get("prompt_tokens_details"), "cache_write_tokens"),
        ),
    )


def _read_text(content: Any) -> str:
    """Content comes as a string, as null, or as a list of parts."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part["text"] for part in content if part["type"] == "text")
