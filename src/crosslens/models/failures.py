"""The one policy that sorts a server's errors into: retry, fail this question, or stop now."""

import re
import textwrap
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import orjson

from crosslens.core import CrosslensError, QuestionError, StopError, TransientError
from crosslens.models.spec import hide_credentials


class Unavailable(TransientError):
    """The server, or a proxy before it, gave no answer. It says little about the question."""


class Unreachable(Unavailable):
    """The request never arrived."""

    is_free = True


class TimedOut(Unavailable):
    """The request arrived, and may be billed, but no reply came in time."""


class EmptyReply(TransientError):
    """The model ended its turn without a word."""


class GaveUp(QuestionError):
    """Every attempt failed in a way that may pass, so the question is worth asking again later."""


class Filtered(QuestionError):
    """The provider's content filter turned the prompt away."""


class KeyRefused(StopError):
    """The server wants a key, or another one."""


class Unfaithful(StopError):
    """The server would not show the model what it was sent."""


class TooLarge(QuestionError):
    """The request is over a limit that a smaller one would meet."""

    def __init__(
        self, message: str, fitting_images: int | None = None, tokens: tuple[int, int] | None = None
    ) -> None:
        super().__init__(message)
        self.fitting_images = fitting_images
        """How many of its images would fit, where that can be told."""
        self.tokens = tokens
        """The prompt's length and the context's, where the server gives both."""


class AllTooLarge(StopError):
    """So many requests were too large, and none was answered, that the run stops."""

    def __init__(self, message: str, fitting_images: int | None = None) -> None:
        super().__init__(message)
        self.fitting_images = fitting_images


class UnsupportedSetting(QuestionError):
    """The model takes no such generation setting, as reasoning models take no temperature."""

    def __init__(self, message: str, setting: str) -> None:
        super().__init__(message)
        self.setting = setting


SHRINK = "Lower --frames or --max-side"
ANY_LONGER_CONTEXT = "a longer context"

_NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance|billing_(error|hard_limit|not_active)|spend(ing)? limit"
    r"|api usage limits|insufficient (credits?|balance)|credits are depleted|spend(ing)? cap"
    r'|"arrearage"'
)
_FILTERED = re.compile(
    r'"code":\s*"(content_(filter|policy_violation)|data_?inspection_?failed)"'
    r"|data_inspection_failed|invalid prompt.{0,100}(flagged|safety reasons)"
)
_MODERATED = re.compile(r"moderation|(input|prompt|content|request).{0,30}flagged")
_BAD_KEY = re.compile(r"api.key.(not valid|invalid|expired)|(invalid|incorrect).(x-)?api.key")
_NO_MODEL = re.compile(r"model_not_found|(unknown|invalid) model\b|server is pinned to")
_IMAGE_CAP = re.compile(
    r"too (many|much) (image|media)|at most \d+ (image|vision)|(number of|maximum( of)? \d+) images"
    r"|images?\b.{0,30}\b(count|per (request|prompt|message))|limit.mm"
)
_MOST_IMAGES = re.compile(r"(?:at most|maximum|limit)\D{0,30}(\d{1,6})\b(?!,\d)", re.IGNORECASE)
_CONTEXT = re.compile(
    r"context.(length|size|window|limit)|model.len|(prompt|input) (is )?too long|too many tokens"
    r"|maximum (allowed length|number of tokens)|max_tokens.{0,40}too large"
    r"|contains at least [\d,]+ input tokens"
)
_OUTPUT_BUDGET = re.compile(r"max_(new_)?tokens|completion|output")
_UNSUPPORTED = re.compile(
    r"unsupported|not support|deprecated|cannot both be|may only be set|must be unset|not permitted"
)


def http_failure(status: int, headers: Mapping[str, str], body: bytes) -> CrosslensError:
    """Return the error to raise for a response other than success."""
    failure = _sort_failure(status, {name.lower(): text for name, text in headers.items()}, body)
    # When a proxy gives up waiting, the model behind it may well finish, and bill.
    failure.is_free = status not in (408, 504, 524)
    return failure


def _sort_failure(status: int, headers: Mapping[str, str], body: bytes) -> CrosslensError:
    message = _message(body)
    said = f"HTTP {status}: {message}"
    clues = body[:20_000].decode(errors="replace").lower()
    if 300 <= status < 400:
        return StopError(
            f"The server redirects to {hide_credentials(headers.get('location', 'nowhere'))} (HTTP "
            f"{status}). A key is never sent on: if you trust that address, give it as --base-url."
        )
    if _FILTERED.search(clues) or (status == 403 and _MODERATED.search(clues)):
        return Filtered(f"The provider filtered the input ({said}).")
    if status == 402 or (status < 500 and _NO_CREDIT.search(clues)):
        return StopError(f"The account is out of credit ({said}). Add credit or raise its limit.")
    if status in (401, 403, 407) or (status == 400 and _BAD_KEY.search(clues)):
        return KeyRefused(
            f"The API key was refused ({said}). Check the key and its permissions. --api-key-env "
            "and --judge-api-key-env name the variables that hold a model's and a judge's."
        )
    if status in (404, 405) or (status < 500 and _NO_MODEL.search(clues)):
        return StopError(
            f"The model or address is unknown ({said}). Check the model's name, and that "
            "--base-url is the API's root, such as http://127.0.0.1:8000/v1."
        )
    # OpenAI answers 429 to a request that is larger than a whole minute's allowance.
    if status == 413 or (status == 429 and "request too large" in clues):
        return TooLarge(f"The request is too large ({said}). {SHRINK}.")
    if status in (400, 422, 500):
        if _IMAGE_CAP.search(clues):
            return TooLarge(
                f"The request has more images than the server allows ({said}). Lower --frames, "
                "or raise the server's limit.",
                fitting_images=int(cap[1]) if (cap := _MOST_IMAGES.search(message)) else None,
            )
        if _CONTEXT.search(clues):
            return refuse_overflow(said, message)
    if status in (400, 422) and _UNSUPPORTED.search(clues):
        for setting in ("top_p", "temperature", "max_tokens"):
            if setting in clues:
                return UnsupportedSetting(f"The model takes no {setting} ({said}).", setting)

    advice = headers.get("x-should-retry")
    passing = status in (408, 409, 429) or (status >= 500 and status != 501)
    if advice == "false" or not (passing or advice == "true"):
        return QuestionError(f"The server refused the request ({said}).")
    kind = Unavailable if status in (502, 503, 504, 529) else TransientError
    return kind(
        f"The server {'is limiting requests' if status == 429 else 'failed'} ({said}).",
        wait_seconds=_wait_seconds(headers, clues),
        overloaded=status in (429, 503, 529),
    )


def refuse_overflow(said: str, message: str = "") -> TooLarge:
    """Return the failure of a prompt that is too long, given the server's own `message`."""
    # vLLM stops counting once a prompt cannot fit, so "at least" says nothing of what would.
    tokens = None if "at least" in message else _prompt_and_context(message)
    names_budget = _OUTPUT_BUDGET.search(message) and "without any output" not in message
    lower = f"{SHRINK} or --max-tokens" if names_budget else SHRINK
    if "cannot be greater than" in message:  # the output budget alone is over the context
        lower = "Lower --max-tokens"
    return TooLarge(
        f"The request does not fit the model's context ({said}). {lower}, or serve the model with "
        f"{ANY_LONGER_CONTEXT}.",
        tokens=tokens,
    )


def malformed(body: bytes) -> CrosslensError:
    """A success that holds no reply. Some gateways report an error so, with its status inside."""
    error = _error(body)
    status = error.get("code") if isinstance(error, dict) else None
    if isinstance(status, int) and status >= 400:
        return _sort_failure(status, {}, body)
    if _FILTERED.search(body[:20_000].decode(errors="replace").lower()):
        return _sort_failure(400, {}, body)
    return TransientError(f"The server's reply is malformed ({_message(body)}).")


def _error(body: bytes) -> Any:
    """The error object, whether nested, flat, in a list or a bare string."""
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        return None
    if isinstance(document, list) and document:
        document = document[0]
    return (document.get("error") or document) if isinstance(document, dict) else document


def _message(body: bytes) -> str:
    error = _error(body)
    text = (error.get("message") or error.get("detail")) if isinstance(error, dict) else error
    if not isinstance(text, str):
        text = body.decode(errors="replace")
    # Cutting between words leaves an echoed key whole, for redaction to find, or not at all.
    words = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text[:20_000])
    return textwrap.shorten(words, 500, break_long_words=False, break_on_hyphens=False) or "empty"


def _numbers(message: str) -> list[int]:
    """Whole numbers that stand alone, so not those in a model's name or a request's id."""
    found = re.findall(r"(?<![\w.:/-])(\d{1,3}(?:,\d{3})+|\d{1,9})(?![\w/-]|\.\d)", message)
    return [int(number.replace(",", "")) for number in found]


def _prompt_and_context(message: str) -> tuple[int, int] | None:
    numbers = _numbers(message)
    if len(numbers) == 4 and numbers[1] == numbers[2] + numbers[3]:  # limit, total (input, output)
        return numbers[2], numbers[0]
    if len(set(numbers)) == 2 and not _OUTPUT_BUDGET.search(message):
        return max(numbers), min(numbers)
    return None


def _wait_seconds(headers: Mapping[str, str], clues: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    gemini = re.search(r'"retrydelay":\s*"(\d+(?:\.\d+)?)s"', clues)
    return float(gemini[1]) if gemini else None
