"""Each branch of the result parsers, on small synthetic pages and responses."""

import base64
import re
import time
from typing import NamedTuple
from urllib.parse import quote

import pytest

from tests.providers.helpers import get_outcomes, make_static_handler, make_tool_handler
from tests.support import fake_proxy
from tests.support.fakes.brave import build_brave_error

URL = "https://harbour.example/tides"
OTHER_URL = "https://coast.example/moon"
TITLE = "Tide tables"
SNIPPET = "Slack water lasts an hour."
ENGINES = ["bing", "duckduckgo", "baidu", "sogou"]
ENTRY_PATTERN = r"(?m)^\d+\. (.*?)(?: \((\d{4}[-\d]*)\))?\n(\S+)$(?:\n(?!\d+\. |</)(.*))?"


class Entry(NamedTuple):
    title: str = TITLE
    url: str = URL
    snippet: str = SNIPPET
    date: str = ""


def parse_entries(response):
    entries = re.findall(ENTRY_PATTERN, response.text)
    return [Entry(title, url, snippet, date) for title, date, url, snippet in entries]


def run_search(env, name, response, query="tide tables", **settings):
    env.add_fake_provider(name, make_static_handler(response), **settings)
    return env.create_client().search(query, providers=[name])


def parametrize_cases(names, table):
    """Parametrize a test with the values of `table`, using its keys as IDs."""
    return pytest.mark.parametrize(names, table.values(), ids=table)


def build_link(href=URL, title=TITLE):
    return f'<a href="{href}">{title}</a>'


def build_minimal_page(name, snippet=SNIPPET):
    """Return the engine's minimal result page, with one result."""
    return {
        "bing": build_bing_page(build_bing_item(body=f'<p class="b_lineclamp2">{snippet}</p>')),
        "duckduckgo": build_duckduckgo_item(snippet=snippet),
        "baidu": build_baidu_page(
            build_baidu_item(body=f'<div class="c-abstract">{snippet}</div>')
        ),
        "sogou": build_sogou_item(body=f'<p class="space-txt">{snippet}</p>'),
    }[name]


# Bing

BING_CAPTION = f'<div class="b_caption"><p>{SNIPPET}</p></div>'


def build_bing_item(href=URL, body=BING_CAPTION, heading=None, css_class="b_algo"):
    badge = '<a class="tilk" href="https://harbour.example/">Harbour</a>'
    return f'<li class="{css_class}">{badge}{heading or f"<h2>{build_link(href)}</h2>"}{body}</li>'


def build_bing_page(*items):
    return f'<form id="sb_form"></form><ol id="b_results">{"".join(items)}</ol>'


def wrap_bing_link(url, prefix="https://www.bing.com/ck/a?!&amp;&amp;p=7f&amp;"):
    return f"{prefix}u=a1{base64.urlsafe_b64encode(url.encode()).decode().rstrip('=')}&amp;ntb=1"


@pytest.mark.parametrize(
    "url", [URL, URL + "1", URL + "12", URL + "?q=~~~~~~&r=??????", URL + "/潮汐", URL + "/a%2Fb"]
)
def test_bing_decodes_wrapped_link(env, url):
    assert parse_entries(
        run_search(env, "bing", build_bing_page(build_bing_item(wrap_bing_link(url))))
    ) == [Entry(url=url)]


@pytest.mark.parametrize("prefix", ["/ck/a?", "/ck/a?p=1&amp;", "http://cn.bing.com/ck/a?"])
def test_bing_unwraps_regional_links(env, prefix):
    assert parse_entries(
        run_search(env, "bing", build_bing_page(build_bing_item(wrap_bing_link(URL, prefix))))
    ) == [Entry()]


@parametrize_cases(
    "item",
    {
        "heading inside its link": build_bing_item(heading=build_link(title=f"<h2>{TITLE}</h2>")),
        "highlights": build_bing_item(
            heading=f"<h2>{build_link(title='<b>Tide</b> table<b>s</b>')}</h2>"
        ),
        "clamped snippet": build_bing_item(body=f'<p class="b_lineclamp3">{SNIPPET}</p>'),
        "clamped snippet before a caption": build_bing_item(
            body=f'<div class="b_caption"><p>Menu</p><p class="b_lineclamp4">{SNIPPET}</p></div>'
        ),
        "caption beside other text": build_bing_item(
            body=f'<p>Menu</p><div class="b_caption"><cite>harbour</cite><p>{SNIPPET}</p></div>'
        ),
        "badge in the snippet": build_bing_item(
            body=f'<p class="b_lineclamp2"><span class="algoSlug_icon">WEB</span>{SNIPPET}</p>'
        ),
    },
)
def test_bing_layouts_parse_equally(env, item):
    assert parse_entries(run_search(env, "bing", build_bing_page(item))) == [Entry()]


BING_NON_RESULTS = {
    "ad block": build_bing_item(OTHER_URL, css_class="b_ad"),
    "answer card": build_bing_item(OTHER_URL, css_class="b_ans"),
    "ad link": build_bing_item("https://www.bing.com/aclick?ld=1"),
    "wrapped ad link": build_bing_item(wrap_bing_link("https://www.bing.com/aclick?ld=1")),
    "wrapped link to another tab": build_bing_item(wrap_bing_link("/videos/search?q=tides")),
    "wrapper without a destination": build_bing_item("https://www.bing.com/ck/a?p=1"),
    "wrapper that is not base64": build_bing_item("https://www.bing.com/ck/a?u=a1A"),
    "wrapper that is not text": build_bing_item("https://www.bing.com/ck/a?u=a1____"),
    "no heading": build_bing_item(heading=build_link(OTHER_URL)),
    "heading without a link": build_bing_item(heading="<h2>Tide tables nearby</h2>"),
}


# DuckDuckGo


def build_duckduckgo_item(
    href=URL, snippet=SNIPPET, extras="harbour.example", css_class="web-result"
):
    return (
        f'<div class="result {css_class}"><h2><a class="result__a" href="{href}">{TITLE}</a></h2>'
        f'<div class="result__extras__url">{extras}</div>'
        f'<a class="result__snippet">{snippet}</a></div>'
    )


def build_duckduckgo_lite_item(href=URL, snippet=SNIPPET, extras="", css_class=""):
    return (
        f"<tr class='{css_class}'><td><a class='result-link' href='{href}'>{TITLE}</a></td></tr>"
        f"<tr><td class='result-snippet'>{snippet}</td></tr>"
        f"<tr><td><span class='timestamp'>{extras}</span></td></tr>"
    )


DUCKDUCKGO_LAYOUTS = parametrize_cases(
    "item", {"html": build_duckduckgo_item, "lite": build_duckduckgo_lite_item}
)


@DUCKDUCKGO_LAYOUTS
@pytest.mark.parametrize(
    "host", ["", "//duckduckgo.com", "https://duckduckgo.com", "http://html.duckduckgo.com"]
)
def test_duckduckgo_decodes_link_once(env, item, host):
    url = URL + "?port=a%26b&day=2"
    page = item(f"{host}/l/?uddg={quote(url, '')}&amp;rut=9c")
    assert parse_entries(run_search(env, "duckduckgo", page)) == [Entry(url=url)]


@DUCKDUCKGO_LAYOUTS
def test_duckduckgo_fields_are_per_result(env, item):
    page = item() + item(
        OTHER_URL, "The <b>moon</b> pulls.", "coast.example 2024-03-09T00:00:00.000"
    )
    assert parse_entries(run_search(env, "duckduckgo", f"<table>{page}</table>")) == [
        Entry(),
        Entry(url=OTHER_URL, snippet="The moon pulls.", date="2024-03-09"),
    ]


def test_duckduckgo_ignores_date_in_url(env):
    page = build_duckduckgo_item(extras="harbour.example/2019-05-04/tides")
    assert parse_entries(run_search(env, "duckduckgo", page)) == [Entry()]


DUCKDUCKGO_NON_RESULTS = {
    "ad": build_duckduckgo_item(OTHER_URL, "Buy a boat.", "2020-01-02T00:00", "result--ad"),
    "lite ad": build_duckduckgo_lite_item(OTHER_URL, "Buy a boat.", css_class="result-sponsored"),
    "ad link": build_duckduckgo_item("https://duckduckgo.com/y.js?ad=1"),
    "wrapped ad link": build_duckduckgo_item(
        "/l/?uddg=" + quote("https://duckduckgo.com/y.js?ad=1", "")
    ),
    "wrapper without a destination": build_duckduckgo_item("https://duckduckgo.com/l/?rut=9c"),
    "link to another search": build_duckduckgo_item("/html/?q=moon"),
}


def test_duckduckgo_ignores_orphan_fields(env):
    orphan_fields = (
        '<a class="result__snippet">Stray.</a><span class="timestamp">2020-01-02T00</span>'
    )
    assert parse_entries(
        run_search(env, "duckduckgo", orphan_fields + build_duckduckgo_item())
    ) == [Entry()]


# Baidu

BAIDU_ABSTRACT = f'<div class="c-abstract">{SNIPPET}</div>'
BAIDU_REDIRECT_LINK = build_link("http://www.baidu.com/link?url=x1")


def build_baidu_item(
    mu=URL, body=BAIDU_ABSTRACT, heading=f"<h3>{BAIDU_REDIRECT_LINK}</h3>", css_class="result"
):
    return f'<div class="{css_class} c-container" mu="{mu}">{heading}{body}</div>'


def build_baidu_page(*items):
    return f'<div id="content_left">{"".join(items)}</div>'


@parametrize_cases(
    "item",
    {
        "summary": build_baidu_item(body=f'<span class="line summary-text_9zQ">{SNIPPET}</span>'),
        "older summary": build_baidu_item(body=f'<span class="content-right_4kP">{SNIPPET}</span>'),
        "abstract": build_baidu_item(),
        "badge beside the title": build_baidu_item(
            heading=f"<h3>{BAIDU_REDIRECT_LINK}<span>官方</span></h3>"
        ),
        "heading without a link": build_baidu_item(heading=f"<h3>{TITLE}</h3>"),
    },
)
def test_baidu_layouts_parse_equally(env, item):
    assert parse_entries(run_search(env, "baidu", build_baidu_page(item))) == [Entry()]


@pytest.mark.parametrize(
    ("date_element", "prefix", "date"),
    [
        ('<span class="prefix-time_7b">2023年8月5日</span>', "", "2023-08-05"),
        ('<span class="c-color-gray2">2023年8月5日</span>', "", "2023-08-05"),
        ('<span class="c-color-gray2">港务局</span>', "", ""),
        ('<span class="c-color-gray2">2023年8月5日</span>', "2024年1月2日 ", "2024-01-02"),
    ],
)
def test_baidu_prefers_snippet_date(env, date_element, prefix, date):
    page = build_baidu_page(
        build_baidu_item(body=f'{date_element}<div class="c-abstract">{prefix}{SNIPPET}</div>')
    )
    assert parse_entries(run_search(env, "baidu", page)) == [Entry(date=date)]


BAIDU_NON_RESULTS = {
    "ad": f'<div class="result EC_result c-container"><h3>{build_link(OTHER_URL)}</h3></div>',
    "widget": build_baidu_item(OTHER_URL, css_class="result-op"),
    "null destination": build_baidu_item("null"),
    "no heading": build_baidu_item(OTHER_URL, heading=""),
}


def test_baidu_fetches_cookie_once(env):
    server = env.add_fake_provider("baidu")
    client = env.create_client()
    assert [client.search(query).route for query in ("潮汐", "月相")] == [[("baidu", "ok")]] * 2
    assert [(request.path, request.headers["Cookie"]) for request in server.requests] == [
        ("/", None),
        ("/s", "BAIDUID=1"),
        ("/s", "BAIDUID=1"),
    ]


# Sogou

SOGOU_SNIPPET = f'<p class="space-txt">{SNIPPET}</p>'


def build_sogou_item(
    href="/link?url=x1", data=URL, body=SOGOU_SNIPPET, css_class="vrwrap", heading="vr-title"
):
    title = build_link(href, "<em><!--on-->Tide<!--off--></em> tables")
    source = f'<div class="r-sech" data-url="{data}"></div>'
    return f'<div class="{css_class}"><h3 class="{heading}">{title}</h3>{body}{source}</div>'


@parametrize_cases(
    "item",
    {
        "relative redirect": build_sogou_item(),
        "absolute redirect": build_sogou_item("https://www.sogou.com/link?url=x1"),
        "direct link with a tracking URL": build_sogou_item(URL, "https://counter.example/1"),
        "second snippet class": build_sogou_item(
            body=f'<p class="ft">Menu<p class="fz-mid">{SNIPPET}</p>'
        ),
        "both snippet classes": build_sogou_item(body=f'<p class="fz-mid">Menu</p>{SOGOU_SNIPPET}'),
        "older layout": build_sogou_item(
            body=f'<div class="ft">{SNIPPET}</div>', css_class="rb", heading="pt"
        ),
    },
)
def test_sogou_layouts_parse_equally(env, item):
    assert parse_entries(run_search(env, "sogou", item)) == [Entry()]


SOGOU_NON_RESULTS = {
    "ad": build_sogou_item(data=OTHER_URL, css_class="vrwrap biz_rb"),
    "inside an ad block": (
        f'<div class="sponsored_top"><div>{build_sogou_item(data=OTHER_URL)}</div></div>'
    ),
    "card": build_sogou_item(data=OTHER_URL, heading="card-title"),
    "side box": build_sogou_item(data=OTHER_URL, css_class="hintBox"),
    "redirect without a destination": build_sogou_item(data=""),
    "heading without a link": '<div class="vrwrap"><h3 class="vr-title">Tides</h3></div>',
}


# All engines

NON_RESULT_CASES = {
    f"{name} {label}": (name, build_page(item), build_page(first_item + item + last_item))
    for name, table, build_page, first_item, last_item in [
        ("bing", BING_NON_RESULTS, build_bing_page, build_bing_item(), build_bing_item(URL + "2")),
        (
            "duckduckgo",
            DUCKDUCKGO_NON_RESULTS,
            str,
            build_duckduckgo_item(),
            build_duckduckgo_item(URL + "2"),
        ),
        (
            "baidu",
            BAIDU_NON_RESULTS,
            build_baidu_page,
            build_baidu_item(),
            build_baidu_item(URL + "2"),
        ),
        ("sogou", SOGOU_NON_RESULTS, str, build_sogou_item(), build_sogou_item(data=URL + "2")),
    ]
    for label, item in table.items()
}


@parametrize_cases(("name", "page_without_results", "page_with_results"), NON_RESULT_CASES)
def test_non_result_items_are_dropped(env, name, page_without_results, page_with_results):
    assert parse_entries(run_search(env, name, page_with_results)) == [
        Entry(),
        Entry(url=URL + "2"),
    ]
    # Merging also drops invalid URLs, so only the outcome shows that the parser dropped the item.
    assert get_outcomes(run_search(env, name, page_without_results)) == {"unreadable"}


@parametrize_cases(
    ("name", "sidebar_item"),
    {"bing": ("bing", build_bing_item(OTHER_URL)), "baidu": ("baidu", build_baidu_item(OTHER_URL))},
)
def test_items_outside_main_list_are_dropped(env, name, sidebar_item):
    assert parse_entries(
        run_search(env, name, f"<aside>{sidebar_item}</aside>{build_minimal_page(name)}")
    ) == [Entry()]


@parametrize_cases(
    ("name", "page"),
    {
        "bing": ("bing", build_bing_page(build_bing_item(body=""))),
        "bing, bare caption": (
            "bing",
            build_bing_page(build_bing_item(body='<div class="b_caption"></div>')),
        ),
        "duckduckgo": ("duckduckgo", f'<a class="result__a" href="{URL}">{TITLE}</a>'),
        "baidu": ("baidu", build_baidu_page(build_baidu_item(body=""))),
        "sogou": ("sogou", build_sogou_item(body="")),
    },
)
def test_snippet_is_optional(env, name, page):
    assert parse_entries(run_search(env, name, page)) == [Entry(snippet="")]


@pytest.mark.parametrize(
    ("name", "prefix", "date"),
    [
        ("bing", "Mar 9, 2024&nbsp;· ", "2024-03-09"),
        ("bing", "9 March 2024 — ", "2024-03-09"),
        ("bing", "September 19, 2024 ... ", "2024-09-19"),
        ("bing", "2024-03-09 … ", "2024-03-09"),
        ("bing", "Mar 2024 - ", "2024-03"),
        ("bing", "2024年3月9日 · ", "2024-03-09"),
        ("baidu", "2024年3月9日", "2024-03-09"),
        ("sogou", "2024年3月9日-", "2024-03-09"),
    ],
)
def test_leading_date_is_extracted(env, name, prefix, date):
    assert parse_entries(run_search(env, name, build_minimal_page(name, prefix + SNIPPET))) == [
        Entry(date=date)
    ]


@pytest.mark.parametrize("prefix", ["3 days ago · ", "3天前 - ", "3天前"])
def test_relative_date_is_resolved(env, advance_clock, prefix):
    advance_clock(1_718_452_800 - time.time())  # noon on 15 June 2024
    assert parse_entries(run_search(env, "bing", build_minimal_page("bing", prefix + SNIPPET))) == [
        Entry(date="2024-06-12")
    ]


@pytest.mark.parametrize(
    "prefix", ["May 2020 was wet - ", "2024 - ", "Pier 12 · ", "Feb 31, 2024 · ", "Mar 9, 2024 "]
)
def test_non_date_prefix_stays_in_snippet(env, prefix):
    response = run_search(env, "bing", build_minimal_page("bing", prefix + SNIPPET))
    assert parse_entries(response) == [Entry(snippet=prefix + SNIPPET)]


BAIDU_CHALLENGE = build_link("https://wappass.baidu.com/static/captcha/check.html", "继续")
MARKERS = [
    ("bing", build_bing_page('<li class="b_no">Nothing.</li>'), "empty"),
    ("bing", '<div id="turnstile-widget"></div>', "blocked"),
    ("bing", '<div class="captcha"></div>', "blocked"),
    ("bing", '<form id="sb_form"></form>', "blocked"),
    ("bing", build_bing_page(), "unreadable"),
    ("bing", "<p>b_no turnstile-widget captcha</p>", "unreadable"),
    ("duckduckgo", '<div class="no-results"></div>', "empty"),
    ("duckduckgo", '<div class="result result--no-result"></div>', "empty"),
    ("duckduckgo", '<div class="no-results"></div><form id="challenge-form"></form>', "empty"),
    ("duckduckgo", '<form id="challenge-form"></form>', "blocked"),
    ("duckduckgo", '<div class="anomaly-modal__modal"></div>', "blocked"),
    ("baidu", '<div class="content_none"></div>', "empty"),
    ("baidu", '<div class="nors"></div>', "empty"),
    ("baidu", "<title>请完成安全验证</title>", "blocked"),
    ("baidu", BAIDU_CHALLENGE, "blocked"),
    ("baidu", f"<title>潮汐</title>{build_link(OTHER_URL, '安全验证')}", "unreadable"),
    ("sogou", '<form id="seccodeForm"></form>', "blocked"),
    ("sogou", "<p>验证码 seccodeForm</p>", "unreadable"),
]


@pytest.mark.parametrize(("name", "page", "outcome"), MARKERS)
def test_page_is_classified_by_markers(env, name, page, outcome):
    assert get_outcomes(run_search(env, name, page)) == {outcome}


@pytest.mark.parametrize("name", ENGINES)
def test_results_override_markers(env, name):
    markers = "".join(page for engine, page, _ in MARKERS if engine == name)
    assert parse_entries(run_search(env, name, build_minimal_page(name) + markers)) == [Entry()]


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        *((status, "blocked") for status in (202, 403, 429)),
        *((status, "transient") for status in (408, 500)),
        *((status, "unreadable") for status in (302, 400, 404)),
    ],
)
def test_error_status_overrides_results(env, status, outcome):
    assert get_outcomes(run_search(env, "bing", (status, build_minimal_page("bing")))) == {outcome}


def test_bing_rejects_off_topic_results(env):
    response = run_search(env, "bing", build_minimal_page("bing"), "sourdough starter recipe")
    assert (get_outcomes(response), parse_entries(response)) == ({"off-topic"}, [])


def test_declared_charset_is_used(env):
    page = build_minimal_page("sogou", "今晚有大潮。").encode("gbk")
    response = run_search(env, "sogou", (200, page, {"Content-Type": "text/html; charset=gbk"}))
    assert parse_entries(response) == [Entry(snippet="今晚有大潮。")]


@pytest.mark.parametrize(
    ("name", "target", "is_followed"),
    [
        ("bing", "/moved", True),
        ("bing", "/moved?q=captcha", True),
        ("bing", "http://cn.bing.com/moved", True),
        ("bing", "http://bing.com/moved", True),
        ("duckduckgo", "http://lite.duckduckgo.com/moved", True),
        ("baidu", "http://m.baidu.com/moved", True),
        ("sogou", "http://m.sogou.com/moved", True),
        ("bing", "http://elsewhere.example/moved", False),
        ("bing", "http://notbing.com/moved", False),
        ("bing", "http://bing.com.elsewhere.example/moved", False),
        ("bing", "/captcha/moved", False),
        ("baidu", "http://wappass.baidu.com/moved", False),
        ("baidu", "/captcha/moved", False),
        ("sogou", "/antispider/moved", False),
    ],
)
def test_redirect_target_is_validated(env, name, target, is_followed):
    def handle_request(request):
        return (
            build_minimal_page(name)
            if request.path.endswith("/moved")
            else (302, "", {"Location": target})
        )

    server = env.add_fake_provider(name, handle_request)
    # The proxy forwards every host name to the fake server.
    env.update_config(proxy=env.close_at_exit(fake_proxy.start_proxy(ports={80: server.port})).url)
    assert env.create_client().search().route == [(name, "ok" if is_followed else "blocked")]
    assert server.requests[-1].path.endswith("/moved") == is_followed


@pytest.mark.parametrize(("redirect_count", "outcome"), [(3, "ok"), (4, "blocked")])
def test_redirect_limit_is_three(env, redirect_count, outcome):
    responses = iter(
        [
            *((302, "", {"Location": f"/{index}"}) for index in range(redirect_count)),
            build_minimal_page("bing"),
        ]
    )
    assert get_outcomes(run_search(env, "bing", lambda request: next(responses))) == {outcome}


def test_cookies_are_per_engine(env):
    bing = env.add_fake_provider(
        "bing", lambda request: (200, build_minimal_page("bing"), {"Set-Cookie": "visit=1"})
    )
    sogou = env.add_fake_provider("sogou")
    client = env.create_client()
    for name in ("bing", "sogou", "bing"):
        client.search(providers=[name])
    assert [request.headers["Cookie"] for request in bing.requests + sogou.requests] == [
        None,
        "visit=1",
        None,
    ]


@pytest.mark.parametrize(
    ("name", "lang", "expected_language", "host"),
    [
        ("bing", "en", "en-US,", "www.bing.com"),
        ("duckduckgo", "de", "de,", "html.duckduckgo.com"),
        ("sogou", "en", "zh-CN,", "www.sogou.com"),
    ],
)
def test_browser_headers_are_sent(env, name, lang, expected_language, host):
    server = env.add_fake_provider(name)
    env.create_client().search(lang=lang)
    headers = server.requests[0].headers
    assert headers["Accept-Language"].startswith(expected_language)
    assert headers["Referer"] == f"https://{host}/"
    assert headers["User-Agent"].startswith("Mozilla/")


@pytest.mark.parametrize("challenge", [(403, ""), '<form id="seccodeForm"></form>'])
def test_challenge_uses_engine_cooldown(env, advance_clock, challenge):
    server = env.add_fake_provider("sogou", lambda request: challenge)
    assert count_requests_after(env, server, advance_clock, 0, 240, 120) == [1, 1, 2]


def count_requests_after(env, server, advance_clock, *delays):
    """Advance the clock by each delay and search; return the cumulative request counts."""
    counts = []
    for seconds in delays:
        advance_clock(seconds)
        env.create_client().search()
        counts.append(len(server.requests))
    return counts


# Wikipedia


def build_wikipedia_body(*rows):
    return {"query": {"search": list(rows)}}


@pytest.mark.parametrize(
    ("title", "slug"),
    [
        ("Tide table", "Tide_table"),
        ("Ebb (tide), low/high: a list", "Ebb_(tide),_low/high:_a_list"),
        ("Why tides? 100% C#", "Why_tides%3F_100%25_C%23"),
        ("Marée", "Mar%C3%A9e"),
    ],
)
def test_wikipedia_builds_url_from_title(env, title, slug):
    response = run_search(
        env, "wikipedia", build_wikipedia_body({"title": title, "snippet": SNIPPET})
    )
    assert parse_entries(response) == [Entry(title, f"https://en.wikipedia.org/wiki/{slug}")]


def test_wikipedia_url_uses_requested_language(env):
    env.add_fake_provider("wikipedia", lambda request: build_wikipedia_body({"title": "Ebbe"}))
    response = env.create_client().search(lang="de")
    assert parse_entries(response) == [Entry("Ebbe", "https://de.wikipedia.org/wiki/Ebbe", "")]


def test_wikipedia_omits_markup_and_edit_time(env):
    snippet = '<span class="searchmatch">Tide</span>s ebb &amp; flow.'
    row = {"title": "Tide", "snippet": snippet, "timestamp": "2024-03-09T10:00:00Z"}
    assert parse_entries(run_search(env, "wikipedia", build_wikipedia_body(row))) == [
        Entry("Tide", "https://en.wikipedia.org/wiki/Tide", "Tides ebb & flow.")
    ]


def test_wikipedia_omits_untitled_rows(env):
    response = run_search(
        env, "wikipedia", build_wikipedia_body({"snippet": SNIPPET}, {"title": "Tide"})
    )
    assert parse_entries(response) == [Entry("Tide", "https://en.wikipedia.org/wiki/Tide", "")]


def test_wikipedia_403_is_blocked(env):
    assert get_outcomes(run_search(env, "wikipedia", (403, "Slow down."))) == {"blocked"}


def test_wikipedia_user_agent_has_contact(env):
    server = env.add_fake_provider("wikipedia", contact="zoë@harbour.example")
    env.create_client().search()
    assert "(zo%C3%AB@harbour.example)" in server.requests[0].headers["User-Agent"]


# Keyless Exa

EXA_HEADER = f"Title: {TITLE}\nURL: {URL}"


def search_exa(env, text):
    return run_search(env, "exa", make_tool_handler(text), keyless=True)


@parametrize_cases(
    ("block", "expected"),
    {
        "highlights": (f"{EXA_HEADER}\nHighlights:\n{SNIPPET}", Entry()),
        "text": (f"{EXA_HEADER}\nText: {SNIPPET}", Entry()),
        "no label": (f"\n{EXA_HEADER}\n{SNIPPET}", Entry()),
        "URL only": (EXA_HEADER, Entry(snippet="")),
        "unknown date": (f"{EXA_HEADER}\nPublished: N/A\nAuthor: N/A\nText: {SNIPPET}", Entry()),
        "author first": (
            f"{EXA_HEADER}\nAuthor: A. Pilot\nPublished: 2024-03-09T00:00:00Z\nText: {SNIPPET}",
            Entry(date="2024-03-09"),
        ),
        "unknown title": (f"Title: N/A\nURL: {URL}\nText: {SNIPPET}", Entry("harbour.example")),
    },
)
def test_exa_block_fields_are_optional(env, block, expected):
    assert parse_entries(search_exa(env, block)) == [expected]


@pytest.mark.parametrize("separator", ["\n---\n", "\n\n---\n\n"])
def test_exa_splits_only_before_result_header(env, separator):
    text = separator.join(
        [f"{EXA_HEADER}\nText: Ebb.", "Title: Flood.", f"Title: Moon\nURL: {OTHER_URL}"]
    )
    first, second = parse_entries(search_exa(env, text))
    assert "Ebb." in first.snippet
    assert "Flood." in first.snippet
    assert second == Entry("Moon", OTHER_URL, "")


# xAI


def build_xai_body(text, annotations=(), **fields):
    part = {"type": "output_text", "text": text, "annotations": list(annotations)}
    return {"output": [{"type": "message", "content": [part]}], **fields}


def test_xai_snippet_is_citing_sentence(env):
    url_with_parentheses = "https://coast.example/Ebb_(tide)"
    response = run_search(
        env,
        "xai",
        build_xai_body(f"Tides turn.[[1]]({URL}) Ebb follows.[[12]]({url_with_parentheses})"),
    )
    first, second = parse_entries(response)
    assert (first.url, second.url) == (URL, url_with_parentheses)
    assert re.fullmatch(r"Grok[^.]*Tides turn\.", first.snippet)
    assert re.fullmatch(r"Grok[^.]*Ebb follows\.", second.snippet)
    assert f"Tides turn. ({URL}) Ebb follows. ({url_with_parentheses})" in response.text


def test_xai_adjacent_citation_has_no_snippet(env):
    response = run_search(env, "xai", build_xai_body(f"Tides turn.[[1]]({URL}) [[2]]({OTHER_URL})"))
    assert parse_entries(response)[1] == Entry("coast.example", OTHER_URL, "")


def test_xai_truncates_start_of_long_claim(env):
    response = run_search(
        env, "xai", build_xai_body(f"Opening. {'And so on, ' * 50}tides turn.[[1]]({URL})")
    )
    [source] = parse_entries(response)
    assert "tides turn." in source.snippet
    assert "Opening" not in source.snippet


@pytest.mark.parametrize(
    ("raw_title", "title"), [(TITLE, TITLE), ("1", "harbour.example"), (None, "harbour.example")]
)
def test_xai_title_defaults_to_host(env, raw_title, title):
    response = run_search(
        env, "xai", build_xai_body("Tides turn.", [{"url": URL, "title": raw_title}])
    )
    assert parse_entries(response) == [Entry(title, snippet="")]


def test_xai_source_order(env):
    third_url = "https://pier.example/log"
    body = build_xai_body(
        f"Tides turn.[[1]]({OTHER_URL})", [{"url": URL}], citations=[third_url, OTHER_URL, URL]
    )
    assert [result.url for result in parse_entries(run_search(env, "xai", body))] == [
        URL,
        OTHER_URL,
        third_url,
    ]


def test_xai_parses_messages_not_reasoning(env):
    reasoning_item = {
        "type": "reasoning",
        "content": [{"text": "Musing.[[1]](https://pier.example/)"}],
    }
    messages = [build_xai_body(f"Tides turn.[[1]]({url})")["output"][0] for url in (URL, OTHER_URL)]
    response = run_search(env, "xai", {"output": [reasoning_item, *messages]})
    assert [result.url for result in parse_entries(response)] == [URL, OTHER_URL]


def test_xai_answer_without_citations_is_empty(env):
    response = run_search(env, "xai", build_xai_body("Tides turn."))
    assert get_outcomes(response) == {"empty"}
    assert "Tides turn" not in response.text


# Brave


def call_llm_context(env, handler):
    env.add_fake_provider("brave", handler, toolPolicy={"allow": ["*"]})
    return env.create_client().call_tool(
        "brave_llm_context", query="tide tables", maximum_number_of_tokens=2048
    )


@pytest.mark.parametrize(
    ("sources", "date"),
    [
        ({URL: {"age": ["Saturday, March 9, 2024", "2024-03-09", "9 days ago"]}}, "2024-03-09"),
        ({URL: {"age": ["9 days ago"]}}, ""),
        ({URL: {"age": None}}, ""),
        ({OTHER_URL: {"age": ["2024-03-09"]}}, ""),
        (None, ""),
    ],
)
def test_brave_context_is_parsed(env, sources, date):
    row = {"title": TITLE, "url": URL, "snippets": ["Tides ebb.", "Tides flow."]}
    response = call_llm_context(
        env, lambda request: {"grounding": {"generic": [row]}, "sources": sources}
    )
    assert parse_entries(response) == [Entry(snippet="Tides ebb. Tides flow.", date=date)]


def test_brave_context_falls_back_to_search(env):
    def handle_request(request):
        if "maximum_number_of_tokens" in request.params:
            return 400, build_brave_error("OPTION_NOT_IN_PLAN")
        return {"web": {"results": [{"title": TITLE, "url": URL, "description": SNIPPET}]}}

    assert parse_entries(call_llm_context(env, handle_request)) == [Entry()]


def test_brave_appends_extra_snippets(env):
    row = {"title": TITLE, "url": URL, "description": "Ebb.", "extra_snippets": ["<b>Flow</b>."]}
    response = run_search(env, "brave", {"web": {"results": [row]}})
    assert parse_entries(response) == [Entry(snippet="Ebb. Flow.")]


@pytest.mark.parametrize(("code", "cooldown"), [("RATE_LIMITED", 200), ("QUOTA_LIMITED", 2000)])
def test_brave_cooldown_matches_exceeded_limit(env, advance_clock, code, cooldown):
    error_response = 429, build_brave_error(code), {"X-RateLimit-Reset": "200, 2000"}
    server = env.add_fake_provider("brave", lambda request: error_response)
    assert count_requests_after(env, server, advance_clock, 0, cooldown - 50, 100) == [1, 1, 2]
