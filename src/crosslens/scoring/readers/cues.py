"""Words that tell what a sentence does: conclude, suppose, retract or decline."""

import re


def pattern(source: str) -> re.Pattern[str]:
    """In any letter case, and with a word boundary between Chinese and a letter or digit."""
    return re.compile(source, re.IGNORECASE | re.ASCII)


def words(english: str, anywhere: str = "") -> re.Pattern[str]:
    """Whole English words, or Chinese words and symbols anywhere."""
    return pattern(rf"\b(?:{english})\b" + (f"|{anywhere}" if anywhere else ""))


CONCLUDES = words(
    r"therefore|thus|hence|so(?! far| that)|overall|conclusion|conclude|in summary|in short"
    r"|(?:this|that|which) (?:suggests|indicates|means|leaves|makes|gives|implies)|leaving"
    r"|(?:giving|making)(?= \d)"
    r"|best guess|educated guess|most likely",
    "因此|所以|综上|故|可见",
)
CORRECTS = pattern(
    r"(?:^|(?<=[.!?,;\n-])|(?<=\bbut)|(?<=\boh)) ?(?:(?:no )?wait\b|actually\b|no[,:]|sorry[,:]"
    r"|oops\b|correction\b|corrected\b|on (?:second thought|reflection|closer)|scratch that"
    r"|i mean\b|(?:looking|checking|counting) again|let me (?:correct|reconsider|recount|re-?check)"
    r"|等等|不对[,!]|更正)"
)
SUPPOSES = words(
    r"if(?! (?:i|we|forced)\b)|unless|whether|suppose|(?:might|may|could) (?:think|say|assume)"
    r"|(?:at|i) first|initially|originally|tempting|tempted",
    "如果|假如|起初",
)
DECLINES = words(
    r"(?:cannot|can ?not|can't|(?:unable|not able|impossible|not possible|no way|difficult|hard)"
    r" to) (?:\w+ly |be )?(?:determine|tell|say|see|view|identify|answer|provide|judge|decide"
    r"|choose|count|find|assist|help|know|access|solve|select|watch|give|order|calculate)\w*"
    r"|(?:(?:not|n't) (?:\w+ )?(?:enough|sufficient)|insufficient|need more) (?:\w+ )?"
    r"(?:information|context|data|detail)|don't know"
    r"|not (?:sure|clear|listed|appropriate|feel comfortable)"
    r"|none of (?:the|these)(?: \w+)? (?:above|options|choices|answers)|please provide",
    "无法|不能确定|不确定|抱歉",
)
THINKS_ALOUD = pattern(
    r"^\W*(?:okay|ok|alright|got it|so|well|first, i)\b|\b(?:let me|let's|(?:i|we) (?:\w+ )?need to"
    r"|the user (?:is ask|ask|want))|^(?:好的?|嗯)[，,]|让我|我需要|用户"
)
RECONSIDERS = pattern(
    r"(?:^|(?<=[.!?\n。])|(?<=\bbut))\W{0,3}(?:wait[,. ]|hmm|actually,|alternatively|maybe|perhaps"
    r"|let me (?:re|double|check|think|verify)|等等|不对)"
)
TURNS = words(r"but|however|nevertheless|still|though|although|yet", "但|不过")
NEGATES = words(r"not|no|never|cannot|\w+n't|neither|nor", "不|没|未")
CONCEDES = words("although|though|alternatively")
EXPLAINS = words(r"because|since|as(?! well| follows)|given|due to", "因为")

_CONCESSION = pattern(r"(?:while|although|though|even though|even if)\b[^,]*,")
_CLAUSE_END = pattern(r"[;,]|\bbut\b")


def asserted(sentence: str) -> str:
    """The part of a sentence that is claimed, as opposed to asked, supposed or declined."""
    if sentence.endswith("?"):
        return ""
    doubt = DECLINES.search(sentence) or SUPPOSES.search(sentence)
    if not doubt:
        return sentence
    concession = _CONCESSION.match(sentence)
    is_conceded = concession and concession.end() >= doubt.end()
    turn = concession if is_conceded else TURNS.search(sentence, doubt.end())
    return sentence[turn.end() :] if turn else ""


def after_last(cue: re.Pattern[str], text: str) -> str | None:
    ends = [match.end() for match in cue.finditer(text)]
    return text[ends[-1] :] if ends else None


def last_clause(text: str) -> str:
    return _CLAUSE_END.split(text)[-1]


def before_reasons(text: str) -> str:
    return EXPLAINS.split(text, maxsplit=1)[0]


def is_cut_off(parts: list[str]) -> bool:
    """Whether the last of several sentences is long, and stops at a word or a comma."""
    if len(parts) < 2 or len(parts[-1].split()) < 4:
        return False
    return parts[-1][-1].isalpha() or parts[-1][-1] in ",:=("
