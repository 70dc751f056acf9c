"""Which of a reply's text counts, given how the reply ended.

A chat template may open the reasoning block itself. A reply that runs out of tokens inside it
then has no tag at all, and only its wording tells it from an answer.
"""

import re
from collections.abc import Callable

from crosslens.core import Answer, Reply
from crosslens.scoring.readers import visible_text
from crosslens.scoring.readers.cues import RECONSIDERS, THINKS_ALOUD

_ENCLOSED = re.compile(
    r"<answer>[^<]{1,1500}</answer>|\\boxed\{(?:[^{}]|\{[^{}]{0,200}\}){1,200}\}"
    r"|<\|begin_of_box\|>[^<]{1,1500}<\|end_of_box\|>|\{\s*\"[^{}]{1,1500}\}",
    re.IGNORECASE,
)
_LEAD = re.compile(
    r"""(?:```\w*\s*)?\{\s*"\w+"\s*:\s*(?:"[^"]*"|\[[^\]]*\]|[\d.]+\s*,)"""  # a first JSON field
    r"|.{1,300}?(?:(?<![:*#\s])\**[ ]*\n|[.!。]\**(?=\s|$)|,? because\b)|.{1,40}$|.{1,40}?[,(]",
    re.DOTALL,
)
_OPENS_WITH_ANSWER = re.compile(
    r"\W*(?:[A-Z]+\b(?! (?!and\b|is\b)[a-z])|[a-z]\b(?! )|\d|(?i:yes|no|option|there|from)\b)"
    r"|.*(?i:answer|prediction|correct|best|order|total|start|答案)|\S+$"
)


def find_final_text(reply: Reply, read: Callable[[str], Answer | None] | None = None) -> str:
    """Return the text in which a reply's answer is looked for, or "" if none of it counts.

    Args:
        reply: The reply. If it ended by itself with nothing but reasoning, that is its text.
        read: What reads the answer, unless that is free text. A reply that hit the output limit
            counts only if its answer leads it or stands in a closed tag, box or JSON object.
            Free text that hit the limit counts unless it is thinking.
    """
    if reply.finish != "length":
        is_misplaced = reply.finish == "stop" and not reply.text.strip()
        return (is_misplaced and reply.reasoning) or reply.text
    if not (text := visible_text(f"{reply.text} ...").removesuffix("...").strip()):
        return ""  # the dots keep a tag inside an open reasoning block from ending that block
    has_thought = bool(reply.reasoning.strip()) or text != reply.text.strip()
    if read is None:
        is_thinking = THINKS_ALOUD.search(text[:200]) or len(RECONSIDERS.findall(text)) > 1
        return "" if is_thinking and not has_thought else reply.text
    return reply.text if _is_final(text, read) else ""


def _is_final(text: str, read: Callable[[str], Answer | None]) -> bool:
    if (answer := read(text)) is None:
        return False
    for enclosed in list(_ENCLOSED.finditer(text))[-1:]:
        if read(enclosed[0]) == answer:
            rest = text[enclosed.end() :]
            return not (RECONSIDERS.search(rest) or THINKS_ALOUD.search(rest))
    lead = _LEAD.match(text)
    if not lead or THINKS_ALOUD.search(lead[0]) or RECONSIDERS.search(text):
        return False
    return bool(_OPENS_WITH_ANSWER.match(lead[0].replace("\n", " "))) and read(lead[0]) == answer
