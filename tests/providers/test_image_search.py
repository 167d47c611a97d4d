"""The `images` and `code` topics on the general-purpose providers."""

import pytest

import polysearch
from providers import _kit as kit
from providers._lib.http_client import session
from providers._lib.util.deadline import Deadline
from tests.providers.helpers import APIS, add_provider
from tests.support import services

IMAGE_PROVIDERS = ["brave", "serper", "searxng"]


def search_images(env, name, handler=None, **fields):
    """Run an image search, and return the provider, its unmerged results and its request."""
    server = env.start_fake_server(handler or services.make_handler(name))
    provider = polysearch.load_classes("")[0][name](services.KEY, server.url, {}, {})
    steps = provider.search(kit.Query("tides", topic="images", **fields))
    return (
        provider,
        session.HttpSession(session.TransportConfig("test"), Deadline(20)).run(steps),
        server.requests[0],
    )


@pytest.mark.parametrize("name", IMAGE_PROVIDERS)
def test_image_has_url_page_and_size(env, name):
    provider, results, _ = search_images(env, name)
    assert [
        (result.title, result.url, result.image, result.width, result.height) for result in results
    ] == [(hit.title, hit.url, f"{hit.url}.jpg", 1920, 1080) for hit in services.make_hits()]
    assert "images" in provider.applied


@pytest.mark.parametrize("name", IMAGE_PROVIDERS)
def test_no_images_is_empty(env, name):
    assert search_images(env, name, services.make_handler(name, []))[1] == []


@pytest.mark.parametrize("name", IMAGE_PROVIDERS)
def test_changed_schema_is_unreadable(env, name):
    with pytest.raises(kit.Unreadable):
        search_images(env, name, lambda request: {"items": [{"url": "https://example.org/"}]})


@pytest.mark.parametrize("name", ["brave", "serper"])
def test_max_age_is_not_sent_or_applied(env, name):
    provider, results, request = search_images(
        env, name, max_age_days=3, lang="de", sites=("example.org",)
    )
    assert results
    assert not {"freshness", "goggles", "tbs"} & set(request.fields)
    assert "lang" in provider.applied
    assert "maxAgeDays" not in provider.applied


def test_brave_reports_unsupported_options(env):
    options = {"country": "DE", "offset": 2, "safesearch": "moderate"}
    provider, _, request = search_images(env, "brave", native=options)
    assert (request.params["country"], request.params["safesearch"]) == ("DE", "strict")
    (note,) = provider.notes
    assert "offset" in note
    assert "images" in note
    assert "country" not in note
    assert "safesearch" not in note


@pytest.mark.parametrize(
    ("resolution", "expected_size"),
    [("800×600", (800, 600)), ("800 x 600", (800, 600)), ("large", (0, 0)), (None, (0, 0))],
)
def test_searxng_parses_size_and_relative_url(env, resolution, expected_size):
    row = {"url": "https://a.org/", "img_src": "//a.org/a.png", "resolution": resolution}
    (result,) = search_images(env, "searxng", lambda request: {"results": [row]})[1]
    assert (result.image, result.width, result.height) == ("https://a.org/a.png", *expected_size)


@pytest.mark.parametrize("topic", ["code", "images"])
@pytest.mark.parametrize("label", [*APIS, "wikipedia"])
def test_unsupported_topic_runs_general_search(env, label, topic):
    server = add_provider(env, label)
    client = env.create_client()
    assert client.search().ok
    assert client.search(topic=topic, providers=label.split()[:1]).ok
    general_request, topic_request = (
        (request.path, request.fields.get("params", request.fields)) for request in server.requests
    )
    assert (general_request != topic_request) == (topic == "images" and label in IMAGE_PROVIDERS)
