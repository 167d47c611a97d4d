"""Detect the parts of a URL that may be secrets.

A string counts as random if encoding it as words and numbers takes more bits than encoding it as
uniformly random characters of its alphabet.
"""

from __future__ import annotations

import math
import re
from itertools import pairwise
from urllib.parse import unquote

_SECRET_SUBSTRING = (  # anywhere in a parameter's name
    r"token|secret|signature|passw|passcode|passphrase|credential|sess(?:ion)?_?id|jwt|hmac|bearer|saml"
    r"|auth(?!or(?:s|ity|ed)?(?![a-z])|or(?:id|name))"
    r"|(?:api|app|access|private|share|resource|sign|sess|session|user|client|license|pass|rl|ak|wx)_?key"
    r"|(?:access|invite|share|reset|login|verify|verification|confirm|activation|oob|extract)_?code"
)
_SECRET_WORD = (
    r"(?<![a-z])(?:key|sig|sign|pass|p(?:wd?|swd?|sk|in)|[th]?otp|sid|session|ticket|nonce|hash"
    r"|creds?|invite|invitation|access|unlock)(?![a-z])"
    r"|^(?:code|reset|verify|verification|confirm|confirmation|activate|activation|magic)$"
)
_NON_SECRET_NAME = r"(?:sort|order|search|query|cache|group|hot|category|lang)_?key|open_?access"
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_MIN_TOKEN_LENGTH = 15
_MAX_ID_DIGITS = 23  # post and product IDs have up to about 20 digits
# News sites name an article by a hexadecimal ID, in a dated directory. Group 1 is the directory.
_DATED_ARTICLE = (
    r"^([^?]*/20\d\d[-/]?[01]\d(?:[-/]?[0-3]\d)?/(?:[^?]*/)?)"
    r"[A-Za-z]{0,8}[-_]?[0-9a-f]{1,32}(?:_\d{1,3})?\.s?html?(?=\?|$)"
)

# Row a, column b: the cost in bits of letter b after letter a, rounded and capped at 9. It is
# -log2(0.85 P(b | a) + 0.15 P(b)), counted over the distinct lower-cased words of 3 to 14 letters
# in the top-level modules of Python 3.10's standard library. The P(b) term allows for compounds.
_BIGRAM_TABLE = """
    65446758596343659343667769 36563777358366469445489858 38563774494466269453589969
    46652678288565469445578879 47435568698453657334766579 48664468299476369455488969
    48672654499464569445478977 28662787398566378454588968 55454558698452459544859795
    39762687496786359646299969 48552667398465567535585979 37652778397476369654579949
    35662788397656339655599969 47443537496675469643668979 66445667596442549344465789
    37663676497476349354587959 66665887689675687566197699 37552668397655369444677969
    58463775396566548642477969 37562684398566469445587858 44564669598443649343799899
    27771767399766469666798978 37553684398574468445787699 45453576398566539552777568
    56554567499454528433766966 47571877399766469556799978
"""
_BIGRAM_BITS = _BIGRAM_TABLE.split()
_WORD_PATTERN = r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_WORD_BITS = 3.0  # the cost of each word's type and length
_JUNCTION_BITS = 4.0  # the cost of two words or numbers with no separator between them
_ALPHABET_SIZES = {"[a-z]": 26, "[A-Z]": 26, "[0-9]": 10}
_BASE64_CHARACTER_BITS = 6
_MAX_SPAN_LENGTH = 48  # a longer token is detected by a substring; this keeps the scan linear


def find_secrets(url: str) -> list[str]:
    """Return the values of parameters with secret-like names, and the random tokens in `url`."""
    decoded_url = unquote(unquote(url))  # a URL inside a parameter is encoded twice
    parameters = re.findall(r"(?<=[?&;#])([^=&;?#/]{1,80})=(?=([^&;#]{1,4096}))", decoded_url)
    secret_values = [value for name, value in parameters if _is_secret_name(name)]
    scanned_url = re.sub(_DATED_ARTICLE, r"\1", decoded_url)
    candidates = re.findall(rf"(?a)[\w+-]{{{_MIN_TOKEN_LENGTH},}}", scanned_url)
    return [*secret_values, *re.findall(_UUID, scanned_url), *filter(_contains_token, candidates)]


def _is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).lower()
    return bool(
        re.search(f"{_SECRET_SUBSTRING}|{_SECRET_WORD}", re.sub(_NON_SECRET_NAME, "", words))
    )


def _contains_token(candidate: str) -> bool:
    """Return True if one part of `candidate` is random, or adjacent parts form a base64 token."""
    parts = re.split("[-_+]", candidate)
    if len(parts) >= 3 and len(parts[0]) >= 4 and len(set(map(len, parts))) == 1:
        parts = ["".join(parts)]  # license keys and app passwords are written in equal groups
    return any(map(_is_random, parts)) or _has_base64_span(parts)


def _is_random(part: str) -> bool:
    if part.isdigit():
        return len(part) > _MAX_ID_DIGITS
    if len(part) < _MIN_TOKEN_LENGTH:
        return False
    if re.fullmatch(r"[0-9a-f]+|[0-9A-F]+", part):
        return True
    alphabet_size = sum(size for chars, size in _ALPHABET_SIZES.items() if re.search(chars, part))
    return _compute_text_bits(part) > len(part) * math.log2(alphabet_size)


def _has_base64_span(parts: list[str]) -> bool:
    """Return True if consecutive `parts`, with their separators, are random and of mixed case."""
    part_bits = list(map(_compute_text_bits, parts))
    for start, span in enumerate(parts):
        text_bits = part_bits[start]
        for index in range(start + 1, len(parts)):
            if len(span) > _MAX_SPAN_LENGTH:
                break
            span += "-" + parts[index]
            text_bits += part_bits[index]
            is_candidate = len(span) >= _MIN_TOKEN_LENGTH and span not in (
                span.lower(),
                span.upper(),
            )
            if is_candidate and text_bits > len(span) * _BASE64_CHARACTER_BITS:
                return True
    return False


def _compute_text_bits(part: str) -> float:
    """Return the cost in bits of encoding the alphanumeric `part` as words and numbers."""
    words = re.findall(_WORD_PATTERN, part)
    if not words:
        return _JUNCTION_BITS  # a doubled separator
    return sum(map(_compute_word_bits, words)) + (len(words) - 1) * _JUNCTION_BITS


def _compute_word_bits(word: str) -> float:
    if word.isdigit():
        return _WORD_BITS + len(word) * math.log2(10)
    indexes = [ord(letter) - ord("a") for letter in word.lower()]
    bigram_bits = sum(int(_BIGRAM_BITS[row][column]) for row, column in pairwise(indexes))
    return _WORD_BITS + math.log2(26) + bigram_bits
