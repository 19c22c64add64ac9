"""Masks the value after a credential cue such as "password". Runs on whole lines, before tokenization."""

import re
from collections.abc import Iterator
from functools import cache

import polars as pl

from pairs.languages import WORD_LANGUAGE
from pairs.text.tokens import MASK

_PASSWORD = r"p[a@]s{1,3} ?(?:w[o0]?r?o?d|code|phrase)|(?<![a-z])(?:pwd?|api[ -]?key)"
_QUALIFIED_PASS = r"(?<![a-z])(?:wi-?fi|my|admin|root|new|old|user|account|e?mail) pass"
_AMBIGUOUS_CUE = r"(?<![a-z])(?:(?<!boarding )pass|pin|token|secret|login|otp)"  # also words of ordinary text
_HAN_CUE = "密码|密碼|口令|验证码|驗證碼"
_PREFILTER = rf"(?i-u:p[a@]s+ ?(?:w|code|phrase)|api ?-?key|\b(?:pass|pwd?|pin|token|secret|login|otp)\b)|{_HAN_CUE}"
_VALUE = r"""(?P<value>"[^"]{1,64}"|'[^']{1,64}'(?!\w)|[^\s，。；！？]{1,200})"""
_SEPARATOR = (
    r"""(?P<assignment>["']?\s*(?:is\s*)?[:=：]+>?\s*|\s+-+>?\s+|\s*[是为為]\s*)"""
    r"|(?P<copula>(?:\s+(?:for|of|on|to)(?:\s+\S+){1,3}?)?\s+(?:is|was)(?:\s+now)?\s+)"
    r"|\s+(?:to\s+)?"
)
# Each value is in a lookahead, so that one cue does not consume the next: "login password is ...".
_CUE_PATTERN = re.compile(
    rf"(?i)(?P<cue>(?P<password>{_PASSWORD}|{_QUALIFIED_PASS})|{_AMBIGUOUS_CUE})(?=(?:{_SEPARATOR}){_VALUE})"
)
_LOGIN_PATTERN = re.compile(rf"(?i)(?<![a-z])(?P<cue>login)(?=[:=]?\s+(?P<user>\S+)\s+(?:/\s+)?{_VALUE})")
_HAN_PATTERN = re.compile(
    rf"(?:{_HAN_CUE})(?:\s*(?:(?:[就改]?[是为為]|改成)[:：]?|[:=：])\s*+(?!多少|什[么麼]|[啥不错錯对對几否了]|正确)"
    rf"|\s*(?=[0-9A-Za-z]+[!-~]*)){_VALUE}"
)
# Words that follow a cue in ordinary text: function words, states of a password, and parts of a login form.
_NON_CREDENTIAL_WORD = re.compile(
    "a|an|the|my|your|his|her|our|their|its?|this|that|not?|and|or|but|if|when|what|as|at|by|for|from|in|on|to|of|with"
    "|is|was|are|i|you|so|too|very|still|also|just|only|always|never|already|now|ok|okay|fine|good|bad|right|wrong"
    "|(?:in)?correct|(?:in)?valid|same|different|blank|empty|weak|strong|long|short|slow|set|reset|lost|gone|broken"
    "|forgotten|unknown|being|missing|working|expired|required|needed|changed|(?:dis|en)abled|(?:b|un)?locked|saved"
    "|stored|used|accepted|rejected|password|pass|page|screen|prompt|window|manager|form|button|error|problem|issue"
)
_PUNCTUATION = ".,;:!?()\"'"


def mask_credentials(texts: pl.Series) -> pl.Series:
    if (indexes := texts.str.contains(_PREFILTER).arg_true()).is_empty():
        return texts
    cue_texts = texts.gather(indexes)
    return texts.clone().scatter(indexes, cue_texts.replace({text: _mask_line(text) for text in cue_texts.unique()}))


def _mask_line(text: str) -> str:
    parts, offset = [], 0
    for start, end in sorted(_find_value_spans(text)):
        if start >= offset:
            parts += [text[offset:start], MASK]
        offset = max(offset, end)
    return "".join(parts) + text[offset:]


def _find_value_spans(text: str) -> Iterator[tuple[int, int]]:
    for match in _CUE_PATTERN.finditer(text):
        value = match["value"]
        if match["assignment"] or match["copula"]:
            is_credential = bool(match["assignment"]) or not _is_non_credential(value)
        elif match["password"]:
            is_credential = not _is_in_lexicon(value) or _has_password_shape(match)
        else:
            is_credential = not _is_in_lexicon(value) and _has_password_shape(match)
        if is_credential:
            yield match.span("value")
    for match in _LOGIN_PATTERN.finditer(text):
        user, value = match["user"], match["value"]
        if _is_non_credential(user) or _is_non_credential(value):
            continue
        if user in ("admin", "root") or not all(map(_is_in_lexicon, (user, value))) or _has_password_shape(match):
            yield from (match.span("user"), match.span("value"))
    yield from (match.span("value") for match in _HAN_PATTERN.finditer(text))


def _has_password_shape(match: re.Match[str]) -> bool:
    """Whether `value` has a digit, or an upper-case letter after a lower-case `cue` unless `_is_non_credential`."""
    value = match["value"]
    has_unexpected_case = match["cue"].islower() and value != value.lower() and not _is_non_credential(value)
    return has_unexpected_case or any(map(str.isdigit, value))


def _is_non_credential(token: str) -> bool:
    return bool(_NON_CREDENTIAL_WORD.fullmatch(token.strip(_PUNCTUATION).lower()))


def _is_in_lexicon(token: str) -> bool:
    """Whether all parts of `token` are trusted words, which is also true for a token without letters or digits."""
    word = token.strip(_PUNCTUATION).lower().replace("’", "'")
    return all(part in _load_trusted_words() for part in re.findall(r"[\w']+", word))


@cache
def _load_trusted_words() -> frozenset[str]:
    return frozenset(WORD_LANGUAGE.lexicon.filter("trusted")["word"])
