"""Merge providers' results: filter, deduplicate by page, paper or image, and rank."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from ..models.provider_types import Query, Result
from ..models.search_results import ProviderResults, RankedResult
from ..security.provider_output import MAX_URL_CHARS
from ..urls.doi import doi_of
from ..urls.site_filters import NormalizedUrl, matches_any_site, mentions_any_site, normalize_url
from ..util.concurrency import compute_lock
from ..util.date_filters import DateRange
from ..util.dates import days_ago
from .scoring import split_sentences
from .tokenizer import is_unspaced, tokenize

MAX_CONFIDENCE = 3
# A shorter title may be generic, like "Getting started".
_MIN_SPECIFIC_TITLE_WORDS = 5
_MIN_SPECIFIC_TITLE_BIGRAMS = 8
_MIN_SPECIFIC_TEXT_TERMS = 12  # a shorter text cannot identify a page
_RANK_DAMPING = 10  # reciprocal rank fusion's k: a larger value favors agreement over position
_AD_URL = re.compile(
    r"\.(duckduckgo\.com/y\.js|bing\.com/aclick|baidu\.com/baidu\.php|googleadservices\.com/|"
    r"doubleclick\.net/|google\.com/aclk|sogou\.com/bill_)"
)
# A statement of a generated answer: up to the end of its citations, or of its line.
_STATEMENT = r".*?(?:(?: ?\(https?://\S{1,2000}\))+[.。]?|\n|$)"
_WIKI_CATEGORY = re.compile(
    r"/(wiki|zh(-\w+)?)/(Category|Kategorie|Catégorie|Categor[ií]a|Категория|分类|分類):"
)


class MergedResult:
    """One page, with each provider and position that returned it."""

    def __init__(self, result: Result, url: NormalizedUrl, key: tuple[str, ...]) -> None:
        self.result = result
        self.url = url
        self.key = key
        self.occurrences: list[tuple[ProviderResults, int]] = []

    @property
    def providers(self) -> list[str]:
        return list(dict.fromkeys(response.provider for response, _ in self.occurrences))

    @property
    def confidence(self) -> int:
        return min(MAX_CONFIDENCE, len({response.index_name for response, _ in self.occurrences}))

    def to_ranked_result(self) -> RankedResult:
        return RankedResult(self.result, self.url, self.providers, self.confidence, self.key)

    def merge_occurrence(self, other: Result, url: NormalizedUrl) -> None:
        """Merge in another occurrence. A different page with the same image adds only its size."""
        if other.width and other.image and not self.result.width:
            self.result = self.result._replace(width=other.width, height=other.height)
        if url.key != self.url.key:
            return
        current = self.result
        # A catalog record has the undecorated title, and two records have the same abstract.
        prefers_other_title = other.facts and not current.facts
        are_records = current.facts and other.facts
        titles = (
            (other.title, current.title) if prefers_other_title else (current.title, other.title)
        )
        self.result = current._replace(
            title=titles[0] or titles[1],
            text=max(current.text, other.text, key=len)
            if are_records
            else _merge_texts(current.text, other.text),
            content=_merge_texts(current.content, other.content),
            published=max(current.published, other.published, key=len),
            facts=max(current.facts, other.facts, key=len),
            open_url=current.open_url or other.open_url,
            aliases=current.aliases + other.aliases,
            warnings=current.warnings + other.warnings,
        )


def _merge_texts(first: str, second: str) -> str:
    """Return the longer text, followed by the sentences that only the shorter has."""
    shorter, longer = sorted((first, second), key=len)
    if shorter in longer:
        return longer
    known = {sentence.strip() for sentence in split_sentences(longer)}
    added = "".join(
        sentence for sentence in split_sentences(shorter) if sentence.strip() not in known
    )
    return f"{longer}\n{added}" if added else longer


def compute_score(merged: MergedResult) -> float:
    """Return the weighted reciprocal rank fusion score. Each independent index votes once."""
    votes: dict[str, float] = {}
    for response, position in merged.occurrences:
        vote = response.weight / (_RANK_DAMPING + position)
        votes[response.index_name] = max(votes.get(response.index_name, 0), vote)
    return sum(votes.values())


class ResultContainer:
    """The results of one search, merged again whenever another provider responds."""

    def __init__(self, query: Query, blocked_sites: Collection[str], confidence: int) -> None:
        self.query = query
        self.blocked_sites = blocked_sites
        self.confidence = confidence
        self.merged_results: list[MergedResult] = []
        self._merged_count = 0

    def get_confident_results(self, responses: Sequence[ProviderResults]) -> list[MergedResult]:
        """Return the results that enough independent indexes returned, best first."""
        if len(responses) != self._merged_count:
            with compute_lock:
                self.merged_results = merge_results(responses, self.query, self.blocked_sites)
                self._merged_count = len(responses)
        return [merged for merged in self.merged_results if merged.confidence >= self.confidence]


def merge_results(
    responses: Sequence[ProviderResults], query: Query, blocked_sites: Collection[str]
) -> list[MergedResult]:
    merged_results = _merge_by_url(responses, query, blocked_sites)
    if query.topic == "scholar" or any(merged.result.aliases for merged in merged_results):
        merged_results = _merge_by_paper(merged_results)
    # Dates are filtered after merging, so that a date from any provider applies.
    oldest_date = days_ago(query.max_age_days) if query.max_age_days else ""
    dates = query.dates.intersect(DateRange(first=oldest_date))
    in_date_range = [
        merged for merged in merged_results if dates.may_contain(merged.result.published)
    ]
    ranked = sorted(in_date_range, key=compute_score, reverse=True)
    return ranked if query.topic == "images" else _remove_duplicates(ranked)


def _merge_by_url(
    responses: Sequence[ProviderResults], query: Query, blocked_sites: Collection[str]
) -> list[MergedResult]:
    pages: dict[tuple[str, ...], MergedResult] = {}
    for response in responses:
        for position, result in enumerate(response.results):
            url = _get_usable_url(result)
            if not url or not _is_allowed(url, query, blocked_sites):
                continue
            result = _remove_excluded_links(result, query, blocked_sites)
            identity = normalize_url(result.image) if query.topic == "images" else url
            if not identity:
                continue
            if merged := pages.get(identity.key):
                merged.merge_occurrence(result, url)
            else:
                merged = pages[identity.key] = MergedResult(result, url, identity.key)
            merged.occurrences.append((response, position))
    return list(pages.values())


def _remove_excluded_links(result: Result, query: Query, blocked_sites: Collection[str]) -> Result:
    def filter_url(raw_url: str) -> str:
        url = normalize_url(raw_url) if raw_url else None
        return raw_url if url and not _is_excluded(url, query, blocked_sites) else ""

    if not (result.image or result.open_url):
        return result
    return result._replace(image=filter_url(result.image), open_url=filter_url(result.open_url))


def _merge_by_paper(merged_results: Sequence[MergedResult]) -> list[MergedResult]:
    """Return one result for each paper, with the votes for all of its URLs."""
    from . import paper_dedup

    papers = []
    for indexes in paper_dedup.group_by_paper([merged.result for merged in merged_results]):
        versions = [merged_results[index] for index in indexes]
        primary = versions[0]
        key = (doi,) if (doi := doi_of(primary.result.url)) else primary.key
        paper = MergedResult(
            paper_dedup.combine_versions([merged.result for merged in versions]), primary.url, key
        )
        paper.occurrences = [occurrence for merged in versions for occurrence in merged.occurrences]
        papers.append(paper)
    return papers


def filter_generated_answer(answer: str, query: Query, blocked_sites: Collection[str]) -> str:
    """Return `answer` without the statements that cite or name a filtered site."""

    def is_allowed(statement: str) -> bool:
        cited_urls = filter(None, map(normalize_url, re.findall(r"https?://[^\s<>()]+", statement)))
        if any(
            mentions_any_site(statement, sites) for sites in (query.exclude_sites, blocked_sites)
        ):
            return False
        return all(_is_allowed(url, query, blocked_sites) for url in cited_urls)

    return "".join(filter(is_allowed, re.findall(_STATEMENT, answer))).strip()


def _get_usable_url(result: Result) -> NormalizedUrl | None:
    """Return the URL of `result`, or None if it is invalid, empty, an ad or a wiki category."""
    has_content = result.title.strip() or result.text or result.content or result.image
    if len(result.url) > MAX_URL_CHARS or not has_content:
        return None
    url = normalize_url(result.url)
    if not url or _AD_URL.search(f".{url.host}{url.path}/") or _WIKI_CATEGORY.search(url.path):
        return None
    return url


def _is_allowed(url: NormalizedUrl, query: Query, blocked_sites: Collection[str]) -> bool:
    is_included = not query.sites or matches_any_site(url, query.sites)
    return is_included and not _is_excluded(url, query, blocked_sites)


def _is_excluded(url: NormalizedUrl, query: Query, blocked_sites: Collection[str]) -> bool:
    return any(
        matches_any_site(url, sites) for sites in (query.exclude_sites, blocked_sites) if sites
    )


def _remove_duplicates(merged_results: Sequence[MergedResult]) -> list[MergedResult]:
    """Drop mirrored pages. Their text and votes belong to another URL, so are not merged."""
    unique: list[MergedResult] = []
    by_title: dict[str, list[MergedResult]] = {}
    for merged in merged_results:
        same_title = by_title.setdefault(_normalize_text(merged.result.title), [])
        if not any(_is_duplicate(merged, other) for other in same_title):
            same_title.append(merged)
            unique.append(merged)
    return unique


def _normalize_text(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!?。！？… ")


def _is_duplicate(merged: MergedResult, original: MergedResult) -> bool:
    """Return True if a page with the same title certainly only repeats `original`."""
    candidate, other = merged.result, original.result
    # A site may use one title and one description for all its pages.
    if merged.url.host == original.url.host or merged.confidence > original.confidence:
        return False
    if candidate.published not in ("", other.published) or _find_path_versions(
        merged
    ) != _find_path_versions(original):
        return False
    adds_content = _normalize_text(candidate.content) not in ("", _normalize_text(other.content))
    has_same_text = (
        _normalize_text(candidate.text) == _normalize_text(other.text) and not adds_content
    )
    return has_same_text and bool(candidate.text or candidate.content) and _is_specific(candidate)


def _is_specific(result: Result) -> bool:
    title_terms = tokenize(result.title)
    min_title_terms = (
        _MIN_SPECIFIC_TITLE_BIGRAMS
        if any(map(is_unspaced, title_terms))
        else _MIN_SPECIFIC_TITLE_WORDS
    )
    return (
        len(title_terms) >= min_title_terms
        or len(tokenize(result.text[:1000])) >= _MIN_SPECIFIC_TEXT_TERMS
    )


def _find_path_versions(merged: MergedResult) -> list[str]:
    return re.findall(r"/v?(\d+(?:\.\d+)+|(?<=v)\d+)(?=/)", merged.url.path + "/")
