"""Date and site operators in a query, and the period names that other search APIs use."""

import datetime
import json
import random

import pytest

from providers._kit import day_range, days_ago
from providers._lib.mcp.tool_arguments import build_queries, parse_max_age
from providers._lib.models.errors import UserError
from providers._lib.util.date_filters import DateRange, extract_date_operators
from tests.support.clients import run_cli


def build_query(text, **arguments):
    return build_queries({"query": text, **arguments}, [text])[0]


@pytest.fixture
def dated_provider(env):
    """Add a provider with one result a year, newest first, that honours the requested count."""

    def handle_request(request):
        rows = [
            {"title": f"Report {year}", "url": f"https://a.org/{year}", "date": f"{year}-06-01"}
            for year in range(2026, 1976, -1)
        ]
        return {"rows": rows[: int(request.params["count"])]}

    directory = env.home / "providers"
    directory.mkdir(parents=True)
    (directory / "dated.py").write_text(
        "from . import _kit as kit\n"
        "class DatedProvider(kit.Provider):\n"
        "    options = {'billing': ('flat', 'per-result')}\n"
        "    def units(self, query):\n"
        "        return 1 if self.settings['billing'] == 'flat' else query.count\n"
        "    def search(self, query):\n"
        "        reply = yield kit.Request(self.base, {'count': query.count})\n"
        "        return kit.results(kit.rows(reply.json(), 'rows'), date='date')\n"
    )
    return env.add_fake_provider("dated", handle_request)


def get_years(results):
    return [int(result["url"][-4:]) for result in results]


def search_years(*argv):
    return get_years(json.loads(run_cli("search", *argv, "--json").stdout)["results"])


@pytest.mark.parametrize(
    ("text", "expected_text", "expected_range"),
    [
        ("fares after:2025-01-01", "fares", ("2025-01-01", "")),
        ("fares (after:2025-01-01) rise", "fares rise", ("2025-01-01", "")),
        ("BEFORE:2025/3/1 fares", "fares", ("", "2025-02-28")),
        ("after:2024 fares before:2025-02", "fares", ("2024-01-01", "2025-01-31")),
        ("票价after：2025-01-01", "票价", ("2025-01-01", "")),
        (
            "before:hover ::after:2025 after:2025px",
            "before:hover ::after:2025 after:2025px",
            ("", ""),
        ),
    ],
)
def test_date_operators_are_extracted(text, expected_text, expected_range):
    assert extract_date_operators(text) == (expected_text, expected_range)


def test_date_operators_select_half_open_range():
    rng = random.Random(1)
    for _ in range(500):
        start, end, day = (datetime.date.fromordinal(rng.randint(738000, 738040)) for _ in range(3))
        _, date_range = extract_date_operators(f"after:{start} tides before:{end}")
        assert date_range.may_contain(day.isoformat()) == (start <= day < end)


@pytest.mark.parametrize("published", ["", "2025", "2025-06"])
def test_partial_date_that_may_match_is_retained(published):
    assert DateRange("2025-06-10", "2025-06-20").may_contain(published)


@pytest.mark.parametrize(
    "text", ["x after:2025-13-01", "x before:0001", "x after:2026 before:2025", "after:2025"]
)
def test_invalid_date_filter_is_rejected(text):
    with pytest.raises(UserError):
        build_query(text)


def test_providers_receive_both_bounds():
    query = build_query("fares after:2024-01-01 before:2025-01-01")
    assert day_range(query, "to", utc_offset=8) == "2024-01-01to2024-12-31"


def test_stricter_of_max_age_and_after_applies():
    assert day_range(build_query("x after:2020-01-01", maxAgeDays=7), " ").startswith(days_ago(7))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("week", 7),
        ("Day", 1),
        ("pm", 30),
        ("oneYear", 365),
        ("past_week", 7),
        ("noLimit", 0),
        ("3", 3),
    ],
)
def test_period_names_are_parsed(value, expected):
    assert parse_max_age(value) == expected


@pytest.mark.parametrize("name", ["freshness", "time_range"])
def test_period_alias_filters_results(env, dated_provider, name):
    response = env.start_stdio_server().search(**{name: "week"})
    assert "Ignored" not in response.text
    assert "a.org/2019" not in response.text


def test_before_filters_ahead_of_count(dated_provider):
    assert search_years("report before:2000-06-01", "--count", 3) == [1999, 1998, 1997]


def test_before_never_increases_cost(env, dated_provider):
    env.configure_provider("dated", billing="per-result")
    search_years("report before:2000-06-01", "--count", 3)
    assert dated_provider.requests[0].params["count"] == "3"


def test_tavily_dates_filter_ahead_of_max_results(env, dated_provider):
    body = {"query": "report", "start_date": "1990-01-01", "end_date": "2000-06-01"}
    results = env.start_http_server().send("/tavily/search", body).data["results"]
    assert get_years(results) == [2000, 1999, 1998, 1997, 1996]


def test_undated_results_are_reported(env):
    env.add_fake_provider(
        "searxng", lambda request: {"results": [{"title": "A", "url": "https://a.org"}]}
    )
    text = env.create_client().search("fares after:2020-01-01 before:2025-01-01").text
    assert "after: was not applied to the undated results" in text
    assert "before: was not applied to the undated results" in text


def test_operators_in_query_apply_to_other_queries():
    first = "tides site:a.org -site:old.a.org after:2025-01-01"
    _, second = build_queries({"query": first}, [first, "currents"])
    assert second == build_query(first)._replace(text="currents")


def test_operator_overrides_inherited_filter():
    first = "tides site:a.org -site:b.org"
    _, second = build_queries({"query": first}, [first, "tides site:b.org"])
    assert (second.sites, second.exclude_sites) == (("b.org",), ())


def test_searxng_reports_ignored_safesearch(env, dated_provider):
    response = env.start_http_server().send(
        "/searxng?q=report&safesearch=2&format=json", method="GET"
    )
    assert response.data["notes"] == ['Ignored: "safesearch".']


@pytest.mark.parametrize(
    ("name", "field"),
    [("keenable", "published_before"), ("tavily", "end_date"), ("exa", "endPublishedDate")],
)
def test_end_date_is_sent_to_provider(env, name, field):
    server = env.add_fake_provider(name)
    assert env.create_client().search("fares before:2025-01-01").ok
    assert server.requests[0].json[field].startswith("2025-01-01")
