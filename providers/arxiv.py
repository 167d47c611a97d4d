"""arXiv preprint search and paper fetching.

A fetch tries the paper's HTML, then its PDF, then its abstract from the API.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from . import _kit as kit
from ._kit import Json, Page, Query, Request, Result, Steps

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# Matches 1605.08386v2, or hep-th/9901001 before 2007. The number starts with the year and month.
_PAPER_PATH = (
    r"(?a)^/(?:abs|pdf|html)/((?:[a-z-]+(?:\.[A-Z]{2})?/)?(\d\d)(\d\d)(?:\.\d{4,5}|\d{3})(?:v\d+)?)"
    r"(?:\.pdf)?/?$"
)
_MAX_KEYWORDS = 6  # all must match, and `gap` leaves no time to retry with fewer


class ArxivProvider(kit.Provider):
    base_url = "https://arxiv.org"
    takes_key = False
    keyless = ("search", "fetch")
    topics = ("scholar",)
    filters = ("scholar", "maxAgeDays", "lang")
    sample = "https://arxiv.org/abs/1605.08386"
    conditions = "one request per 3 s"
    latency = 2.0
    gap = 3.0
    timeout = 20.0  # for up to three downloads

    def searches(self, query: Query) -> bool:
        doi = kit.doi_asked(query.text)
        is_non_arxiv_doi = doi and not kit.arxiv_number(doi)
        return (
            query.language == "en" and kit.may_return(query, "arxiv.org") and not is_non_arxiv_doi
        )

    def search(self, query: Query) -> Steps[list[Result]]:
        if query.language != "en":
            self.applied.discard("lang")
        if arxiv_id := kit.arxiv_number(kit.doi_asked(query.text)):
            params: Json = {"id_list": arxiv_id}
        elif expression := _build_search_expression(query):
            params = {"search_query": expression, "max_results": query.count, "sortBy": "relevance"}
            if len(kit.key_words(query.text)) > _MAX_KEYWORDS:
                self.notes.append(f"was sent only the first {_MAX_KEYWORDS} keywords of the query")
        else:
            return []
        return [
            _parse_result(entry)
            for entry in (yield from self._request_entries(params, kit.BadRequest))
        ]

    def reads(self, url: str) -> bool:
        is_arxiv_url = kit.arxiv_number(kit.doi_of(url))
        return bool(is_arxiv_url and re.match(_PAPER_PATH, kit.parse_url(url).path))

    def misses(self, url: str, markdown: str) -> str:
        return "the text is only the abstract" if _is_abstract(url) else ""

    def fetch(self, url: str) -> Steps[Page]:
        arxiv_id, year, month = re.findall(_PAPER_PATH, kit.parse_url(url).path)[0]
        # Use the date in the ID, because a file's date is that of its last conversion.
        published = f"{19 if year > '90' else 20}{year}-{month}"
        reason = "the URL redirects to the abstract"
        fragment = kit.parse_url(url).fragment  # always page=N, which requires the PDF
        for file_format in ("pdf", "html") if fragment else ("html", "pdf"):
            try:
                page = yield from kit.open_page(f"{self.base}/{file_format}/{arxiv_id}#{fragment}")
            except kit.PageFailed as failure:
                reason = str(failure)
                continue
            if not _is_abstract(page.url):
                return page._replace(published=published)
        entries = yield from self._request_entries({"id_list": arxiv_id}, kit.PageFailed)
        if not entries:
            raise kit.PageFailed(f"arXiv has no paper {arxiv_id}")
        omission = f"only the abstract was read, since the paper could not be read ({reason})"
        return _build_abstract_page(entries[0])._replace(lacks=omission)

    def _request_entries(
        self, params: Json, bad_request_error: type[kit.Failure]
    ) -> Steps[list[Element]]:
        api_url = f"{self.custom_url or 'https://export.arxiv.org'}/api/query"
        response = yield Request(api_url, params, {"Accept": "application/atom+xml"})
        # arXiv throttles with 429 or an empty 406, for long periods and often without Retry-After.
        if response.status in (406, 429):
            raise kit.failure(response, kit.RateLimited, wait=300)
        if response.status != 200:
            raise kit.failure(
                response, {400: bad_request_error, 403: kit.Blocked}.get(response.status)
            )
        return kit.parse_feed(response, "feed").findall("entry")


def _build_search_expression(query: Query) -> str:
    """Join the keywords with AND. The API defaults to OR and rejects stray punctuation."""
    words = (re.sub(r"\W+", " ", word).strip() for word in kit.key_words(query.text))
    terms = [f'all:"{word}"' if " " in word else f"all:{word}" for word in map(str.lower, words)]
    terms = terms[:_MAX_KEYWORDS]
    if terms and query.max_age_days:
        since, until = (kit.days_ago(days).replace("-", "") for days in (query.max_age_days, 0))
        terms.append(f"submittedDate:[{since}0000 TO {until}2359]")
    return " AND ".join(terms)


def _is_abstract(url: str) -> bool:
    return "/abs/" in kit.parse_url(url).path


def _get_field(entry: Element, name: str) -> str:
    return " ".join(entry.findtext(name, "").split())


def _get_authors(entry: Element) -> list[str]:
    return [name.text or "" for name in entry.iterfind("author/name")]


def _find_link(entry: Element, predicate: str) -> str:
    return next((link.get("href", "") for link in entry.iterfind(f"link[{predicate}]")), "")


def _parse_result(entry: Element) -> Result:
    published = kit.iso_date(_get_field(entry, "published"))
    return Result(
        title=_get_field(entry, "title"),
        url=kit.paper_url(kit.doi_of(_find_link(entry, "@rel='alternate'"))),
        text=_get_field(entry, "summary"),
        published=published,
        facts=kit.citation(
            _get_authors(entry), published, _get_field(entry, "journal_ref") or "arXiv"
        ),
        open_url=_find_link(entry, "@title='pdf'"),
        # Authors may list an erratum's DOI after the paper's.
        aliases=tuple(map(kit.paper_url, _get_field(entry, "doi").lower().split()[:1])),
    )


def _build_abstract_page(entry: Element) -> Page:
    title, summary = _get_field(entry, "title"), _get_field(entry, "summary")
    if not summary:
        raise kit.Unreadable("the entry has no `summary`")
    markdown = f"# {title}\n\n{', '.join(_get_authors(entry))}\n\n{summary}"
    return Page(title, markdown, published=kit.iso_date(_get_field(entry, "published")))
