"""A self-hosted SearXNG instance. There is no default URL: public instances disable JSON output."""

from __future__ import annotations

import re

from . import _kit as kit
from ._kit import Json, Query, Request, Response, Result, Steps, dated

# The `code` topic does not map to `it`: that category omits the web engines, which find
# documentation.
_CATEGORIES = {"news": "news", "scholar": "science", "images": "images"}
# !name selects an engine, !! redirects to another site, :fr sets a language and <3 a timeout.
_QUERY_SYNTAX = r"(?<!\S)(!!\S*|[!:]\w\S*|<\d\S*)"


class SearxngProvider(kit.Provider):
    takes_key = False
    keyless = ("search",)
    opt_in = True
    keyless_priority = 40  # ahead of the public keyless providers
    filters = ("lang", *_CATEGORIES)
    latency = 1.2
    tools = {
        "search": kit.Tool(
            "Search through your SearXNG.",
            {
                "engines": "string Comma-separated engine names",
                "categories": "string Comma-separated, such as it or science",
                "pageno": "integer Page number, from 1",
                "safesearch": "integer 0, 1 or 2",
            },
        )
    }

    def search(self, query: Query) -> Steps[list[Result]]:
        query_text = re.sub(_QUERY_SYNTAX, r'"\1"', query.text)
        category = _CATEGORIES.get(query.topic, "general")
        params = {
            "q": self.fit(query_text, 1000, kit.operators(query)),
            "format": "json",
            # A category would add all of its engines to those that were named.
            "categories": "" if query.native.get("engines") else category,
            "time_range": kit.window(query.max_age_days, ("day", "week", "month", "year")),
            "language": _select_language(query),
            **query.native,
        }
        if query.native.get("engines"):
            self.applied -= set(_CATEGORIES)
        data = _check_response((yield Request(f"{self.base}/search", kit.present(params))))
        infoboxes = [_parse_infobox(infobox) for infobox in kit.listed(data, "infoboxes")]
        rows = kit.rows(data, "results")
        web_results = map(
            _fill_missing_date, kit.results(rows, text="content", date="publishedDate")
        )
        if query.topic == "images":
            web_results = map(_add_image, web_results, rows)
        results = [*(infobox for infobox in infoboxes if infobox.url), *web_results]
        answers = [
            *map(_format_answer, kit.listed(data, "answers")),
            *(infobox.text for infobox in infoboxes if not infobox.url),
        ]
        self.answer = "\n".join(filter(None, answers))
        failed_engines = {str(pair[0]) for pair in kit.listed(data, "unresponsive_engines") if pair}
        if (
            failed_engines
            and not results
            and not self.answer
            and (yield from self._have_all_engines_failed(failed_engines, params))
        ):
            raise kit.Transient("all of the instance's engines failed")
        return results

    def _have_all_engines_failed(self, failed_engines: set[str], params: Json) -> Steps[bool]:
        """Return True if `failed_engines` includes every engine that was queried.

        A healthy instance usually has some suspended engines.
        """
        if params.get("engines"):
            return set(re.split(r"\s*,\s*", params["engines"])) <= failed_engines
        if len(failed_engines) == 1:
            return False
        if "engines" not in self.memory:
            config = yield Request(f"{self.base}/config")
            self.memory["engines"] = kit.listed(config.json(), "engines")
        categories = set(params["categories"].split(","))
        return all(
            kit.text(engine, "name") in failed_engines
            for engine in self.memory["engines"]
            if kit.dig(engine, "enabled")
            and categories.intersection(kit.listed(engine, "categories"))
        )


def _select_language(query: Query) -> str:
    if not query.lang:
        return ""
    if query.language == "zh":
        return "zh-TW" if query.traditional else "zh-CN"
    return query.language


def _check_response(response: Response) -> Json:
    """Return the response's JSON, or raise an error that names the setting to change."""
    if response.status == 403:
        reason = "JSON output is disabled: add json to search.formats in settings.yml"
        raise kit.failure(response, kit.BadRequest, reason)
    if response.status == 429:
        reason = "the limiter is enabled: add this machine to pass_ip in limiter.toml"
        raise kit.failure(response, why=reason)
    if response.status == 401:
        raise kit.failure(
            response, kit.BadRequest, "authentication is required: put user:password@ in baseUrl"
        )
    if response.status == 404 or (
        response.status < 400 and not response.body.lstrip().startswith(b"{")
    ):
        raise kit.failure(
            response, kit.Unreadable, "the response is not from SearXNG's JSON API: check baseUrl"
        )
    return kit.check(response)


def _fill_missing_date(result: Result) -> Result:
    return result if result.published else dated(result.title, result.url, result.text)


def _add_image(result: Result, row: Json) -> Result:
    size = re.search(r"(\d{1,6}) ?[x×] ?(\d{1,6})", kit.text(row, "resolution"))
    width, height = map(int, size.groups()) if size else (0, 0)
    image = re.sub("^//", "https://", kit.text(row, "img_src"))
    return result._replace(image=image, width=width, height=height)


def _parse_infobox(infobox: Json) -> Result:
    """Convert an infobox to a result. `id` is its source page; `urls` are only related links."""
    lines = (
        f"{kit.text(attribute, 'label')}: {kit.text(attribute, 'value')}"
        for attribute in kit.listed(infobox, "attributes")
    )
    nonempty_lines = (line for line in lines if not line.endswith(": "))
    text = "\n".join([kit.text(infobox, "content"), *nonempty_lines]).strip()
    source_url = kit.text(infobox, "id")
    return Result(
        kit.text(infobox, "infobox"), source_url if source_url.startswith("http") else "", text
    )


def _format_answer(answer: Json | str) -> str:
    if isinstance(answer, str):
        return answer
    text, source_url = kit.text(answer, "answer"), kit.text(answer, "url")
    return f"{text} ({source_url})" if text and source_url else text
