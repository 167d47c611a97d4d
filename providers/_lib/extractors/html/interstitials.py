"""Detect interstitials: bot challenges, JavaScript-only pages, frames, previews and login forms.

Structural checks work in any language. Only the Markdown of a remote provider, which has no HTML
structure, is classified by its text alone.
"""

from __future__ import annotations

import re
from collections import Counter

from ...models.errors import PageFailed
from ...models.provider_types import Page
from ..links import resolve_url
from .parser import Document, Node

MAX_INTERSTITIAL_BYTES = 1_200  # of text; a longer page only discusses interstitials
MAX_PLACEHOLDER_BYTES = 200
_MAX_INTERSTITIAL_MARKDOWN_LENGTH = 20_000  # includes link and image URLs
_MAX_BARE_LINK_CHARS = 40
_MAX_TITLE_CHARS = 300
_MIN_POST_TITLE_BYTES = 30  # a shorter headline may be "Sign in", in any language
_MAX_PREVIEW_RATIO = 0.4  # of the length of the JSON-LD `articleBody`

CHALLENGE = "the site answered with a bot challenge or a block page"
JAVASCRIPT_REQUIRED = "the page needs JavaScript"
CONTENT_IN_FRAMES = "the page content is in frames"
PREVIEW_ONLY = "the page shows only a preview without JavaScript or a subscription"
LOGIN_REQUIRED = "the page requires a login"

_CHALLENGE_TITLE = re.compile(
    r"(?:just a moment|one moment,? please|attention required|access denied"
    r"|are you a (?:robot|human)|robot or human|human verification"
    r"|(?:robot|bot|security|browser) (?:check|checkpoint|verification)"
    r"|captcha(?: challenge)?$|client challenge|ddos-guard|pardon our interruption"
    r"|access to this page has been denied"
    r"|请稍候|\w{0,4}(?:安全|人机|访问)验证|验证码(?:拦截|中间页)?|环境异常)"
    r"[\s.…!?]*(?:[|–-] ?[\w.]+)?",
    re.IGNORECASE,
)
# A challenge uses imperatives, so these phrases match only at the start of a sentence.
_CHALLENGE_PROMPT = re.compile(
    r"(?:^|[.!?:] |[。！，])[#*>\[ -]{0,8}(?:please |sorry, |请)?(?:"
    r"(?:verify(?:ing)?|confirm|prove|making sure) (?:that )?you(?: are|['’]re) "
    r"(?:(?:a )?human|not a (?:ro)?bot)"
    r"|checking (?:your browser|if the site connection is secure)|performing security verification"
    r"|(?:complete|solve) the (?:following )?(?:security check|captcha|challenge) (?:below|to)"
    r"|enable (?:javascript and cookies to continue|js and disable any ad blocker)"
    r"|press (?:&|and) hold to confirm|(?:enter|type) the characters you see"
    r"|our systems have detected unusual traffic|you(?: have|['’]ve) been blocked"
    r"|request unsuccessful\. incapsula|this page maybe requiring captcha"
    r"|[您你]?当前(?:环境异常|请求存在异常)|完成验证后即可继续"
    r"|系统[监检]测到您的网络环境存在异常|此验证码用于确认"
    r"|完成(?:下方|以下|安全|人机)验证|[拖滑按]\w{1,3}滑块)",
    re.IGNORECASE | re.MULTILINE,
)
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)?")
_CHALLENGE_URL = re.compile(r"/(?:captcha|antispider)/")

# The reference that a block page shows for support: an incident ID or the client's IP address.
_INCIDENT_ID = re.compile(
    r"[:：#] ?\**`?(?:(?=[a-f.-]*\d)[0-9a-f][0-9a-f.-]{14,}|(?:\d{1,3}\.){3}\d{1,3})"
    r"(?![\w.-]*[g-z])"
    r"|\bID\b.{0,6}[:：#] ?\**`?\w*\d{5}",
    re.IGNORECASE,
)
_ERROR_STATUS = re.compile(
    r"\W*(?:(?:error|http|错误) ?)?(?:40[0-6]|429|50[0-4])(?:\s*$|\s*[^\w\s.]| [A-Z]| [^ -~])"
)
_CHALLENGE_MARKUP = re.compile(r"(?i)captcha|turnstile|challenge|[/_-]waf[/_.-]")
_COOKIE_ASSIGNMENT = re.compile(r"document\.cookie\s*=")
_SENTENCE_END = re.compile(r"\w[.!?](?:\s|$)|[。！？।؟]|[\u0e01-\u0e4e]{20}")
_LOADING_MESSAGE = re.compile(r"\W*\w[\w ,]{0,35}(?:\.\.\.|…)\W*")
# "JavaScript" is the same in every language. Before another English word, it is the page's topic.
_JAVASCRIPT_NOTICE = re.compile(
    r"(?i)javascript(?! (?:library|framework|engine|tool|package|runtime|code)"
    r"| (?!is|must|to|in|seems|enabled)[a-z]+[.]?$)"
)
_LOGIN_TERMS = r"(?i)\b(?:log|sign)(?:ged|ed)?[ -]?(?:in|on)\b|password|登[录錄入]"
_SKELETON = re.compile(r"""skeleton|shimmer|spinner|aria-busy=["']?true""")
_JSON_LD_ARTICLE_BODY = re.compile(r'"articleBody"\s*:\s*"([^"\\]*(?:\\.[^"\\]*){0,50000})')
_PAYWALL_FLAG = re.compile(r'"isAccessibleForFree"\s*:\s*"?[Ff]alse')


class InterstitialError(PageFailed):
    """The page is an interstitial that was served instead of the content."""


class BotChallengeError(InterstitialError):
    """The page is a bot challenge or a block page."""


class FramedContentError(InterstitialError):
    """The content is in frames. `detail` lists their URLs."""


def check_page(page: Page, document: Document, html: str, base_url: str) -> None:
    """Raise `InterstitialError` if `page`, extracted from `document`, is an interstitial."""
    if is_challenge(page.title, page.markdown):
        raise BotChallengeError(CHALLENGE)
    text = _strip_link_targets(page.markdown)
    is_short = len(text.encode(errors="replace")) <= MAX_INTERSTITIAL_BYTES
    if is_short and "```" not in text and "\n| " not in text:
        _InterstitialDetector(page.title, text, document, html).check_page(base_url)


class _InterstitialDetector:
    """Classifies a page that has little text."""

    def __init__(self, title: str, text: str, document: Document, html: str) -> None:
        self.title = title
        self.document = document
        self.html = html
        lines = (line for line in text.split("\n") if line.lstrip("# ") != title)
        self.text = "\n".join(
            line for line in lines if not _LOADING_MESSAGE.fullmatch(line)
        ).strip()
        self.text_bytes = len(self.text.encode(errors="replace"))
        self.tag_counts = Counter(
            {tag: len(nodes) for tag, nodes in document.elements_by_tag.items()}
        )

    def check_page(self, base_url: str) -> None:
        if self.tag_counts["frameset"]:
            raise self.build_frames_error(base_url)
        if self.is_block_page():
            raise BotChallengeError(CHALLENGE)
        if self.is_preview():
            raise InterstitialError(PREVIEW_ONLY)
        if self.text_bytes > MAX_PLACEHOLDER_BYTES:
            return
        if self.is_login():
            raise InterstitialError(LOGIN_REQUIRED)
        has_static_iframe = self.tag_counts["iframe"] and not self.tag_counts["script"]
        if has_static_iframe and not _SENTENCE_END.search(self.text):
            raise self.build_frames_error(base_url)
        if self.is_javascript_only():
            raise InterstitialError(JAVASCRIPT_REQUIRED)

    def build_frames_error(self, base_url: str) -> FramedContentError:
        frames = self.document.find_by_tags("frame", "iframe")
        urls = (resolve_url(base_url, frame.get("src")) for frame in frames)
        return FramedContentError(CONTENT_IN_FRAMES, detail=" ".join(urls))

    def is_block_page(self) -> bool:
        """Return True for a page with few links and a challenge, error status or incident ID."""
        if (
            self.text_bytes > MAX_INTERSTITIAL_BYTES // 2
            or self.tag_counts["a"] > 5
            or self.tag_counts["article"]
        ):
            return False
        if _ERROR_STATUS.match(self.title) or _INCIDENT_ID.search(self.text):
            return True
        elements = self.document.find_by_tags(
            "div", "form", "script", "iframe", "img", "input", "body"
        )
        has_challenge_markup = any(_CHALLENGE_MARKUP.search(node.raw_attrs) for node in elements)
        reloads_with_cookie = _COOKIE_ASSIGNMENT.search(self.html) and "location" in self.html
        is_form = self.tag_counts["input"] > 2 and self.text_bytes > MAX_PLACEHOLDER_BYTES
        is_input_page = self.tag_counts["textarea"] or is_form
        if has_challenge_markup and not is_input_page:
            return True
        return self.text_bytes <= MAX_PLACEHOLDER_BYTES and bool(reloads_with_cookie)

    def is_login(self) -> bool:
        """Return True for a login page, but not for a short post with a login form for replies."""
        if not any(node.get("type") == "password" for node in self.document.find_by_tags("input")):
            return False
        headline = self.document.find("h1")
        title = headline.text() if headline else ""
        has_post_title = len(title.encode(errors="replace")) >= _MIN_POST_TITLE_BYTES
        body_text = self.text.replace(title, "", 1)
        is_post = has_post_title and re.search(r"(?m)[.!?。！？]$", body_text)
        return not is_post or bool(re.search(_LOGIN_TERMS, self.text + title))

    def is_preview(self) -> bool:
        if body := _JSON_LD_ARTICLE_BODY.search(self.html):
            declared_length = len(re.sub(r"\\u....|<[^<>]*>", "x", body[1]))
            if self.text_bytes < declared_length * _MAX_PREVIEW_RATIO:
                return True
        is_loading = (
            self.text_bytes <= MAX_PLACEHOLDER_BYTES
            and self.tag_counts["script"]
            and any(_SKELETON.search(node.raw_attrs) for node in self.document.elements)
        )
        return bool(is_loading or _PAYWALL_FLAG.search(self.html))

    def is_javascript_only(self) -> bool:
        """Return True if the page has scripts and no text except a notice that it needs them."""
        if not self.tag_counts["script"]:
            return False
        if not self.text or _JAVASCRIPT_NOTICE.search(self.text):
            return True
        mount_points = (
            node for node in self.document.find_by_tags("div") if "id=" in node.raw_attrs
        )
        return not _SENTENCE_END.search(self.text) and any(map(_is_empty, mount_points))


def _is_empty(node: Node) -> bool:
    return all(isinstance(child, str) and child.isspace() for child in node.children)


def _strip_link_targets(markdown: str) -> str:
    """Remove the link URLs from `markdown`, unless it is too long to be an interstitial."""
    if len(markdown) > _MAX_INTERSTITIAL_MARKDOWN_LENGTH:
        return markdown
    return _LINK_TARGET.sub("]", markdown)


def is_challenge(title: str, markdown: str) -> bool:
    """Return True if `title` or `markdown` is that of an English or Chinese bot challenge."""
    text = _strip_link_targets(markdown)
    if len(text) > MAX_INTERSTITIAL_BYTES:
        return False
    if len(text) <= _MAX_BARE_LINK_CHARS and _CHALLENGE_URL.search(markdown):
        return True
    return bool(
        _CHALLENGE_TITLE.fullmatch(title.strip()[:_MAX_TITLE_CHARS])
        or _CHALLENGE_PROMPT.search(text)
    )


def reject_interstitial(page: Page) -> None:
    """Raise if `page` is a bot challenge, which a remote provider returns as if it were content."""
    if is_challenge(page.title, page.markdown):
        raise BotChallengeError(CHALLENGE, billed=True)
