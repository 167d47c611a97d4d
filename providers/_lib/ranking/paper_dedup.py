"""Group the results that are versions of one paper, and combine each group."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from ..models.provider_types import Result
from ..urls.doi import arxiv_number, doi_of, find_doi_in_path
from ..urls.site_filters import normalize_url
from .tokenizer import fold_text, tokenize

_MIN_SPECIFIC_TITLE_TERMS = 4  # a shorter title, like "Deep learning", belongs to many works
_TITLE_PREFIX_TERMS = 3
_AUTHOR_TERMS = 3  # a record's facts start with its first author
_MAX_PUBLICATION_DELAY_YEARS = 3  # from a preprint to its journal
_MIN_SHARED_BIGRAM_RATIO = 0.7
_MIN_SHARED_BIGRAMS = 8
_MAX_COMPARED_CHARS = 3000
_TITLE_LABEL = r"^\s*(?:\[[^\]]{1,30}\]|\(PDF\)|PDF\b)"  # engines prepend these to titles


class _PaperRecord:
    """A result prepared for comparison. A result with `facts` is a catalog record."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.doi = doi_of(result.url)
        self.title = tokenize(fold_text(re.sub(_TITLE_LABEL, "", result.title)))
        self.dois = set(filter(None, map(doi_of, (result.url, *result.aliases))))
        urls = list(filter(None, (result.url, result.open_url, *result.aliases)))
        keys = [url.key for url in map(normalize_url, urls) if url]
        dois = [doi_of(url) or find_doi_in_path(url) for url in urls]
        self.identifiers = {*keys, *filter(None, dois)}  # compared only if the titles match

    @cached_property
    def author_terms(self) -> set[str]:
        words = tokenize(fold_text(self.result.facts))[:_AUTHOR_TERMS]
        return {word for word in words if len(word) > 1 and not word.isdigit()}

    @cached_property
    def bigrams(self) -> set[tuple[str, str]]:
        return set(pairwise(tokenize(self.result.text[:_MAX_COMPARED_CHARS])))


def group_by_paper(results: Sequence[Result]) -> list[list[int]]:
    """Return the indexes of each paper's results, with the version to display first."""
    records = [_PaperRecord(result) for result in results]
    groups: list[list[int]] = []
    for index, record in enumerate(records):
        matching_groups = [
            group
            for group in groups
            if any(_is_same_paper(record, records[member]) for member in group)
        ]
        for other in matching_groups[1:]:  # the new record links these groups
            matching_groups[0] += other
            groups.remove(other)
        if matching_groups:
            matching_groups[0].append(index)
        else:
            groups.append([index])
    sort_keys = list(map(_get_sort_key, records))
    return [sorted(group, key=sort_keys.__getitem__, reverse=True) for group in groups]


def _get_sort_key(record: _PaperRecord) -> tuple[bool, bool, bool, str]:
    """Rank catalog records above web pages, and a published version above its preprints."""
    is_catalog_record = bool(record.result.facts)
    is_published = bool(record.doi) and not arxiv_number(record.doi)
    year = record.result.published[:4] if is_catalog_record else ""
    return is_catalog_record, is_published, bool(record.doi), year


def _is_same_paper(first: _PaperRecord, second: _PaperRecord) -> bool:
    if not first.dois.isdisjoint(second.dois):
        return True
    if not first.title or first.title[:_TITLE_PREFIX_TERMS] != second.title[:_TITLE_PREFIX_TERMS]:
        return False
    if first.result.facts and second.result.facts:
        return _is_other_version(first, second)
    record, page = (first, second) if first.result.facts else (second, first)
    return not first.identifiers.isdisjoint(second.identifiers) or _is_landing_page(record, page)


def _is_other_version(first: _PaperRecord, second: _PaperRecord) -> bool:
    """Return True if two records with different identifiers are certainly one paper."""
    if first.title != second.title:
        return False
    if not first.identifiers.isdisjoint(second.identifiers):
        return True
    years = [
        int(record.result.published[:4]) for record in (first, second) if record.result.published
    ]
    # A publisher reuses a title for a series, such as an annual report.
    is_same_publisher = first.doi.partition("/")[0] == second.doi.partition("/")[0]
    max_year_gap = 0 if is_same_publisher else _MAX_PUBLICATION_DELAY_YEARS
    has_close_years = len(years) < 2 or max(years) - min(years) <= max_year_gap
    return (
        len(first.title) >= _MIN_SPECIFIC_TITLE_TERMS
        and has_close_years
        and bool(first.author_terms & second.author_terms)
    )


def _is_landing_page(record: _PaperRecord, page: _PaperRecord) -> bool:
    """Return True if `page` has the abstract of `record`; a review may share just the title."""
    if not record.result.facts or page.title[: len(record.title)] != record.title:
        return False
    bigrams = page.bigrams
    return len(bigrams & record.bigrams) >= max(
        _MIN_SHARED_BIGRAMS, _MIN_SHARED_BIGRAM_RATIO * len(bigrams)
    )


def combine_versions(versions: Sequence[Result]) -> Result:
    """Return the first version with its empty fields filled from the others.

    Abstracts repeat each other, so only one is retained.
    """
    primary = versions[0]
    # Any site can claim to be the paper, so only catalog records and DOI URLs contribute text.
    trusted = [
        version
        for version in versions
        if version is primary or version.facts or doi_of(version.url)
    ]
    open_urls = [version.open_url for version in trusted]
    open_urls += [version.url for version in trusted[1:] if arxiv_number(doi_of(version.url))]
    return primary._replace(
        title=next((version.title for version in trusted if version.title), ""),
        text=next((version.text for version in trusted if version.text), ""),
        content=next((version.content for version in trusted if version.content), ""),
        published=next((version.published for version in trusted if version.published), ""),
        open_url=next(filter(None, open_urls), ""),
        warnings=tuple(warning for version in trusted for warning in version.warnings),
    )
