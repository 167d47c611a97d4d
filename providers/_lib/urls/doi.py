"""Parse DOIs and arXiv identifiers from URLs and queries."""

from __future__ import annotations

import re
from urllib.parse import quote, unquote

from .parser import parse_url

ARXIV_PREFIX = "10.48550/arxiv."  # every arXiv paper has a DOI, so DOIs identify both
_DOI = r"10\.\d{4,9}/\S{1,200}"
_ARXIV = r"(?:([a-z-]{2,16})(?:\.[a-z]{2})?(/\d{7})|(\d{4}\.\d{4,5}))(?:v\d{1,3})?"
_VIEW_SUFFIX = r"(?:v\d+)?(?:[./](?:full|abstract|pdf|epdf|meta))*$"  # appended by publishers
_RESOLVER_HOSTS = ("doi.org", "dx.doi.org", "www.doi.org")
_ARXIV_HOSTS = ("arxiv.org", "www.arxiv.org", "export.arxiv.org")


def doi_of(url: str) -> str:
    """Return the lower-case DOI of a doi.org or arXiv `url`, or ""."""
    parsed_url = parse_url(url)
    path = unquote(parsed_url.path).lower().strip("/")
    if parsed_url.host in _RESOLVER_HOSTS:
        return _parse_doi(path)
    view, _, arxiv_id = path.partition("/")
    if parsed_url.host in _ARXIV_HOSTS and view in ("abs", "pdf", "html"):
        return _convert_arxiv_id(arxiv_id.removesuffix(".pdf"))
    return ""


def find_doi_in_path(url: str) -> str:
    """Return the DOI that ends the path of `url`, or "". Any site can put one there."""
    match = re.search(f"/({_DOI})", unquote(parse_url(url).path).lower().rstrip("/"))
    return re.sub(_VIEW_SUFFIX, "", match[1]) if match else ""


def doi_asked(text: str) -> str:
    """Return the DOI if `text` consists only of a paper's identifier or URL, otherwise ""."""
    # A citation's final punctuation.
    identifier = re.sub(r"^(?:doi|arxiv): ?", "", text.lower()).rstrip(".,;")
    if " " in identifier:
        return ""
    doi = _parse_doi(identifier) or _convert_arxiv_id(identifier) or doi_of(identifier)
    # These characters separate conditions in the filters of scholarly APIs.
    return "" if "," in doi or "|" in doi else doi


def arxiv_number(doi: str) -> str:
    """Return the arXiv identifier in `doi`, or "" if it is not an arXiv DOI."""
    return doi.removeprefix(ARXIV_PREFIX) if doi.startswith(ARXIV_PREFIX) else ""


def paper_url(doi: str) -> str:
    """Return the URL for `doi`. arXiv DOIs map to arxiv.org, so that site filters match them."""
    if arxiv_id := arxiv_number(doi):
        return f"https://arxiv.org/abs/{arxiv_id}"
    return f"https://doi.org/{quote(doi, '/:;()')}" if doi else ""


def _parse_doi(identifier: str) -> str:
    if not re.fullmatch(_DOI, identifier):
        return ""
    return _convert_arxiv_id(arxiv_number(identifier)) or identifier


def _convert_arxiv_id(arxiv_id: str) -> str:
    match = re.fullmatch(_ARXIV, arxiv_id)
    return ARXIV_PREFIX + "".join(match.groups("")) if match else ""
