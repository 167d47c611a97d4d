"""Parallel Search and Extract. Without a key it searches through the vendor's free MCP server."""

from __future__ import annotations

import os

from . import _kit as kit
from ._kit import Json, Page, Query, Request, Result, Steps

_OBJECTIVE_BY_TOPIC = {"news": "Recent news reports.", "scholar": "Scholarly papers."}
_MAX_QUERY_CHARS = 200  # per keyword query; `objective` has the full text


class ParallelProvider(kit.Provider):
    base_url = "https://api.parallel.ai"
    key_env = "PARALLEL_API_KEY"
    keyless = ("search",)
    priority = 73
    keyless_priority = 50
    scarce = True
    filters = ("maxAgeDays",)
    keyless_filters = ()
    conditions = "$5 per month, reportedly only with a card: `allowance` 5000"
    price = 0.001
    tools = {
        "search": kit.Tool(
            "Parallel search: state a goal and get long, relevant excerpts.",
            {
                "objective": "string What you want to find out, as a sentence",
                "mode": (
                    "string turbo, fast (default), or basic and advanced at five times the price"
                ),
                "location": "string Two-letter country code",
            },
        )
    }

    def official_server(self) -> Json:
        return {"url": f"{self.custom_url or 'https://mcp.parallel.ai'}/mcp"}

    def units(self, query: Query | None) -> float:
        if not query:
            return 1
        mode_units = 1 if query.native.get("mode", "fast") in ("turbo", "fast") else 5
        return mode_units + max(0, min(query.count, 20) - 10)

    def tool_units(self, tool: str, arguments: Json) -> float:
        # Without a `mode`, assume the vendor's default, which is more expensive.
        search_units = self.units(Query("", native={"mode": "advanced", **arguments}))
        return kit.size_of(arguments, "urls", search_units)

    def search(self, query: Query) -> Steps[list[Result]]:
        objective_lines = [
            query.text,
            _OBJECTIVE_BY_TOPIC.get(query.topic),
            f"Sources in the language {query.lang}." if query.lang else "",
        ]
        common_fields = {
            "objective": query.native.get("objective") or "\n".join(filter(None, objective_lines))
        }
        if self.key:
            data = yield from self._search_with_key(query, common_fields)
        else:
            data = yield from self._search_keyless(query, common_fields)
        rows = kit.rows(data, "results")
        return kit.results(rows, text="excerpts", date="publish_date")

    def _search_keyless(self, query: Query, common_fields: Json) -> Steps[Json]:
        session_id = self.memory.setdefault("session_id", os.urandom(16).hex())
        query_text = self.fit(query.text, _MAX_QUERY_CHARS, [kit.site_operators(query.sites)])
        arguments = {**common_fields, "search_queries": [query_text], "session_id": session_id}
        return kit.result_json((yield from self.call_official("web_search", arguments)))

    def _search_with_key(self, query: Query, common_fields: Json) -> Steps[Json]:
        settings = {
            "max_results": min(query.count, 20),
            "location": query.native.get("location"),
            "excerpt_settings": {"max_chars_per_result": 8000 if query.need_content else 2000},
            "source_policy": {
                "after_date": kit.first_day(query),
                # The API matches paths case-sensitively, so paths are filtered locally.
                "include_domains": _format_domains(
                    tuple(site.partition("/")[0] for site in query.sites)
                ),
                "exclude_domains": _format_domains(query.exclude_sites),
            },
        }
        mode = query.native.get("mode", "fast")  # the vendor's default costs five times as much
        query_text = self.fit(query.text, _MAX_QUERY_CHARS)
        body = {
            **common_fields,
            "search_queries": [query_text],
            "mode": mode,
            "advanced_settings": settings,
        }
        return self._post_json("search", body)

    def fetch(self, url: str) -> Steps[Page]:
        body = {"urls": [url], "advanced_settings": {"full_content": True}}
        data = yield from self._post_json("extract", body)
        for row in kit.rows(data, "results", "errors"):
            omission = "" if kit.text(row, "full_content") else "the provider sent only excerpts"
            return Page(
                kit.text(row, "title"),
                kit.text(row, "full_content", "excerpts"),
                lacks=omission,
                published=kit.text(row, "publish_date"),
            )
        raise kit.PageFailed("the page could not be read")

    def _post_json(self, path: str, body: Json) -> Steps[Json]:
        url = f"{self.base}/v1/{path}"
        return kit.check((yield Request(url, {}, {"x-api-key": self.key}, kit.present(body))))


def _format_domains(sites: tuple[str, ...]) -> list[str]:
    """Return `sites` with a leading dot on each top-level domain, as in ".gov"."""
    return [site if "." in site else f".{site}" for site in sites]
