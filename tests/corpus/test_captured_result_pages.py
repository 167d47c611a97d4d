"""The scraped engines' parsers, on captured result pages."""

import json
from urllib.parse import unquote

import pytest

import polysearch
from providers._kit import Blocked, Query, Response
from providers._lib.ranking.off_topic import is_off_topic
from tests.support import SHARED, read_shared_bytes

CAPTURES = sorted(SHARED.glob("serp/*/*.expected.json"))


def parse_result_page(name, body, query):
    """Run the engine's search generator with `body` as its only response."""
    provider_class = polysearch.load_classes("")[0][name]
    steps = provider_class(
        "", "", {"market": "", "contact": ""}, {"has_session_cookie": True}
    ).search(query)
    next(steps)
    with pytest.raises(StopIteration) as raised:
        steps.send(Response(200, {}, body))
    return raised.value.value


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: f"{path.parent.name}/{path.name[:-14]}")
def test_captured_page_is_parsed(env, path):
    expected = json.loads(path.read_bytes())
    name = path.parent.name
    body = read_shared_bytes(next(path.parent.glob(path.name.replace("expected.json", "*.gz"))))
    query = Query(expected["query"] or "anything")
    if expected["kind"] == "blocked":
        with pytest.raises(Blocked):
            parse_result_page(name, body, query)
        return
    if expected.get("off_topic"):
        env.add_fake_provider(name, lambda request: body)
        assert env.create_client().search(query.text).route == [(name, "off-topic")]
        results = polysearch.load_classes("")[0][name]("", "", {}, {}).read(Response(200, {}, body))
    else:
        results = parse_result_page(name, body, query)
    assert [(result.title, unquote(result.url)) for result in results] == [
        (row["title"], unquote(row["url"])) for row in expected["results"] if row["url"]
    ]
    assert sum(bool(result.text) for result in results) >= 0.8 * len(results)
    if results:
        assert is_off_topic(query.text, results) == expected.get("off_topic", False)
