"""Serper: Google's web, news, scholar and image results."""

from __future__ import annotations

import re

from . import _kit as kit
from ._kit import Json, Query, Request, Result, Steps

_TOPICS = ("news", "scholar", "images")  # each is also an endpoint path
_OPTIONS = {
    "gl": "string Two-letter country code",
    "location": "string Place to search from",
    "page": "integer Page number, from 1",
    "autocorrect": "boolean Correct the query's spelling",
}


class SerperProvider(kit.Provider):
    base_url = "https://google.serper.dev"
    key_env = "SERPER_API_KEY"
    priority = 72
    index = "google"
    filters = ("lang", *_TOPICS)
    latency = 1.4
    price = 0.001
    unbilled = kit.REFUSALS | {"transient"}
    tools = {
        "search": kit.Tool("Google results through Serper.", _OPTIONS),
        "news": kit.Tool("Google News through Serper.", _OPTIONS),
        "scholar": kit.Tool(
            "Google Scholar through Serper: papers with their year and citations.", _OPTIONS
        ),
    }

    def news(self, query: Query) -> Steps[list[Result]]:
        return self.search(query._replace(topic="news"))

    def scholar(self, query: Query) -> Steps[list[Result]]:
        return self.search(query._replace(topic="scholar"))

    def search(self, query: Query) -> Steps[list[Result]]:
        sites, *excluded = kit.operators(query)
        grouped = f"({sites})" if len(query.sites) > 1 else sites
        query_text = self.fit(query.text, 2000, [grouped, *excluded])
        response = yield self._build_request(query, query_text)
        if response.status == 400 and b"Query pattern not allowed" in response.body:
            # Free accounts accept no quotes or operators. The rejected request was not billed.
            if re.search(r'"|\w:\w', query.text):
                self.notes.append(
                    "takes no quotes or operators on a free account, so they were removed"
                )
            response = yield self._build_request(
                query, query.text.replace('"', " ").replace(":", " ")
            )
        error_message = kit.text(response.json(), "message") if 400 <= response.status < 500 else ""
        if "not enough credits" in error_message.lower():
            raise kit.failure(response, kit.Quota, "the credits are exhausted")
        if response.status == 429:
            raise kit.failure(response, wait=1)
        data = kit.check(response, {403: kit.BadKey})
        self.charged = kit.number(data.get("credits"))
        if answer := kit.text(data, "answerBox.answer"):
            self.answer = ": ".join(filter(None, (kit.text(data, "answerBox.title"), answer)))
        if query.topic == "images":
            return [_parse_image(row) for row in kit.rows(data, "images", "searchParameters")]
        results_field = "news" if query.topic == "news" else "organic"
        return [_parse_result(row) for row in kit.rows(data, results_field, "searchParameters")]

    def _build_request(self, query: Query, query_text: str) -> Request:
        path = query.topic if query.topic in _TOPICS else "search"
        period = kit.window(query.max_age_days, "dwmy") if path in ("search", "news") else ""
        # `num` is omitted: above 10 it is rejected or billed double, and below 10 it is ignored.
        body = {
            "q": query_text,
            "tbs": f"qdr:{period}" if period else "",
            "hl": kit.google_locale(query),
            **query.native,
        }
        return Request(f"{self.base}/{path}", {}, {"X-API-KEY": self.key}, kit.present(body))


def _parse_image(row: Json) -> Result:
    return Result(
        kit.text(row, "title"),
        kit.text(row, "link"),
        image=kit.text(row, "imageUrl"),
        width=kit.whole(row, "imageWidth"),
        height=kit.whole(row, "imageHeight"),
    )


def _parse_result(row: Json) -> Result:
    citation_count = kit.number(row.get("citedBy"))
    parts = (
        kit.text(row, "publicationInfo"),
        f"Cited by {citation_count:.0f}." if citation_count else "",
        kit.text(row, "snippet"),
    )
    published = kit.iso_date(kit.text(row, "date") or str(row.get("year")))
    return Result(
        kit.text(row, "title"), kit.text(row, "link"), "\n".join(filter(None, parts)), published
    )
