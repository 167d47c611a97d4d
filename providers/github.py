"""GitHub's API: searches public issues, and fetches issues, pull requests and READMEs.

Requests never include a token.
"""

from __future__ import annotations

import math
import re
import time

from . import _kit as kit
from ._kit import Json, Page, Post, Query, Request, Response, Result, Steps

_REPOSITORY_PATH = (
    r"(?a)^/([\w-]+/(?!\.\.?(?:/|$))[\w.-]+?)(?:\.git)?(?:/(issues|pull)/(\d{1,10}))?/?$"
)
_RESERVED_PATHS = (
    "about|account|advisories|apps|codespaces|collections|customer-stories|enterprise|enterprises"
    "|events|features|login|marketplace|notifications|orgs|readme|resources|security|settings"
    "|site|solutions|sponsors|stars|topics|trending|users"
)
# Hides a thread's middle.
_COLLAPSED_COMMENTS = r"(?m)^\W{0,8}\d{1,6} (?:hidden|remaining) items?\b"
# Matches code, in which HTML comments are visible, or an HTML comment, which GitHub hides.
_CODE_OR_COMMENT = (
    r"(?ms)^ {0,3}(?P<fence>`{3,}|~{3,}).*?(?:^ {0,3}(?P=fence)|(?P<unclosed>\Z))"
    r"|^(?:> ?)+(?P<quoted_fence>`{3,}|~{3,}).*?(?:(?P=quoted_fence)|\n(?!>)|\Z)"
    r"|^(?:> ?)*(?: {4}| {0,3}\t)[^\n]*"  # indented code
    r"|`[^`\n]+`|\\<"
    r"|^ {0,3}(?P<block_comment><!--.*?(?:-->|\Z))"
    r"|(?P<inline_comment><!--(?:(?!\n\n|<!--).)*?-->)"
)
_HEADERS = {"Accept": "application/vnd.github+json"}
_PER_PAGE = 100
_MAX_COMMENT_PAGES = 3  # each page uses one of the 60 requests per hour
_DEFAULT_RETRY_AFTER = 60
_SITE_SCOPE = r"(?a)github\.com/([\w-]+)(/[\w.-]+)?(?:/.*)?"


class GitHubProvider(kit.Provider):
    base_url = "https://api.github.com"
    takes_key = False
    keyless = ("search", "fetch")
    topics = ("code",)
    filters = ("code", "maxAgeDays")
    sample = "https://github.com/octocat/Hello-World"
    conditions = "10 searches per minute; 60 other requests per hour"
    weight = 0.8  # the top result is often a bot's log that contains every keyword
    gap = 0.2  # response headers enforce each rate limit, so a search never delays a fetch

    def searches(self, query: Query) -> bool:
        return kit.may_return(query, "github.com") and bool(kit.error_words(query.text))

    def search(self, query: Query) -> Steps[list[Result]]:
        def search_issues(keywords: str) -> Steps[list[Result]]:
            params = {"q": " ".join([keywords, *_build_qualifiers(query)]), "per_page": query.count}
            response = yield Request(f"{self.base}/search/issues", params, _HEADERS)
            self.pause = _get_reset_delay(response)
            if response.status != 200:
                raise _classify_error(response, self.pause)
            return [_parse_result(issue) for issue in kit.rows(kit.check(response), "items")]

        return kit.all_then_fewer(self, query, kit.error_words(query.text), search_issues)

    def reads(self, url: str) -> bool:
        parsed_url = kit.parse_url(url)
        return (
            parsed_url.host in ("github.com", "www.github.com")
            and bool(re.match(_REPOSITORY_PATH, parsed_url.path))
            and not re.match(f"(?i)/(?:{_RESERVED_PATHS})/", parsed_url.path)
        )

    def misses(self, url: str, markdown: str) -> str:
        _, item_type, _ = _parse_item_url(url)
        if item_type and (
            kit.count_posts(markdown) < 2 or re.search(_COLLAPSED_COMMENTS, markdown)
        ):
            return "comments may be missing, since GitHub loads them with a script"
        return ""

    def fetch(self, url: str) -> Steps[Page]:
        repository, item_type, number = _parse_item_url(url)
        api_url = f"{self.base}/repos/{repository}"
        if not item_type:
            return _parse_readme(
                repository, kit.check((yield from self._get_resource(f"{api_url}/readme")))
            )
        response = yield from self._get_resource(
            f"{api_url}/{'pulls' if item_type == 'pull' else item_type}/{number}"
        )
        issue = kit.check(response)
        if not kit.text(issue, "title") or kit.number(issue.get("comments")) is None:
            raise kit.Unreadable("the response has no `title` or no `comments`")
        comment_count = kit.whole(issue, "comments")
        comments = yield from self._fetch_comments(
            f"{api_url}/issues/{number}/comments", comment_count
        )
        state = "merged" if issue.get("merged") else kit.text(issue, "state")
        return kit.thread(
            kit.text(issue, "title"),
            f"State: {state}" if state else "",
            [_parse_post(row) for row in (issue, *comments)],
            _describe_omissions(issue, len(comments)),
        )

    def _fetch_comments(self, url: str, comment_count: int) -> Steps[list[Json]]:
        comments: list[Json] = []
        for page in range(min(math.ceil(comment_count / _PER_PAGE), _MAX_COMMENT_PAGES)):
            if self.pause:
                break
            response = yield from self._get_resource(f"{url}?per_page={_PER_PAGE}&page={page + 1}")
            comments += kit.rows({"comments": response.json()}, "comments")
        return comments

    def _get_resource(self, url: str) -> Steps[Response]:
        response = yield Request(url, headers=_HEADERS)
        location = response.headers.get("location", "")
        if response.status == 301 and location.startswith(f"{self.base}/"):  # renamed repository
            response = yield Request(location, headers=_HEADERS)
        self.pause = _get_reset_delay(response)
        if response.status == 404:
            reason = "the repository may be private, so no other remote reader was queried"
            raise kit.failure(response, kit.PageFinal, reason)
        if response.status in (301, 410, 451):
            raise kit.failure(
                response, kit.PageFailed, "the resource is not available through the API"
            )
        if response.status != 200:
            raise _classify_error(response, self.pause)
        return response


def _build_qualifiers(query: Query) -> list[str]:
    """Return the search qualifiers. A `site` of github.com/OWNER[/REPO] narrows the scope."""
    scopes = [
        re.fullmatch(_SITE_SCOPE, site) for site in query.sites if site.startswith("github.com")
    ]
    scope_qualifiers = [
        f"repo:{scope[1]}{scope[2]}" if scope[2] else f"user:{scope[1]}"
        for scope in scopes
        if scope and all(scopes)
    ]
    date_qualifiers = (
        [f"created:>={kit.days_ago(query.max_age_days)}"] if query.max_age_days else []
    )
    return ["is:issue", *scope_qualifiers, *date_qualifiers]


def _parse_result(issue: Json) -> Result:
    state, reason = kit.text(issue, "state"), kit.text(issue, "state_reason").replace("_", " ")
    votes = kit.whole(issue, "reactions.+1")
    return Result(
        title=kit.text(issue, "title"),
        url=kit.text(issue, "html_url"),
        text=_extract_body(issue),
        published=kit.iso_date(kit.text(issue, "created_at")),
        facts=kit.facts_line(
            kit.counted(votes, "vote") if votes else "",
            f"closed as {reason}" if state == "closed" and reason else state,
            kit.counted(kit.whole(issue, "comments"), "comment"),
        ),
    )


def _parse_item_url(url: str) -> tuple[str, str, str]:
    """Return the repository, "issues" or "pull", and the number. A README has only the first."""
    repository, item_type, number = re.findall(_REPOSITORY_PATH, kit.parse_url(url).path)[0]
    return repository, item_type, number


def _get_reset_delay(response: Response) -> float:
    """Return the seconds until the rate limit resets, or 0 if requests remain."""
    if response.headers.get("x-ratelimit-remaining") != "0":
        return 0
    remaining = (kit.number(response.headers.get("x-ratelimit-reset")) or 0) - time.time()
    # The local clock may be wrong.
    return min(remaining, 3600) if remaining > 0 else _DEFAULT_RETRY_AFTER


def _classify_error(response: Response, retry_after: float) -> kit.Failure:
    if response.status == 429 or (
        response.status == 403 and (retry_after or "retry-after" in response.headers)
    ):
        return kit.failure(response, kit.RateLimited, wait=retry_after or _DEFAULT_RETRY_AFTER)
    return kit.failure(response, kit.Blocked if response.status in (401, 403) else None)


def _parse_readme(repository: str, file: Json) -> Page:
    import base64

    if file.get("encoding") != "base64":
        raise kit.PageFailed("the response has no base64 README content")
    body = base64.b64decode(kit.text(file, "content"))
    response = Response(200, {"content-type": "text/markdown"}, body, kit.text(file, "html_url"))
    return kit.read_page(response)._replace(title=repository, lacks="only the README was read")


def _describe_omissions(issue: Json, fetched_count: int) -> str:
    comment_count = kit.whole(issue, "comments")
    omissions = (
        [f"the first {fetched_count} of its {comment_count} comments were read"]
        if fetched_count < comment_count
        else []
    )
    if "/pull/" in kit.text(issue, "html_url"):
        omissions.append("reviews, review comments and the diff were not read")
    return "; ".join(omissions)


def _parse_post(row: Json) -> Post:
    return Post(
        author=kit.text(row, "user.login"),
        date=kit.iso_date(kit.text(row, "created_at")),
        markdown=_extract_body(row),
        votes=kit.whole(row, "reactions.+1"),
        anchor=kit.parse_url(kit.text(row, "html_url")).fragment,
    )


def _extract_body(row: Json) -> str:
    markdown = kit.text(row, "body").replace("\r\n", "\n")
    return re.sub(_CODE_OR_COMMENT, _render_match, markdown).strip("\n")


def _render_match(match: re.Match[str]) -> str:
    """Remove an HTML comment, close an unclosed fence, and leave other code unchanged."""
    if match["block_comment"] or match["inline_comment"]:
        return ""
    # An unclosed fence would extend over the following posts.
    is_unclosed = match["unclosed"] is not None
    return f"{match[0]}\n{match['fence']}" if is_unclosed else match[0]
