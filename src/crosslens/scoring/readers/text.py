"""A reply's wrappings: reasoning blocks, JSON, markdown and LaTeX."""

import json
import re
from functools import lru_cache
from typing import Any

MAX_REPLY_CHARS = 200_000
"""Outside its reasoning blocks. A longer reply is unreadable."""
_MOST_BROKEN_OBJECTS = 200

_THINK = r"(?:seed:)?(?:think|thinking|thought|reasoning|scratchpad)"
_REASONING_EDGE = re.compile(
    rf"(?P<open>[<◁]{_THINK}[>▷]|\[think\]|<\|begin_of_thought\|>|<\|channel\|>analysis)"
    rf"|[<◁]/{_THINK}[>▷]|\[/think\]|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>",
    re.IGNORECASE,
)
_CONTROL_TOKEN = re.compile(r"<[|｜](?!\w+_of_box)[\w▁]{1,30}[|｜]>|</?s>|<eos>|<end_of_\w{1,12}>")

_LOOK_ALIKES = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width ASCII
    | {chr(0x2460 + i): f"({i + 1})" for i in range(20)}  # circled numbers
    | dict.fromkeys(map(chr, range(0xE000, 0xE200)), "")  # kept for marking options
    | dict.fromkeys("\u200b\ufeff\ufe0f\r`$", "")
    | dict.fromkeys("\t\xa0\u2009\u202f\u3000", " ")
    | dict.fromkeys("–—−‑", "-")
    | dict.fromkeys("→⇒⟶➔➜➡⟹", "->")
    | dict(zip("‘’“”「」【】、〜", '\'\'""""[],~', strict=True))
    | {"。": ". ", "π": " pi ", "√": " sqrt ", "²": "^2", "³": "^3"}
)
_BOX = r"\\(?:boxed|fbox) ?\{"
_REWRITES = [
    (trigger, re.compile(pattern), replacement)
    for trigger, pattern, replacement in (
        ("\\", r"\\(?:text\w{0,4}|math\w{2,4}|operatorname|left|right|displaystyle)\b", ""),
        ("\\", r"\\(?:(?:long)?[rR]ightarrow|to)\b", "->"),
        ("\\", r"\\[()\[\]]|\\[ ,;!]|\\q?quad|\^ ?\{?\\circ", " "),
        ("\\", r"\\[dt]?frac ?\{([^{}]{1,40})\} ?\{([^{}]{1,40})\}", r" \1/\2"),
        ("\\", rf"\}} {{0,3}}(,|and|or|to|-) {{0,3}}{_BOX}", r" \1 "),
        ("\\", _BOX, " answer: "),
        ("\\", r"\\(?:times|cdot)\b", "×"),
        ("\\", r"\\", " "),
        (" /", r"(?<=\d) / (?=\d)", "/"),
        ("&", r"&gt;", ">"),
        ("<", r"<\|begin_of_box\|>", " answer: "),
        ("<", r"<\|end_of_box\|>|</?(?:b|i|p|br|strong|em|u) ?/?>", " "),
        ("*", r"\*\*([A-Z])\*\*", r"(\1)"),
        ("*", r"(?<!\d)\*|\*(?! ?\d)", ""),
        ("_", r"(?<![^\W_])_|_(?![^\W_])", ""),
        ("", r"[{}]", " "),
        ("  ", r" {2,}", " "),
        ("\n", r" ?\n[\n #>]*", "\n"),
    )
]
_FUNCTION_WORDS = re.findall(
    r"\S+",
    "a an the this that there is are was were be been do does did has have can could would will it "
    "of in on to at for by and what how many not no isn't aren't doesn't don't wasn't didn't",
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.) |\n")


def visible_text(reply: str) -> str:
    """Return a reply without its reasoning blocks. It is empty if it is cut off inside one."""
    kept: list[str] = []
    start, inside = 0, False
    for edge in _REASONING_EDGE.finditer(reply):
        if not inside:
            # Chat templates often open the block themselves, so a reply may only close it.
            kept.append(reply[start : edge.start()])
            if not edge["open"]:
                kept.clear()
        start, inside = edge.end(), bool(edge["open"])
    rest = _CONTROL_TOKEN.sub("", reply[start:]).rstrip()
    if inside:
        forgot_to_close = rest.endswith("</answer>") and "<answer>" in rest
        return rest[rest.rindex("<answer>") :] if forgot_to_close else ""
    return (_CONTROL_TOKEN.sub("", "".join(kept)) + rest).strip()


def json_in(text: str) -> dict[str, Any] | None:
    """Return the last whole JSON object in a reply, fenced or not, outside its reasoning blocks."""
    text = visible_text(text)
    decoder, opening = json.JSONDecoder(strict=False), re.compile(r'\{\s*"')
    found, position, broken = None, 0, 0
    while start := opening.search(text, position):
        try:
            found, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            position, broken = max(error.pos, start.end()), broken + 1
            if broken > _MOST_BROKEN_OBJECTS:
                return None
        except (RecursionError, ValueError):  # too deep, or a number with too many digits
            return None
    return found


def plain(text: str) -> str:
    """Take out markup, and write ASCII punctuation and single spaces. A box becomes `answer:`."""
    text = text.translate(_LOOK_ALIKES)
    for trigger, pattern, replacement in _REWRITES:
        if trigger in text:
            text = pattern.sub(replacement, text)
    return text.strip().lstrip("#> ")


def unquote(text: str) -> str:
    """Take out quotations of several words, which repeat the question or a caption."""
    return re.sub(r'(?<=\w )"(?=[^"\s]*[a-zA-Z][^"\s]* \S+ )[^"\n]{1,400}"', "that", text)


def content_words(text: str) -> list[str]:
    """Return the stems of the words that carry a text's meaning, in order."""
    found = re.findall(r"[a-z0-9']+", text.lower())
    return [
        re.sub(r"(?<=\w{3})(?:e?s|e?d|ing|e)$", "", w) for w in found if w not in _FUNCTION_WORDS
    ]


@lru_cache(16)
def find_asking(question: str) -> str:
    """Return the sentence of a question that asks, without what leads up to it."""
    parts = sentences(plain(question))
    return "".join(([part for part in parts if "?" in part] or parts)[-1:])


def is_unfinished(parts: list[str]) -> bool:
    """Tell whether the last of several sentences is long, and stops at a word or a comma."""
    is_long = len(parts) > 1 and len(parts[-1].split()) >= 4
    return is_long and (parts[-1][-1].isalpha() or parts[-1][-1] in ",:=(")


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]
