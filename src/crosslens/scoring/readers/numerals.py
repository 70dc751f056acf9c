"""Numbers written as English or Chinese words, and dates, which hold no answers."""

import re

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(_UNITS.split())} | {
    word: 20 + 10 * place for place, word in enumerate(_TENS.split())
}
_CHINESE = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2}

_BELOW_100 = (
    rf"(?:(?:{_TENS.replace(' ', '|')})(?:[- ](?:{'|'.join(_UNITS.split()[1:10])}))?"
    rf"|{_UNITS.replace(' ', '|')})\b"
)
_ENGLISH = re.compile(
    rf"\b(?:(?:{_BELOW_100}|a) hundred\b(?: (?:and )?{_BELOW_100})?|{_BELOW_100})", re.IGNORECASE
)
_PRONOUN = re.compile(
    r"\b(?:(?:the|this|that|each|which|no|any|every|first|second|third|last|other|another|same"
    r"|next) one|one (?:another|by one|might|could|can|may|would|must))\b",
    re.IGNORECASE,
)
_PHRASES = {"once": "1", "twice": "2", "a single": "1", "a dozen": "12", "a pair of": "2"}
_PHRASE = re.compile(rf"\b(?:{'|'.join(_PHRASES)})\b(?! the| again| you| we| it)", re.IGNORECASE)
_MONTH = (
    r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|[ey]|ust|t?ember|ober)?"
)
DATE = re.compile(
    rf"(?i)\b(?:(?:\d\d? )?{_MONTH}\.?(?: \d\d?(?:st|nd|rd|th)?,?)? \d{{4}}|\d{{4}}-\d\d-\d\d"
    r"|\d\d?/\d\d?/\d{4})\b"
)
_CHINESE_NUMBER = re.compile(
    r"(?<![第同每另这那唯统])([一二两三四五六七八九]?十[一二三四五六七八九]?|[零一二两三四五六七八九])"
    r"(?![共些起直样致般定下])"
)


def with_digits(text: str) -> str:
    """Write `twenty-one` and `二十一` as `21`. The pronoun in "the other one" is no number."""
    text = _PHRASE.sub(lambda phrase: _PHRASES.get(phrase[0].lower(), phrase[0]), text)
    text = _PRONOUN.sub(lambda match: re.sub("(?i)one", "someone", match[0]), text)
    text = _ENGLISH.sub(_from_english, text)
    return text if text.isascii() else _CHINESE_NUMBER.sub(_from_chinese, text)


def _from_english(match: re.Match[str]) -> str:
    value = 0
    for word in re.split("[- ]", match[0].lower()):
        value = max(value, 1) * 100 if word == "hundred" else value + NUMBER_WORDS.get(word, 0)
    return str(value)


def _from_chinese(match: re.Match[str]) -> str:
    tens, ten, units = match[0].rpartition("十")
    return str(_CHINESE.get(tens, 1) * 10 * bool(ten) + _CHINESE.get(units, 0))
