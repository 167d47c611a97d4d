"""The Stack Exchange, GitHub, Hacker News and arXiv readers, through `fetch_page`."""

import time

import pytest

import polysearch
from providers._lib.models.records import CallerContext
from tests.providers import site_reader_helpers
from tests.providers.site_reader_helpers import (
    BLOCKED_PAGE,
    PAGE_URLS,
    fetch_json,
    get_post_headings,
)
from tests.support.fakes import arxiv, github, hackernews, stackexchange
from tests.support.fakes.hackernews import build_post
from tests.support.html_builders import PARAGRAPHS
from tests.support.services import KEY
from tests.unit.extractors.test_pdf import build_raw_pdf, build_text_object

start_site = site_reader_helpers.start_site

PARTIAL_THREAD = f"<title>Flood</title><article>{PARAGRAPHS}</article>"
COMPLETE_THREAD = "".join(
    f"<div class=comment id=c{index}><a class=author>user{index}</a>"
    "<time datetime=2024-03-01></time>"
    f"<div class=body>{PARAGRAPHS.replace('tide', f'tide {index}')}</div></div>"
    for index in range(3)
)


def get_missing_content_notes(page):
    """Return the notes that report content missing from `page`."""
    return " ".join(note for note in page.get("notes", ()) if "not the whole page" in note)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        *((url, name) for name, url in PAGE_URLS.items()),
        ("ru.stackoverflow.com/q/1", "stackexchange"),
        ("math.meta.stackexchange.com/a/1/22", "stackexchange"),
        ("mathoverflow.net/questions/1", "stackexchange"),
        ("www.github.com/o/r.js/", "github"),
        ("github.com/o/r/pull/1?w=1", "github"),
        ("arxiv.org/pdf/hep-th/9901001v2.pdf", "arxiv"),
        ("stackoverflow.com/questions/tagged/c", None),
        ("stackoverflow.com/c/team/questions/1", None),
        ("notstackoverflow.com/questions/1", None),
        ("github.com.example.org/o/r", None),
        ("github.com/topics/tides", None),
        ("github.com/o/..", None),
        ("github.com/o/r/issues", None),
        ("github.com/o/r/pull/1/files", None),
        ("github.com/o/r/blob/main/a.py", None),
        ("news.ycombinator.com/user?id=1", None),
        ("arxiv.org/list/math/new", None),
    ],
)
def test_reader_matches_only_supported_urls(url, expected):
    classes = polysearch.load_classes("")[0]
    matching_names = [
        name for name in PAGE_URLS if classes[name]("", "", {}, {}).reads(f"https://{url}")
    ]
    assert matching_names == ([expected] if expected else [])


@pytest.mark.parametrize("keyless", [True, False])
def test_readers_follow_keyless_setting(env, keyless):
    env.update_config(keyless=keyless)
    rows = env.create_client().get_health()["providers"]
    assert ["fetch" in rows[name]["can"] for name in PAGE_URLS] == [keyless] * 4
    assert "search" not in rows["hackernews"]["can"]


@pytest.mark.parametrize("name", PAGE_URLS)
@pytest.mark.parametrize(
    ("page", "direct_outcome"), [(BLOCKED_PAGE, "page-failed"), (PARTIAL_THREAD, "ok")]
)
def test_blocked_or_partial_page_uses_api(env, start_site, name, page, direct_outcome):
    api = start_site(name, page=page)
    jina = env.add_fake_provider("jina", keyless=True)
    assert env.create_client().fetch(api.page_url).route == [
        ("direct", direct_outcome),
        (name, "ok"),
    ]
    assert not jina.requests
    assert not env.get_account(name)["spend"]


@pytest.mark.parametrize("name", ["stackexchange", "github", "hackernews"])
def test_complete_thread_skips_api(env, start_site, name):
    api = start_site(name, page=COMPLETE_THREAD)
    assert env.create_client().fetch(api.page_url).route == [("direct", "ok")]
    assert not api.requests


@pytest.mark.parametrize("name", PAGE_URLS)
def test_reader_matches_sample_url(name):
    reader = polysearch.load_classes("")[0][name]("", "", {}, {})
    assert reader.reads(reader.sample)


@pytest.mark.parametrize("name", PAGE_URLS)
def test_blank_lines_are_scanned_quickly(name):
    reader = polysearch.load_classes("")[0][name]("", "", {}, {})
    start = time.process_time()
    reader.misses(f"https://{PAGE_URLS[name]}", "## a · 2024-03-01\n" * 2 + "\n" * 60_000)
    assert time.process_time() - start < 1


def test_collapsed_thread_uses_api(start_site):
    collapsed_page = COMPLETE_THREAD.replace(
        "</div></div>", "<p>48 remaining items</p></div></div>", 1
    )
    assert fetch_json(start_site("github", page=collapsed_page))["reader"] == "github"


@pytest.mark.parametrize("name", PAGE_URLS)
@pytest.mark.parametrize(
    "api_response", [(500, {}), (200, "<p>Hello"), (200, {"other": 1}), (451, {})]
)
def test_api_failure_fails_over(env, start_site, name, api_response):
    api = start_site(name, lambda request: (404, "") if "1605" in request.path else api_response)
    env.add_fake_provider("jina", keyless=True)
    assert env.create_client().fetch(api.page_url).route[-1] == ("jina", "ok")


def test_partial_page_survives_api_failure(env, start_site):
    api = start_site("github", lambda request: (500, {}), PARTIAL_THREAD)
    paid_server = env.add_fake_provider("deepseek")
    page = fetch_json(api)
    assert page["reader"] == "direct"
    assert "may be missing" in get_missing_content_notes(page)
    assert not paid_server.requests


def test_disabled_reader_reports_partial_page(env, start_site):
    api = start_site("github", page=PARTIAL_THREAD)
    env.add_fake_provider("deepseek")
    env.configure_provider("github", enabled=False)
    assert "may be missing" in get_missing_content_notes(fetch_json(api))
    assert not api.requests


def test_partial_page_is_not_served_from_cache(env, start_site):
    api = start_site("github", page=PARTIAL_THREAD)
    env.update_config(cacheSeconds=600)
    client = env.create_client()
    service = client.service
    context = service.context.create_request(CallerContext())
    assert service.fetch_service.fetch_page(context, api.page_url, local_only=True).value
    assert not api.requests
    assert "Reply 1." in client.fetch(api.page_url).text
    assert client.fetch(api.page_url).route == []


@pytest.mark.parametrize("page", [BLOCKED_PAGE, PARTIAL_THREAD])
@pytest.mark.parametrize("query", ["token=abc", f"x={KEY}"])
def test_url_with_secret_is_not_forwarded(env, start_site, page, query):
    api = start_site("github", page=page)
    env.add_fake_provider("brave")
    assert len(env.create_client().fetch(f"{api.page_url}?{query}").route) == 1
    assert not api.requests


@pytest.mark.parametrize("status", [401, 404])
def test_private_repository_skips_api(env, start_site, status):
    api = start_site("github", page=(status, "No"))
    assert not env.create_client().fetch(api.page_url).ok
    assert not api.requests


def test_github_gets_no_query_or_token(env, start_site, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", KEY)
    api = start_site(
        "github", github.make_fetch_handler(comment_count=0, body=None), path="o/r/issues/1?q=mine"
    )
    assert get_missing_content_notes(fetch_json(api)) == ""
    assert [(request.target, request.key) for request in api.requests] == [
        ("/repos/o/r/issues/1", "")
    ]


@pytest.mark.parametrize("path", ["questions/1/a-tide", "a/8/99"])
def test_question_is_rendered(start_site, path):
    page = fetch_json(
        start_site("stackexchange", stackexchange.make_fetch_handler(answer_count=120), path=path)
    )
    assert (page["title"], page["published"]) == ('A "tide"?', "2024-03-01")
    assert get_post_headings(page) == [
        "## Zoë · 2024-03-01",
        "## bo · 2024-03-01 · 3 votes · accepted",
        "## cy · 2024-03-01 · 1 vote",
    ]
    assert "`ebb()`, see [this](https://stackoverflow.com/q/9)" in page["markdown"]
    assert "2 of its 120 answers" in get_missing_content_notes(page)


def test_deleted_question_is_page_failure(env, start_site):
    response = env.create_client().fetch(start_site("stackexchange", path="q/2").page_url)
    assert response.route[-1] == ("stackexchange", "page-failed")
    assert "deleted" in response.text


THROTTLE_ERROR = {"error_name": "throttle_violation", "error_message": "available in 1800 seconds"}


@pytest.mark.parametrize(
    ("name", "handler"),
    [
        ("stackexchange", stackexchange.make_fetch_handler(backoff=1800)),
        ("stackexchange", lambda request: (400, THROTTLE_ERROR)),
        ("github", github.make_fetch_handler(request_limit=0)),
        ("github", github.make_fetch_handler(request_limit=2)),
        ("github", lambda request: (403, {}, {"Retry-After": 1800})),
        ("hackernews", lambda request: (429, {}, {"Retry-After": 1800})),
        ("arxiv", lambda request: (429, "Rate exceeded", {"Retry-After": 1800})),
    ],
)
def test_retry_after_is_persisted(env, start_site, advance_clock, name, handler):
    api = start_site(name, handler)
    env.create_client().fetch(api.page_url)
    api.requests.clear()
    advance_clock(1700)
    assert f"{name} skipped" in env.create_client().fetch(api.page_url).text
    assert not api.requests
    advance_clock(200)
    env.create_client().fetch(api.page_url)
    assert api.requests


def test_daily_allowance_is_enforced(env, start_site, advance_clock):
    api = start_site("stackexchange", path="a/8")
    client = env.create_client()
    assert sum(client.fetch(api.page_url).ok for _ in range(52)) == 50
    assert len(api.requests) == 150
    advance_clock(86400)
    assert client.fetch(api.page_url).ok


@pytest.mark.parametrize(("request_limit", "expected_count"), [(60, 300), (2, 100), (1, 0)])
def test_omitted_comments_are_counted(start_site, request_limit, expected_count):
    page = fetch_json(
        start_site("github", github.make_fetch_handler(350, request_limit=request_limit))
    )
    assert len(get_post_headings(page)) == expected_count + 1
    assert f"first {expected_count} of its 350" in get_missing_content_notes(page)


def test_renamed_repository_is_followed(start_site):
    page = fetch_json(start_site("github", path="o/old/pull/1"))
    assert "State: merged" in page["markdown"]
    assert "Reply 1." in page["markdown"]
    assert "reviews" in get_missing_content_notes(page)
    assert page["published"] == "2024-03-01"


def test_cross_origin_redirect_is_rejected(env, start_site):
    other_server = env.start_fake_server(github.make_fetch_handler())
    api = start_site(
        "github", lambda request: (301, {}, {"Location": other_server.url + request.path})
    )
    assert not env.create_client().fetch(api.page_url).ok
    assert not other_server.requests


def test_github_post_matches_rendered_text(start_site):
    body = "<!-- template -->Use `<!-- a -->`\r\n```\r\n<!-- b -->"
    page = fetch_json(start_site("github", github.make_fetch_handler(body=body)))
    assert "\n\nUse `<!-- a -->`\n```\n<!-- b -->\n```\n\n## bo" in page["markdown"]


def test_fragment_selects_post(env, start_site):
    text = (
        env.create_client()
        .fetch(start_site("github", github.make_fetch_handler(300)).page_url + "#issuecomment-250")
        .text
    )
    assert "Reply 250." in text
    assert "Reply 249." not in text


def test_blocked_repository_returns_readme(start_site):
    assert fetch_json(start_site("github", path="o/r"))["markdown"] == "# Ébb"


def test_readable_repository_skips_api(start_site):
    assert fetch_json(start_site("github", page=PARTIAL_THREAD, path="o/r"))["reader"] == "direct"


def test_replies_follow_their_parent(start_site):
    page = fetch_json(
        start_site(
            "hackernews",
            hackernews.make_fetch_handler(
                build_post("bo", build_post("cy")), build_post(None, build_post("di"))
            ),
        )
    )
    assert get_post_headings(page) == [
        "## ada · 2024-03-01 · 3 votes",
        "## bo · 2024-03-01",
        "## cy · 2024-03-01 · reply to bo",
        "## di · 2024-03-01 · reply to a deleted post",
    ]
    assert "cy's view" in page["markdown"]
    assert not get_missing_content_notes(page)


def test_large_thread_is_truncated(start_site):
    page = fetch_json(
        start_site("hackernews", hackernews.make_fetch_handler(*[build_post("bo")] * 1500))
    )
    assert "first 1000 of its 1501" in get_missing_content_notes(page)


@pytest.mark.parametrize("paper_format", ["html", "pdf"])
def test_abstract_url_returns_paper(env, start_site, paper_format):
    paper = PARTIAL_THREAD.replace("sand", "methane")
    api = start_site(
        "arxiv", arxiv.make_fetch_handler({f"/{paper_format}/1605.08386": paper}), PARTIAL_THREAD
    )
    page = fetch_json(api)
    assert "methane" in page["markdown"]
    assert page["published"] == "2016-05"
    assert not get_missing_content_notes(page)
    assert "full was not applied" not in env.create_client().fetch(api.page_url, full=True).text


def test_paper_without_html_uses_pdf(start_site):
    pdf = (
        200,
        build_raw_pdf(build_text_object(b"(Seas of methane) Tj")),
        {"Content-Type": "application/pdf"},
    )
    page = fetch_json(
        start_site("arxiv", arxiv.make_fetch_handler({"/pdf/1605.08386": pdf}), PARTIAL_THREAD)
    )
    assert page["markdown"] == "Seas of methane"
    assert not get_missing_content_notes(page)


def test_arxiv_min_interval_is_enforced(env, start_site):
    api = start_site(
        "arxiv", arxiv.make_fetch_handler({"/html/1605.08386": PARTIAL_THREAD}), PARTIAL_THREAD
    )
    env.configure_provider("arxiv", minIntervalMs=1500)
    assert [env.create_client().fetch(api.page_url).route[-1] for _ in range(2)] == [
        ("arxiv", "ok")
    ] * 2
    assert api.requests[1].at - api.requests[0].at > 1.2


def test_unreadable_paper_returns_abstract(start_site):
    corrupt_pdf = (200, b"%PDF-1.4\n", {"Content-Type": "application/pdf"})
    page = fetch_json(
        start_site("arxiv", arxiv.make_fetch_handler({"/pdf/1605.08386": corrupt_pdf}))
    )
    assert page["markdown"] == "# Tides of Titan\n\nAda Ebb\n\nWe measure them."
    assert "only the abstract" in get_missing_content_notes(page)
    assert page["published"] == "2016-05-26"


@pytest.mark.parametrize(
    "body",
    [
        "Markup:\n\n    <!-- shown -->\n    <p>",
        "Markup:\n\n\t<!-- shown -->",
        "1. Step\n\n    ```html\n    <!-- shown -->\n    ```",
        "> ```\n> <!-- shown -->\n> ```",
        "A comment starts with <!-- and this one is not closed.\n\nNext paragraph -->",
        "Escaped: \\<!-- shown -->",
    ],
)
def test_github_retains_visible_comment_syntax(start_site, body):
    api = start_site(
        "github", github.make_fetch_handler(comment_count=0, body=f"<!-- hidden -->\n{body}")
    )
    markdown = fetch_json(api)["markdown"]
    assert body in markdown
    assert "hidden" not in markdown


@pytest.mark.parametrize("path", ["o/r", "o/r/issues/1", "o/r/pull/1"])
@pytest.mark.parametrize("site_status", [403, 429, 503])
def test_github_api_404_stops_failover(env, start_site, path, site_status):
    api = start_site("github", lambda request: (404, {}), page=(site_status, "No"), path=path)
    remote_reader = env.add_fake_provider("jina", keyless=True)
    assert "may be private" in env.create_client().fetch(api.page_url).text
    assert remote_reader.requests == []


@pytest.mark.parametrize("name", ["stackexchange", "hackernews", "arxiv"])
def test_other_api_404_fails_over(env, start_site, name):
    api = start_site(name, lambda request: (404, {}))
    env.add_fake_provider("jina", keyless=True)
    assert env.create_client().fetch(api.page_url).route[-1] == ("jina", "ok")


def test_arxiv_page_fragment_selects_the_pdf(env, start_site):
    api = start_site("arxiv", path="abs/1605.08386#page=1")
    env.create_client().fetch(api.page_url)
    assert api.requests[0].path == "/pdf/1605.08386"
