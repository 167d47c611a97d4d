"""Questions on Stack Overflow and its sister sites, through the Stack Exchange API."""

from __future__ import annotations

import re
import time

from . import _kit as kit
from ._kit import Json, Page, Post, Query, Request, Response, Result, Steps

_SITE_HOST = (
    r"(?:[a-z]+\.){0,2}(?:(?:stackoverflow|serverfault|superuser|askubuntu|stackapps)\.com"
    r"|mathoverflow\.net)|(?:[a-z0-9]+\.){1,2}stackexchange\.com"
)
_POST_PATH = r"/(questions|q|a)/([0-9]{1,12})(?:/.*)?"
_SORT_BY_VOTES = {"sort": "votes", "order": "desc", "pagesize": 100}
_MAIN_SITE = "stackoverflow.com"
_LOCALIZED_LANGUAGES = ("es", "ja", "pt", "ru")  # each has a separate Stack Overflow site


class StackExchangeProvider(kit.Provider):
    base_url = "https://api.stackexchange.com"
    takes_key = False
    keyless = ("search", "fetch")
    topics = ("code",)
    filters = ("code", "maxAgeDays")
    sample = "https://stackoverflow.com/questions/4"
    # The operations share 300 requests per day: a search makes up to two, and a fetch up to three.
    daily_allowance = {"search": 75, "fetch": 50}
    allowance = 31 * sum(daily_allowance.values())  # a daily cap requires a monthly cap
    gap = 0.1

    def searches(self, query: Query) -> bool:
        is_supported = not query.lang or query.language in ("en", *_LOCALIZED_LANGUAGES)
        return (
            is_supported
            and kit.may_return(query, _select_site(query))
            and bool(_extract_keywords(query))
        )

    def search(self, query: Query) -> Steps[list[Result]]:
        site = _select_site(query)
        params: Json = {"sort": "relevance", "order": "desc", "pagesize": query.count}
        if query.max_age_days:
            params["fromdate"] = max(0, int(time.time()) - query.max_age_days * 86400)
        if query.language == _get_site_language(site):
            self.applied.add("lang")
        if len(_get_requested_sites(query)) > 1:
            self.notes.append(f"searches one site at a time, so only {site} was searched")

        def search_questions(keywords: str) -> Steps[list[Result]]:
            items = yield from self._request_items(
                site, "search/advanced", {"q": keywords, **params}
            )
            return [_parse_result(question) for question in items]

        return kit.all_then_fewer(self, query, _extract_keywords(query), search_questions)

    def reads(self, url: str) -> bool:
        parsed_url = kit.parse_url(url)
        return bool(
            re.fullmatch(_SITE_HOST, parsed_url.host) and re.fullmatch(_POST_PATH, parsed_url.path)
        )

    def misses(self, url: str, markdown: str) -> str:
        return "answers may be missing" if kit.count_posts(markdown) < 2 else ""

    def fetch(self, url: str) -> Steps[Page]:
        parsed_url = kit.parse_url(url)
        site = parsed_url.host.removeprefix("www.")
        post_type, post_id = re.findall(_POST_PATH, parsed_url.path)[0]
        linked_answers = []
        if post_type == "a":
            linked_answers = [(yield from self._request_post(site, f"answers/{post_id}"))]
            post_id = kit.whole(linked_answers[0], "question_id")
        question = yield from self._request_post(site, f"questions/{post_id}")
        answers: list[Json] = []
        if question.get("answer_count") != 0:
            answers = yield from self._request_items(
                site, f"questions/{post_id}/answers", _SORT_BY_VOTES
            )
        answers_by_id = {
            kit.whole(answer, "answer_id"): answer for answer in (*answers, *linked_answers)
        }
        return _build_page(question, list(answers_by_id.values()), f"https://{site}/")

    def _request_post(self, site: str, path: str) -> Steps[Json]:
        items = yield from self._request_items(site, path, {})
        if not items:
            raise kit.PageFailed("the API has no such post; it may have been deleted")
        return items[0]

    def _request_items(self, site: str, path: str, extra_params: Json) -> Steps[list[Json]]:
        params = {"site": site, "filter": "withbody", **extra_params}
        response = yield Request(f"{self.base}/2.3/{path}", params)
        # `backoff` applies to the API method just called, and no method is called twice after it.
        self.pause = max(self.pause, kit.whole(response.json(), "backoff"))
        return kit.rows(_check_response(response), "items")


def _get_requested_sites(query: Query) -> list[str]:
    return [host for host in query.hosts if re.fullmatch(_SITE_HOST, host)]


def _select_site(query: Query) -> str:
    """Return the one site to search: the first in the site filter, else the one for `lang`."""
    requested_sites = _get_requested_sites(query)
    if requested_sites and _MAIN_SITE not in requested_sites:
        return requested_sites[0]
    # Ignore the query's script: an English error message often comes with a question in another
    # language.
    is_localized = query.lang and query.language in _LOCALIZED_LANGUAGES
    return f"{query.language}.{_MAIN_SITE}" if is_localized else _MAIN_SITE


def _get_site_language(site: str) -> str:
    label = site.partition(".")[0]
    return label if label in _LOCALIZED_LANGUAGES else "en"


def _extract_keywords(query: Query) -> list[str]:
    """Return the keywords. A non-English query to an English site needs two or more ASCII ones."""
    if query.language == "en" or _get_site_language(_select_site(query)) != "en":
        return kit.error_words(query.text)
    ascii_keywords = kit.error_words(re.sub(r"[^\0-\x7f]+", " ", query.text))
    return ascii_keywords if len(ascii_keywords) > 1 else []


def _parse_result(question: Json) -> Result:
    answer_count = kit.whole(question, "answer_count")
    state = kit.counted(answer_count, "answer") if answer_count else "unanswered"
    if question.get("accepted_answer_id"):
        state += ", accepted"
    author = kit.plain(kit.text(question, "owner.display_name"))
    return Result(
        title=kit.plain(kit.text(question, "title")),
        url=kit.text(question, "link"),
        text=kit.untagged(kit.text(question, "body")),
        published=_get_creation_date(question),
        facts=kit.facts_line(
            f"score {kit.whole(question, 'score')}",
            state,
            "closed" if question.get("closed_date") else "",
            f"asked by {author}" if author else "",
        ),
    )


def _check_response(response: Response) -> Json:
    data = response.json()
    if kit.text(data, "error_name") == "throttle_violation":
        retry_match = re.search(r"(\d{1,7}) seconds", kit.text(data, "error_message"))
        if retry_match:
            raise kit.failure(
                response, kit.Quota, "the API's allowance is exhausted", int(retry_match[1])
            )
        raise kit.failure(response, kit.RateLimited)
    return kit.check(response, {403: kit.Blocked})


def _build_page(question: Json, answers: list[Json], base_url: str) -> Page:
    omission = "comments on the posts were not read"
    if (total := kit.whole(question, "answer_count")) > len(answers):
        omission = f"{len(answers)} of its {total} answers were read, and none of the comments"
    # The posts' licence requires a link to the source.
    attribution = kit.facts_line(kit.text(question, "link"), kit.text(question, "content_license"))
    posts = [_parse_post(row, base_url) for row in (question, *answers)]
    title = kit.plain(kit.text(question, "title"))
    return kit.thread(title, attribution, posts, omission)


def _parse_post(row: Json, base_url: str) -> Post:
    if "body" not in row:
        raise kit.Unreadable("a post has no `body`")
    return Post(
        author=kit.plain(kit.text(row, "owner.display_name")),
        date=_get_creation_date(row),
        markdown=kit.markdown_of(kit.text(row, "body"), base_url),
        votes=kit.whole(row, "score"),
        remark="accepted" if row.get("is_accepted") else "",
        anchor=str(row.get("answer_id", "")),
    )


def _get_creation_date(row: Json) -> str:
    return kit.unix_date(kit.whole(row, "creation_date"))
