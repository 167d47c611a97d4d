"""Querit search and contents.

If configured without a key, it uses the small free tier of the vendor's MCP server.
"""

from __future__ import annotations

from . import _kit as kit
from ._kit import Json, Page, Query, Request, Result, Steps

_LANGUAGES = {
    "en": "english",
    "ja": "japanese",
    "ko": "korean",
    "de": "german",
    "fr": "french",
    "es": "spanish",
    "pt": "portuguese",
}


class QueritProvider(kit.Provider):
    base_url = "https://api.querit.ai"
    key_env = "QUERIT_API_KEY"
    keyless = ("search",)
    opt_in = True
    priority = 24
    keyless_priority = 63
    filters = ("maxAgeDays", "lang")
    keyless_filters = ()
    allowance = 1000
    price = 0.005  # unpublished; an estimate, so that a budget applies
    tools = {
        "search": kit.Tool(
            "Querit search.",
            {
                "countries": "array Lower-case names, such as united states",
                "chunksPerDoc": "integer 1-3",
            },
        )
    }

    def official_server(self) -> Json:
        return {"url": f"{self.custom_url or 'https://mcp.querit.ai'}/mcp"}

    def tool_units(self, tool: str, arguments: Json) -> float:
        return 2 * kit.size_of(arguments, "urls", 0) or 1

    def search(self, query: Query) -> Steps[list[Result]]:
        query_text = self.fit(query.text, 1000)
        if not self.key:
            arguments = {
                "query": query_text,
                "count": min(query.count, 5),
                "include_domains": query.hosts,
            }
            result = yield from self.call_official("querit_search", kit.present(arguments))
            return _parse_results(kit.rows(kit.result_json(result), "results"))
        language = _LANGUAGES.get(query.language) if query.lang else None
        if not language:
            self.applied.discard("lang")
        body = {
            "query": query_text,
            "count": min(query.count, 20),
            "needContent": query.need_content or None,
            "chunksPerDoc": query.native.get("chunksPerDoc"),
            "filters": {
                "timeRange": {"date": f"d{query.max_age_days}" if query.max_age_days else ""},
                "languages": {"include": [language] if language else None},
                "sites": {"include": query.hosts, "exclude": query.excluded_hosts},
                "geo": {"countries": {"include": query.native.get("countries")}},
            },
        }
        data = yield from self._post_json("search", body)
        envelope = "search_id" if "search_id" in data else "error_code"
        return _parse_results(kit.rows(data, "results.result", envelope))

    def fetch(self, url: str) -> Steps[Page]:
        body = {"urls": [url], "format": "markdown", "extrasMeta": True}
        data = yield from self._post_json("contents", body)
        if all(kit.text(row, "status") == "success" for row in kit.listed(data, "statuses")):
            for row in kit.rows(data, "results", "statuses"):
                return Page(kit.text(row, "extrasMeta.title"), kit.text(row, "content"))
        raise kit.PageFailed("the page could not be read")

    def _post_json(self, path: str, body: Json) -> Steps[Json]:
        response = yield Request(f"{self.base}/v1/{path}", {}, self.bearer, kit.present(body))
        if response.status == 200 and response.json() is None:
            raise kit.Transient("the response is not JSON")
        # `error_code` overrides the HTTP status, even 200.
        raw_code = kit.dig(response.json(), "error_code")
        code = kit.number(raw_code or 0)
        if code is None or (code and not 200 <= code < 300):
            response = response._replace(status=int(code) if code and 400 <= code < 600 else 500)
        return kit.check(response)


def _parse_results(rows: list[Json]) -> list[Result]:
    return kit.results(rows, text="snippet", date="page_age", content="sentence")
