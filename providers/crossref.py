"""Crossref search for papers with a DOI. It returns results for any query, so they are filtered."""

from __future__ import annotations

import re

from . import _kit as kit
from ._kit import Json, Query, Request, Result, Steps

_FIELDS = "DOI,title,subtitle,author,abstract,issued,container-title,relation"
# Without these filters, figures and peer reviews displace papers.
_TYPE_FILTERS = ("type:journal-article", "type:proceedings-article", "type:posted-content")
_SAME_WORK_RELATIONS = ("has-preprint", "is-preprint-of", "is-identical-to")
_ABSTRACT_HEADING = r"(?i)^(?:abstract|summary)\n"


class CrossrefProvider(kit.Provider):
    base_url = "https://api.crossref.org"
    takes_key = False
    keyless = ("search",)
    options = {"contact": ""}  # an email address raises the rate limit
    topics = ("scholar",)
    filters = ("scholar", "maxAgeDays")
    conditions = "one search per second, one at a time"
    weight = 0.8  # Crossref matches any of the query's terms
    latency = 2.0
    gap = 1.0
    max_concurrency = 1

    def searches(self, query: Query) -> bool:
        is_arxiv_doi = kit.arxiv_number(kit.doi_asked(query.text))  # not registered at Crossref
        return kit.may_return(query, "doi.org") and not is_arxiv_doi

    def search(self, query: Query) -> Steps[list[Result]]:
        doi = kit.doi_asked(query.text)
        filters = [f"doi:{doi}"] if doi else [*_TYPE_FILTERS]
        if since := kit.first_day(query):
            filters.append(f"from-pub-date:{since}")
        params = {
            "query": "" if doi else self.fit(query.text, 300),
            "filter": ",".join(filters),
            "rows": query.count,
            "select": _FIELDS,
            "mailto": self.settings["contact"],
        }
        response = yield Request(f"{self.base}/works", kit.present(params))
        works = kit.rows(kit.check(response, {403: kit.Blocked}), "message.items")
        if works and not any(kit.text(work, "DOI") for work in works):
            raise kit.Unreadable("no work has a `DOI`")
        return [_parse_result(work) for work in works if doi or _is_relevant(query, work)]


def _is_relevant(query: Query, work: Json) -> bool:
    result = _parse_result(work)
    # The query may name an author that `facts` omits.
    with_all_authors = result._replace(facts=" ".join([result.facts, *_get_authors(work)]))
    return kit.bears_on(query.text, with_all_authors)


def _parse_result(work: Json) -> Result:
    published = _parse_date(work)
    title = ": ".join(
        filter(None, (_get_first_text(work, "title"), _get_first_text(work, "subtitle")))
    )
    related = (
        relation
        for relation_type in _SAME_WORK_RELATIONS
        for relation in kit.listed(work, f"relation.{relation_type}")
    )
    dois = [
        kit.text(relation, "id") for relation in related if kit.text(relation, "id-type") == "doi"
    ]
    return Result(
        title=title,
        url=kit.paper_url(kit.text(work, "DOI").lower()),
        text=re.sub(_ABSTRACT_HEADING, "", kit.untagged(kit.text(work, "abstract"))),
        published=published,
        facts=kit.citation(_get_authors(work), published, _get_first_text(work, "container-title")),
        aliases=tuple(kit.paper_url(doi.lower()) for doi in dois),
    )


def _get_first_text(work: Json, name: str) -> str:
    return next(
        (kit.untagged(value) for value in kit.listed(work, name) if isinstance(value, str)), ""
    )


def _get_authors(work: Json) -> list[str]:
    """Return the authors' names. A person has `given` and `family`; an organisation has `name`."""
    return [
        f"{kit.text(author, 'given')} {kit.text(author, 'family', 'name')}"
        for author in kit.listed(work, "author")
    ]


def _parse_date(work: Json) -> str:
    """Return the issue date, which may have no day or month. An unknown date is [[null]]."""
    parts = next(iter(kit.listed(work, "issued.date-parts")), None)
    if not isinstance(parts, list) or not all(isinstance(part, int) for part in parts):
        return ""
    return "-".join(f"{part:02}" for part in parts[:3])
