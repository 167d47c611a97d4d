"""xAI's web and X search: a model that generates an answer with citations.

It is slow and expensive, so it is used only when requested by name.
"""

from __future__ import annotations

import re

from . import _kit as kit
from ._kit import Json, Query, Request, Response, Result, Steps

_CITATION = r"\[\[\d+\]\]\((https?://(?:[^\s()]|\([^\s()]*\))+)\)"
_INSTRUCTION_BY_TOPIC = {"news": "Prefer news reports.", "scholar": "Prefer scholarly papers."}
_MAX_HANDLES = 20
_USD_PER_TICK = 1e-10
_FAILURE_BY_MESSAGE: dict[str, type[kit.Failure]] = {
    "Incorrect API key": kit.BadKey,
    "Access to the chat endpoint is denied": kit.BadKey,
    "used all available credits": kit.Quota,
    "does not have any credits": kit.Quota,
}


class XaiProvider(kit.Provider):
    base_url = "https://api.x.ai"
    options = {"model": "grok-4.20-0309-non-reasoning"}
    auto = False
    priority = 90
    latency = 8.0
    timeout = 90.0
    price = 0.02
    open_ended_price = True
    tools = {
        "search": kit.Tool(
            "Grok searches the web and answers with citations. Slow, and billed by the search."
        ),
        "x_search": kit.Tool(
            "Grok searches X (Twitter) and answers with links to posts.",
            {
                "allowed_x_handles": "array Only these accounts, without @",
                "excluded_x_handles": "array Not these",
            },
        ),
    }

    def units(self, query: Query | None) -> float:
        return 5  # one request can run several searches; the response reports the actual cost

    def search(self, query: Query) -> Steps[list[Result]]:
        excluded = [] if query.sites else query.excluded_hosts[:5]
        filters = {
            "allowed_domains": query.hosts if len(query.hosts) <= 5 else [],
            "excluded_domains": excluded,
        }
        return self._request_answer(query, {"type": "web_search", "filters": filters})

    def x_search(self, query: Query) -> Steps[list[Result]]:
        field, handles = _select_handle_filter(query)
        if len(handles) > _MAX_HANDLES:
            self.notes.append(f"takes only the first {_MAX_HANDLES} of {field}")
        tool = {
            "type": "x_search",
            "from_date": kit.first_day(query),
            field: handles[:_MAX_HANDLES],
        }
        return self._request_answer(query, tool)

    def _request_answer(self, query: Query, tool: Json) -> Steps[list[Result]]:
        body = {
            "model": self.settings["model"],
            "instructions": _build_instructions(query),
            "input": [{"role": "user", "content": query.text}],
            "tools": [kit.present(tool)],
            "max_turns": 3,
            "store": False,
        }
        data = _check_response((yield Request(f"{self.base}/v1/responses", {}, self.bearer, body)))
        if ticks := kit.number(kit.dig(data, "usage.cost_in_usd_ticks")):
            self.charged = ticks * _USD_PER_TICK / self.price
        messages = [item for item in kit.rows(data, "output") if item.get("type") == "message"]
        parts = [part for message in messages for part in kit.rows(message, "content")]
        answer = "\n".join(kit.text(part, "text") for part in parts).strip()
        if not answer:
            raise kit.Transient("the model returned no answer")
        counters = kit.dig(data, "usage.server_side_tool_usage_details")
        if isinstance(counters, dict) and not any(counters.values()):
            return []  # the model answered without searching
        cited = _parse_citations(answer, parts, kit.text(data, "citations").split())
        self.answer = re.sub(_CITATION, r" (\1)", answer) if cited else ""
        return [*cited, *_find_uncited_results(data, cited)]


def _select_handle_filter(query: Query) -> tuple[str, list[str]]:
    """Return the field name and handles to send. The API accepts only one of its two lists."""
    allowed, excluded = (
        _get_handles(query, "allowed_x_handles"),
        _get_handles(query, "excluded_x_handles"),
    )
    if not allowed:
        return "excluded_x_handles", excluded
    excluded_lowercase = set(map(str.lower, excluded))
    remaining = [handle for handle in allowed if handle.lower() not in excluded_lowercase]
    if not remaining:
        raise kit.BadRequest("every allowed account is also excluded", billed=False)
    return "allowed_x_handles", remaining


def _get_handles(query: Query, field: str) -> list[str]:
    return [handle.lstrip("@") for handle in query.native.get(field, ())]


def _build_instructions(query: Query) -> str:
    instructions = (
        f"Search first, then answer briefly and cite up to {query.count} sources. "
        f"Today is {kit.days_ago(0)}.",
        f"Use only sources from the last {query.max_age_days} days." if query.max_age_days else "",
        f"Prefer sources in the language {query.lang}." if query.lang else "",
        _INSTRUCTION_BY_TOPIC.get(query.topic, ""),
    )
    return " ".join(filter(None, instructions))


def _parse_citations(answer: str, parts: list[Json], cited_urls: list[str]) -> list[Result]:
    """Return a result for each cited page. Its text is the citing claim, attributed to Grok."""
    segments = re.split(_CITATION, answer)
    claims: dict[str, str] = {}
    for claim, url in zip(segments[::2], segments[1::2], strict=False):
        claims.setdefault(url, "")
        if claim.strip():
            claims[url] = f"{claims[url] or 'Grok cites it for:'} {claim.strip()[-400:]}"
    annotations = [annotation for part in parts for annotation in kit.listed(part, "annotations")]
    titles = {
        kit.text(annotation, "url"): kit.text(annotation, "title") for annotation in annotations
    }
    # A title is often just the number of its citation.
    real_titles = {url: title for url, title in titles.items() if not title.isdigit()}
    return [
        Result(real_titles.get(url) or kit.parse_url(url).host, url, claims.get(url, ""))
        for url in dict.fromkeys([*titles, *claims, *cited_urls])
    ]


def _find_uncited_results(data: Json, cited: list[Result]) -> list[Result]:
    """Return the searched pages that were not cited. The API gives only their URLs."""
    searches = (item for item in data["output"] if kit.dig(item, "type") == "web_search_call")
    sources = (source for item in searches for source in kit.listed(item, "action.sources"))
    urls = dict.fromkeys(kit.text(source, "url") for source in sources)
    cited_urls = {"", *(result.url for result in cited)}
    return [Result(kit.parse_url(url).host, url) for url in urls if url not in cited_urls]


def _check_response(response: Response) -> Json:
    message = kit.text(response.json(), "error", "error.message") if response.status != 200 else ""
    for phrase, error_type in _FAILURE_BY_MESSAGE.items():
        if phrase in message:
            raise kit.failure(response, error_type)
    return kit.check(response)
