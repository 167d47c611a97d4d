"""fetch_page: fragments, unfiltered text, link limits, dates, chunks and retries."""

import json
import re

import pytest

from providers._lib.security.sanitize import CLOSE_TAG, OPEN_TAG
from providers._lib.urls.parser import normalize_user_url
from tests.support.clients import run_cli
from tests.support.html_builders import MENU, PARAGRAPHS, SENTENCE


@pytest.fixture
def start_site(env):
    env.update_config(allowPrivateNetwork=["127.0.0.1"], cacheSeconds=300)

    def start_server(response):
        return env.start_fake_server(response if callable(response) else lambda request: response)

    return start_server


def build_text_response(body, content_type="text/markdown"):
    return 200, body, {"Content-Type": content_type}


def get_content(response):
    return response.text.partition(OPEN_TAG)[2].partition(CLOSE_TAG)[0].strip()


def build_sections(count, level=2):
    return "".join(
        f"<h{level} id=s{index}>Rule {index}</h{level}>{PARAGRAPHS}" for index in range(count)
    )


@pytest.mark.parametrize(
    ("target", "fragment"),
    [
        ("<h2 id=salvage>Wrecks</h2>", "salvage"),
        ("<h2 id=user-content-salvage>Wrecks</h2>", "salvage"),
        ("<a name=打捞></a><h2>Wrecks</h2>", "%E6%89%93%E6%8D%9E"),
        ("<h2>Wrecks</h2>", "wrecks"),
        ("<h2>Wrecks</h2>", ":~:text=wrecks"),
    ],
)
def test_fragment_selects_start_offset(env, start_site, target, fragment):
    server = start_site(f"<article>{build_sections(12)}{target}{PARAGRAPHS}</article>")
    assert get_content(env.create_client().fetch(f"{server.url}/#{fragment}")).startswith(
        "## Wrecks"
    )
    assert server.requests[0].path == "/"


def test_fragments_share_one_download(env, start_site):
    server = start_site(f"<article>{build_sections(12)}</article>")
    client = env.create_client()
    assert get_content(client.fetch(f"{server.url}/#s7")).startswith("## Rule 7")
    client.fetch(f"{server.url}/#gone")
    assert len(server.requests) == 1


def test_missing_fragment_is_reported(env, start_site):
    server = start_site(f"<article>{build_sections(12)}</article>")
    assert "#fragment is not on the page" in env.create_client().fetch(f"{server.url}/#gone").text


def test_caller_fragment_overrides_redirect(env, start_site):
    redirect = (302, "", {"Location": "/new#s7"})
    server = start_site(
        lambda request: (
            redirect if request.path == "/" else f"<article>{build_sections(12)}</article>"
        )
    )
    client = env.create_client()
    assert "\n\n## Rule 7" in get_content(client.fetch(server.url))[:150]
    assert "\n\n## Rule 3" in get_content(client.fetch(f"{server.url}/#s3"))[:150]


def test_line_range_fragment(env, start_site):
    server = start_site(
        build_text_response("".join(f"line {index}\n" for index in range(1, 99)), "text/plain")
    )
    assert (
        get_content(env.create_client().fetch(f"{server.url}/a.py#L10-L12"))
        == "line 10\nline 11\nline 12"
    )


@pytest.fixture
def boilerplate_url(start_site):
    footer = "<footer><p>Registered as harbour 4471.</p></footer><p hidden>Planted.</p>"
    return start_site(f"<nav>{MENU}</nav><article>{PARAGRAPHS * 2}</article>{footer}").url


def test_full_adds_only_visible_boilerplate(env, boilerplate_url):
    client = env.create_client()
    assert "4471" not in client.fetch(boilerplate_url).text
    text = client.fetch(boilerplate_url, full=True).text
    assert "4471" in text
    assert "Department 3" in text
    assert "Planted" not in text


def test_query_searches_unfiltered_text(env, boilerplate_url):
    text = env.create_client().fetch(boilerplate_url, query="registered harbour").text
    assert "4471" in text
    assert "full=true" in text


def test_cli_full_adds_boilerplate(boilerplate_url):
    output = run_cli("fetch", boilerplate_url, "--full", "--json").stdout
    assert "4471" in json.loads(output)["markdown"]


@pytest.fixture
def link_list_url(start_site):
    paragraphs = "".join(
        f"<p>{SENTENCE}See <a href=/wiki/Some_long_name_{index}>this</a>." for index in range(50)
    )
    return start_site(
        f"<article>{paragraphs}<ul><li><a href=/download>Download</a></ul></article>"
    ).url


def test_inline_link_urls_are_omitted_first(env, link_list_url):
    text = env.create_client().fetch(link_list_url).text
    assert 0 < sum(map(len, re.findall(r"\(http[^)]*\)", text))) <= 0.15 * len(text)
    assert "/download)" in text
    assert text.count("this") == 50
    assert "links=true" in text


def test_links_option_retains_all_urls(env, link_list_url):
    text = env.create_client().fetch(link_list_url, links=True, maxChars=20_000).text
    assert text.count("/wiki/") == 50


def test_cli_retains_all_urls(link_list_url):
    assert run_cli("fetch", link_list_url).stdout.count("/wiki/") == 50


def test_published_date_is_reported(env, start_site):
    server = start_site(
        f"<meta property=article:published_time content=2019-03-04T10:00>{PARAGRAPHS}"
    )
    assert "Published: 2019-03-04" in env.create_client().fetch(server.url).text
    assert json.loads(run_cli("fetch", server.url, "--json").stdout)["published"] == "2019-03-04"


@pytest.mark.parametrize("size", [600, 1300, 3000])
def test_chunks_are_self_contained(env, start_site, size):
    code = "```py\n" + "".join(f"# step {index}\n" for index in range(200)) + "```\n\n"
    table = "| Port | Depth |\n| --- | --- |\n" + "".join(
        f"| P{index} | {index} |\n" for index in range(200)
    )
    page = "".join(
        f"## Part {index}\n\n{SENTENCE * (index % 3)}Short {index}.\n\n" for index in range(30)
    )
    server = start_site(build_text_response(page + code + table))
    client = env.create_client()
    offset = 0
    lines = set()
    while offset is not None:
        response = client.fetch(server.url, offset=offset, maxChars=size)
        chunk = get_content(response)
        assert len(response.text) <= size
        assert chunk.count("```") % 2 == 0
        assert not chunk.split("\n")[-1].startswith("## ")
        assert "| P" not in chunk or "| Port | Depth |" in chunk
        lines.update(chunk.split("\n"))
        match = re.search(r"offset=(\d+)", response.text)
        offset = int(match[1]) if match else None
    assert lines >= set((code + table).split("\n")) - {""}


def test_long_outline_retains_top_levels(env, start_site):
    server = start_site(
        "".join(f"<h2>Book {index}</h2>{build_sections(20, 3)}" for index in range(8))
    )
    text = env.create_client().fetch(server.url).text
    assert all(f"## Book {index}\n" in text for index in range(8))
    assert "160 subheadings omitted" in text


def test_offset_after_cache_miss_is_reported(env, start_site):
    server = start_site(build_sections(12))
    client = env.create_client()
    assert "refetched" in client.fetch(server.url, offset=9000).text
    assert "refetched" not in client.fetch(server.url, offset=9000).text


@pytest.mark.parametrize(
    "raw_url", ["`https://a.org/x_(y)`", "[the page](https://a.org/x_(y))", "<a.org/x_(y)>"]
)
def test_markdown_wrapped_url_is_normalized(raw_url):
    assert normalize_user_url(raw_url) == "https://a.org/x_(y)"


@pytest.mark.parametrize(
    ("header", "rejected_value", "status"),
    [("Accept", "markdown", 406), ("Accept", "markdown", 404), ("User-Agent", "Mozilla", 403)],
)
def test_rejected_request_retries_plain_headers(env, start_site, header, rejected_value, status):
    server = start_site(
        lambda request: (status, "") if rejected_value in request.headers[header] else PARAGRAPHS
    )
    assert SENTENCE.strip() in env.create_client().fetch(server.url).text
    assert [request.headers["User-Agent"][:10] for request in server.requests] == [
        "Mozilla/5.",
        "polysearch",
    ]


@pytest.mark.parametrize("status", [401, 429])
def test_auth_and_rate_limit_are_not_retried(env, start_site, status):
    server = start_site((status, ""))
    assert not env.create_client().fetch(server.url).ok
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "redirect",
    [
        (302, "", {"Location": "/login"}),
        (200, "<p>Wait.</p>", {"Refresh": "0; url=/login"}),
        "<script>location.replace('/login')</script>",
    ],
)
def test_redirect_url_is_reported(env, start_site, redirect):
    server = start_site(lambda request: PARAGRAPHS if request.path == "/login" else redirect)
    assert (
        f"Found at: {server.url}/login" in env.create_client().fetch(f"{server.url}/account").text
    )


def test_early_hints_are_skipped(env, start_site):
    def send_early_hints(handler):
        interim_responses = (
            b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
        )
        head = f"HTTP/1.1 200 OK\r\nContent-Length: {len(PARAGRAPHS)}\r\n\r\n"
        handler.wfile.write(interim_responses + (head + PARAGRAPHS).encode())

    assert (
        SENTENCE.strip()
        in env.create_client().fetch(start_site(lambda request: send_early_hints).url).text
    )


def test_base_url_with_endpoint_gets_hint(env):
    env.configure_provider(
        "searxng", baseUrl=env.start_fake_server(lambda request: (404, "")).url + "/search"
    )
    assert "remove /search from the end of baseUrl" in env.create_client().search().text


def test_full_reports_unfiltered_omissions(env, start_site):
    html = f"{PARAGRAPHS}<nav>{'<a>Berth</a>' * 61_000}</nav><p>The end.</p>"
    server = start_site(build_text_response(html, "text/html"))
    client = env.create_client()
    assert "not the whole page" not in client.fetch(server.url).text
    assert "not the whole page: the HTML exceeds" in client.fetch(server.url, full=True).text
