"""DeepSeek Search and Fetch.

The key also pays for model calls, so DEEPSEEK_API_KEY is used only if the config names it.
"""

from __future__ import annotations

import re

from . import _kit as kit
from ._kit import Page, Query, Request, Result, Steps

_MAX_QUERY_CHARS = 128  # includes the filters, which are operators in the query


class DeepSeekProvider(kit.Provider):
    base_url = "https://api.deepseek.com"
    priority = 70
    filters = ("maxAgeDays", "lang")
    latency = 1.8
    price = 0.00075
    utc_offset = kit.BEIJING
    unbilled = kit.REFUSALS | {"empty", "transient", "page-failed"}
    tools = {
        "search": kit.Tool(
            "DeepSeek web search.", {"ori_question": "string The user's original question"}
        )
    }

    def search(self, query: Query) -> Steps[list[Result]]:
        since = kit.first_day(query, kit.BEIJING)
        after = f"after:{since}" if since else ""
        lang = f"lang:{query.language}" if query.lang and len(query.language) == 2 else ""
        body = {
            "query": self.fit(query.text, _MAX_QUERY_CHARS, [after, lang, *kit.operators(query)]),
            "count": query.count,
            "need_content": query.need_content,
            "ori_question": query.native.get("ori_question", "")[:_MAX_QUERY_CHARS],
        }
        response = yield Request(f"{self.base}/v1/tools/search", {}, self.bearer, kit.present(body))
        # The timestamp is in UTC, but denotes a date in Beijing time.
        rows = kit.rows(kit.check(response), "results")
        return kit.results(
            rows, text="summary snippet", date="date", utc_offset=kit.BEIJING, content="content"
        )

    def fetch(self, url: str) -> Steps[Page]:
        response = yield Request(f"{self.base}/v1/tools/fetch", {}, self.bearer, {"url": url})
        data = kit.check(response, {403: kit.PageFailed, 404: kit.PageFailed})
        if "content" not in data:
            raise kit.Unreadable("the response has no `content`")
        # The API escapes every ASCII punctuation mark with a backslash.
        markdown = re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", kit.text(data, "content"))
        return Page(kit.text(data, "title"), markdown)
