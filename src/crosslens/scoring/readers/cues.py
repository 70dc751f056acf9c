"""Words that tell what a sentence does: state an answer, conclude, suppose, retract or decline."""

import re


def pattern(source: str) -> re.Pattern[str]:
    """Compile for any letter case, with a word boundary between Chinese and a letter or digit."""
    return re.compile(source, re.IGNORECASE | re.ASCII)


def words(english: str, anywhere: str = "") -> re.Pattern[str]:
    """Compile a pattern of whole English words, and of Chinese words and symbols anywhere."""
    return pattern(rf"\b(?:{english})\b" + (f"|{anywhere}" if anywhere else ""))


IS = r"(?:is|are|was|were|(?:would|should|must|will|(?:seems|appears|has) to) be|remains|becomes)\b"
STATES = pattern(
    r"\b(?:answers?|ans|prediction|guess|(?:correct|best|right|final|closest|likely|appropriate"
    r"|accurate|plausible|suitable|matching|selected|my) (?:answer )?(?:options?|choices?|match"
    r"|statements?|response|letters?))"
    r"(?:\(s\))?(?: (?:to|for|from|here|among|that|based|given)\b[^.:\n]{0,80}?)?"
    rf"(?: (?:\w+ly )?{IS} ?:?|[\"'\]]? ?[:=]|(?<=answer)(?:'s\b| ?\n| - )|(?<=my answer) to\b)"
    r"|\b(?:i|we)(?:'d|'ll|'m| would| will| am| must)? (?:choose|pick|select|say|guess|go with"
    r"|going with|lean towards?)\b:?"
    r"|\b(?:respuesta|resposta|réponse|antwort|risposta)(?: \w+)?(?: (?:es|é|est|ist|è) | ?:)"
    r"(?:la\b)?|[Оо]твет ?:|(?:答案|正确的?选项|正解|答え|정답)(?:应该?)?[是为选は은\]]? ?:?"
    r"|(?:故|应该?|我|因此|所以)选择?(?!项)"
)
CONCLUDES = words(
    r"therefore|thus|hence|(?<!or )so(?! far| that| on| many)|overall|conclusion|conclude|leaving"
    r"|in summary|in short|(?:this|that|which) (?:suggests|indicates|means|leaves|makes|gives"
    r"|implies)|(?:giving|making)(?= \d)|best guess|educated guess|most likely"
    r"|final (?:value|result|count|number|order|sequence)",
    "因此|所以|综上|故|可见",
)
CORRECTS = pattern(
    r"(?:(?<=[.!?,;\n-])|(?<=\bbut)|(?<=\boh)) ?(?:(?:no )?wait\b|actually\b|no[,:]|sorry[,:]"
    r"|oops\b|correction\b|corrected\b|on (?:second thought|reflection|closer)|scratch that"
    r"|i mean\b|(?:looking|checking|counting) again|let me (?:correct|reconsider|recount|re-?check)"
    r"|等等|不对[,!]|更正)"
)
THINKS_ALOUD = pattern(
    r"^\W*(?:okay|ok|alright|got it|so|well|first, i)\b(?!\W+here|-)|^嗯|让我|我需要|用户"
    r"|\b(?:let me(?! know| explain)|let's|(?:i|we) (?:\w+ )?need to|the user (?:is ask|ask|want))"
)
RECONSIDERS = pattern(
    r"(?:^|(?<=[.!?\n。])|(?<=\bbut))\W{0,3}(?:wait\b|hmm|actually,|alternatively|maybe|perhaps"
    r"|let me (?:re|double|check|think|verify)|等等|不对)"
)
SUPPOSES = words(
    r"if(?! (?:i|we|forced)\b)|unless|whether|suppose|(?:might|may|could) (?:think|say|assume)"
    r"|(?:at|i) first|initially|originally|tempting|tempted",
    "如果|假如|起初",
)
DECLINES = words(
    r"(?:cannot|can ?not|can't|(?:unable|not able|impossible|not possible|no way|difficult|hard)"
    r" to) (?:\w+ly |be )?(?:determine|tell|say|see|view|identify|answer|provide|judge|decide"
    r"|choose|count|find|assist|help|know|access|solve|select|watch|give|order|calculate|infer)\w*"
    r"|(?:not|\w+n't|no|insufficient|need) (?:\w+ ){0,3}(?:information|context|data|details?)"
    r"|don't know|not (?:sure|clear|listed|appropriate|provided|feel comfortable)|inconclusive"
    r"|unclear|none of (?:the|these)(?: \w+)? (?:above|options|choices|answers)|please provide",
    "无法|不能确定|不确定|抱歉",
)
TURNS = words(r"but|however|nevertheless|still|though|although|yet", "但|不过")
NEGATES = words(r"not|no|never|cannot|\w+n't|neither|nor", "不|没|未")
_EXPLAINS = words(
    r"because|since|(?<=,) as|as(?= the| it| there| they)|(?<=,) given|due to", "因为"
)

_CONCESSION = pattern(r"(?:while|although|though|even though|even if|if)\b[^,]*,")
_ASIDE = words(f"{NEGATES.pattern}|although|though|alternatively")


def find_claim(sentence: str) -> str:
    """Return the part of a sentence that is claimed, as opposed to asked, supposed or declined."""
    doubt = DECLINES.search(sentence) or SUPPOSES.search(sentence)
    if sentence.endswith("?") or not doubt:
        return "" if sentence.endswith("?") else sentence
    concession = _CONCESSION.match(sentence)
    is_conceded = concession and concession.end() >= doubt.end()
    turn = concession if is_conceded else TURNS.search(sentence, doubt.end())
    before = (
        sentence[: doubt.start()].rpartition(",")[0]
        if doubt.re is SUPPOSES and doubt[0] != "whether"
        else ""
    )
    return sentence[turn.end() :] if turn else before


def after_last(cue: re.Pattern[str], text: str) -> str | None:
    ends = [match.end() for match in cue.finditer(text)]
    return text[ends[-1] :] if ends else None


def last_clause(text: str) -> str:
    return re.split(r"[;,]|\bbut\b", text[-200:])[-1]


def is_aside(lead: str) -> bool:
    """Tell whether the words before a candidate deny it, or only concede it."""
    return bool(_ASIDE.search(last_clause(lead)))


def before_reasons(text: str) -> str:
    """Return a sentence without the reasons that open or close it."""
    return _EXPLAINS.split(re.sub(r"(?i)^(?:since|because|as|given) [^,]*,", "", text))[0]
