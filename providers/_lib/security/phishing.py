"""Detect URLs that hide or spoof their destination."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import pairwise
from urllib.parse import unquote

from ..http_client import ssrf
from ..urls.parser import parse_http_url, parse_url
from .confusables import fold_confusables


def _make_word_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


_SHORTENERS = _make_word_set(
    """bit.ly bitly.com j.mp tinyurl.com t.co goo.gl ow.ly is.gd v.gd buff.ly rebrand.ly cutt.ly
    t.ly rb.gy shorturl.at tiny.cc s.id lnkd.in adf.ly shorte.st ouo.io clck.ru bit.do bl.ink soo.gd
    u.to x.co qr.ae short.gy tiny.one t.cn url.cn dwz.cn suo.im mrw.so dwz.date"""
)
_CHEAP_TLDS = _make_word_set(
    """tk ml ga cf gq xyz top icu buzz click link work rest cyou sbs cfd zip mov loan win bid club
    online site live monster quest cam vip pw support shop"""
)
_BRANDS = _make_word_set(
    """paypal google gmail youtube microsoft outlook office365 onedrive apple appleid icloud amazon
    facebook instagram whatsapp twitter linkedin netflix github gitlab dropbox docusign adobe yahoo
    ebay chase wellsfargo bankofamerica citibank hsbc barclays coinbase binance metamask
    steamcommunity discord telegram openai chatgpt anthropic wikipedia stackoverflow usps fedex dhl
    alipay taobao baidu tencent wechat weixin qq icbc"""
)
# These are also dictionary words, so a near miss is more likely another word than a typosquat.
_DICTIONARY_WORD_BRANDS = _make_word_set("apple chase outlook discord telegram adobe amazon")
# Domains whose subdomains legitimately contain a brand name: the brand's own, and its vendors'.
_TRUSTED_DOMAINS = _make_word_set(
    """microsoftonline.com microsoftonline.cn live.com office.com windows.net azure.com
    sharepoint.com googleusercontent.com googleapis.com withgoogle.com githubusercontent.com
    amazoncognito.com paypalobjects.com cdn-apple.com translate.goog ampproject.org edgekey.net
    edgesuite.net akadns.net akamaized.net cloudflare.net fastly.net oclc.org okta.com auth0.com
    zendesk.com stackexchange.com"""
)
_SHARED_HOSTING_DOMAINS = _make_word_set(
    "github.io gitlab.io"
)  # named after a brand, but open to any user
_SECOND_LEVEL_SUFFIXES = _make_word_set("co com org net gov edu ac ne or go gob")
_INSTITUTION_SUFFIXES = _make_word_set("gov edu mil ac")
_LOGIN_KEYWORDS = _make_word_set(
    """login logon signin verify verification verified secure account accounts password auth
    authenticate confirm unlock recovery recover billing wallet suspended validate"""
)
# Words that suggest impersonation when they accompany a brand.
_IMPERSONATION_KEYWORDS = _make_word_set(
    "security support update alert id help service reset refund official"
)
_WEAK_KEYWORDS = _IMPERSONATION_KEYWORDS | _make_word_set(
    "bank banking free gift prize claim bonus"
)
# Reverse order makes the pattern try "accounts" before "account".
_ALL_KEYWORDS = tuple(sorted(_BRANDS | _LOGIN_KEYWORDS | _WEAK_KEYWORDS, reverse=True))
_EMBEDDED_TLDS = _make_word_set("com co org net")
_SKELETON_TABLE = str.maketrans("01i345", "olleas")
_MIN_TYPO_BRAND_LENGTH = 6  # misspellings of shorter brands collide with other words
_MIN_DELETION_BRAND_LENGTH = 8
_MAX_HOST_LENGTH = 253

_PATH_WORD_SEPARATOR = re.compile("[/.?#_-]")
_NUMERIC_HOST = re.compile(r"(?:(?:0x[0-9a-f]+|[0-9]+)\.){0,3}(?:0x[0-9a-f]+|[0-9]+)")


def _compute_skeleton(word: str) -> str:
    """Return a form of `word` that is equal for visually confusable words."""
    return word.translate(_SKELETON_TABLE).replace("rn", "m").replace("vv", "w")


@cache
def _build_brand_skeletons() -> frozenset[str]:
    """Return the skeletons of the brands and of their likely typos."""
    forms = set(_BRANDS)
    for brand in _BRANDS - _DICTIONARY_WORD_BRANDS:
        if len(brand) < _MIN_TYPO_BRAND_LENGTH:
            continue
        for index in range(1, len(brand)):
            prefix, letter, suffix = brand[:index], brand[index], brand[index + 1 :]
            forms |= {prefix + letter * 2 + suffix, prefix + suffix[:1] + letter + suffix[1:]}
            if len(brand) >= _MIN_DELETION_BRAND_LENGTH:
                forms.add(prefix + suffix)
    return frozenset(map(_compute_skeleton, forms))


def _decode_punycode(label: str) -> str:
    try:
        return label[4:].encode("ascii").decode("punycode") if label.startswith("xn--") else label
    except UnicodeError:
        return label


def _is_brand_lookalike(label: str) -> bool:
    folded = fold_confusables(label)
    if not label.isascii() and folded.isascii() and _has_mixed_scripts(label):
        return True
    words = zip(label.split("-"), folded.split("-"), strict=False)
    return any(
        word not in _BRANDS and _compute_skeleton(folded_word) in _build_brand_skeletons()
        for word, folded_word in words
    )


def _has_mixed_scripts(label: str) -> bool:
    has_latin = any("a" <= char <= "z" for char in label)
    return has_latin and any("\u0370" <= char <= "\u052f" for char in label)


def _split_host_words(labels: list[str]) -> list[str]:
    """Return the words in `labels`, splitting compounds such as "paypallogin"."""
    text = "-".join(labels).replace("sign-in", "signin").replace("log-in", "login")
    return [part for word in text.replace("_", "-").split("-") for part in _split_compound(word)]


def _split_compound(word: str) -> list[str]:
    if word in _ALL_KEYWORDS:
        return [word]
    match = _compile_compound_pattern().fullmatch(word) if word.startswith(_ALL_KEYWORDS) else None
    return [part for part in match.groups() if part] if match else [word]


@cache
def _compile_compound_pattern() -> re.Pattern[str]:
    keywords = "|".join(_ALL_KEYWORDS)
    return re.compile(f"({keywords})({keywords})?({keywords})?[0-9]*")


def _count_domain_labels(labels: list[str]) -> int:
    """Return the number of trailing labels that form the registrable domain."""
    has_suffix = len(labels[-1]) == 2 and labels[-2] in _SECOND_LEVEL_SUFFIXES
    return (
        3
        if len(labels) > 2 and (has_suffix or ".".join(labels[-2:]) in _SHARED_HOSTING_DOMAINS)
        else 2
    )


def _is_trusted_domain(domain: list[str]) -> bool:
    """Return True if `domain` belongs to a brand, a brand's vendor or an institution."""
    if domain[0] in _BRANDS or domain[-1] in _BRANDS:
        return domain[-1] not in _CHEAP_TLDS
    return ".".join(domain) in _TRUSTED_DOMAINS or domain[1] in _INSTITUTION_SUFFIXES


def _is_brand_impersonation(words: list[str], domain_words: set[str]) -> bool:
    """Return True for hosts such as paypal.com.example.net or apple-support.example."""
    embeds_domain = any(
        word in _BRANDS and next_word in _EMBEDDED_TLDS for word, next_word in pairwise(words)
    )
    return embeds_domain or bool(domain_words & _BRANDS and domain_words & _IMPERSONATION_KEYWORDS)


def _scan_domain_name(labels: list[str], has_login_path: bool) -> list[str]:
    domain = labels[-_count_domain_labels(labels) :]
    if _is_trusted_domain(domain):
        return []
    owner_labels = labels[: len(labels) - len(domain) + 1]
    words = _split_host_words(owner_labels)
    domain_words = set(_split_host_words(domain[:1]))
    brands = _BRANDS.intersection(words)
    login_words = _LOGIN_KEYWORDS.intersection(words)
    if (brands and login_words) or (
        login_words & domain_words and len(domain_words & (_LOGIN_KEYWORDS | _WEAK_KEYWORDS)) > 1
    ):
        return ["fake login host"]
    if any(map(_is_brand_lookalike, owner_labels)) or _is_brand_impersonation(words, domain_words):
        return ["look-alike of a known site"]
    has_phishing_keyword = (
        brands or login_words or has_login_path or len(_WEAK_KEYWORDS.intersection(words)) > 1
    )
    if domain[-1] in _CHEAP_TLDS and has_phishing_keyword:
        return ["cheap domain with bait in its address"]
    return []


def _is_allowed_host(url: str, allowed_hosts: bool | Sequence[str]) -> bool:
    with suppress(ValueError):
        return ssrf.is_allowed_private_host(parse_http_url(url), allowed_hosts)
    return False


def scan_url(url: str, allowed_hosts: bool | Sequence[str] = False) -> list[str]:
    """Return the reasons why `url` looks deceptive.

    A host in `allowed_hosts`, the allowPrivateNetwork setting, is trusted.
    """
    parsed = parse_url(url.strip())
    # A browser ends the host at a backslash, but other URL parsers continue to the @.
    hides_host = parsed.userinfo or re.match(r"\\[^/]*@", parsed.path)
    host = unquote(parsed.host).lower().replace("。", ".").rstrip(".")[-_MAX_HOST_LENGTH:]
    path_and_query = parsed.target + parsed.fragment
    first_path_word = _PATH_WORD_SEPARATOR.split(path_and_query[1:].lower(), 1)[0]
    reasons = _scan_host(host, bool(path_and_query.strip("/")), first_path_word in _LOGIN_KEYWORDS)
    if reasons and _is_allowed_host(url, allowed_hosts):
        reasons = []
    return ["hides its host behind a user name", *reasons] if hides_host else reasons


@lru_cache(maxsize=1024)  # the same hosts recur across searches
def _scan_host(host: str, has_path: bool, has_login_path: bool) -> list[str]:
    labels = [_decode_punycode(label) for label in host.split(".")]
    if ":" in host or _NUMERIC_HOST.fullmatch(fold_confusables(host)):
        return ["bare ip address"]
    if host.removeprefix("www.") in _SHORTENERS:
        return ["link shortener"] if has_path else []
    return _scan_domain_name(labels, has_login_path) if len(labels) > 1 else []
