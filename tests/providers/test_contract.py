"""The contract that every provider meets, tested against fakes that validate the requests."""

import json
from datetime import date
from itertools import product
from urllib.parse import unquote

import pytest

from tests.providers.helpers import (
    APIS,
    KEYED_PROVIDERS,
    SCHEMA_CHANGES,
    URL,
    add_provider,
    assert_fetch_outcome,
    assert_search_outcome,
    build_error_body,
    build_error_cases,
    build_rpc_error,
    build_status_responses,
    format_past_date,
    make_static_handler,
    make_tool_handler,
    make_transforming_handler,
    search_results,
    transform_objects,
)
from tests.support import services
from tests.support.clients import run_cli
from tests.support.fakes._common import build_coded_error
from tests.support.fakes._mcp import build_rpc_response, build_tool_result
from tests.support.fakes.brave import build_brave_error
from tests.support.fakes.doubao import build_doubao_error
from tests.support.fakes.exa import build_exa_error
from tests.support.fakes.jina import build_jina_error
from tests.support.fakes.perplexity import build_perplexity_error
from tests.support.fakes.qianfan import build_qianfan_error
from tests.support.fakes.tavily import build_tavily_limit_response
from tests.support.fakes.zhipu import build_zhipu_error
from tests.support.services import KEY, make_hits

ENGINES = ["duckduckgo", "bing", "baidu", "sogou"]
FETCH_PROVIDERS = [
    "deepseek",
    "tavily",
    "tavily keyless",
    "exa",
    "querit",
    "jina",
    "jina keyless",
    "tinyfish",
    "linkup",
    "firecrawl",
    "parallel",
]
UNDATED_PROVIDERS = {
    "linkup",
    "firecrawl",
    "xai",
    "doubao global",
    "querit keyless",
    "firecrawl keyless",
    *ENGINES,
}


def test_every_provider_is_covered(env):
    covered = {label.split()[0] for label in (*APIS, *ENGINES, "wikipedia", "direct")}
    covered |= {"arxiv", "github", "hackernews", "stackexchange"}  # in test_site_readers.py
    covered |= {"openalex", "crossref", "commons", "bingnews"}  # in test_topic_providers.py
    assert set(env.create_client().get_health()["providers"]) == covered


@pytest.mark.parametrize("label", APIS + ENGINES)
def test_results_are_parsed(env, label):
    add_provider(env, label)
    results = search_results(env.create_client())
    assert [(result["title"], result["url"]) for result in results] == [
        hit[:2] for hit in make_hits()
    ]
    assert "High water at noon" in results[0]["excerpt"]
    assert results[0]["published"] == (None if label in UNDATED_PROVIDERS else "2026-12-30")


@pytest.mark.parametrize("label", APIS + ENGINES)
def test_only_keyed_providers_send_key(env, label):
    server = add_provider(env, label)
    assert env.create_client().search().ok
    is_keyed = label in KEYED_PROVIDERS or label == "doubao global"
    assert server.requests[-1].key == (KEY if is_keyed else "")


@pytest.mark.parametrize("label", APIS)
def test_search_sends_single_request(env, label):
    server = add_provider(env, label)
    assert env.create_client().search().ok
    assert len(server.requests) == 1


@pytest.mark.parametrize("label", [*APIS, "duckduckgo", "bing", "baidu", "wikipedia"])
def test_no_results_is_empty(env, label):
    add_provider(env, label, hits=[])
    response = env.create_client().search()
    assert response.ok
    assert response.text.startswith("No results")
    assert response.route == [(label.split()[0], "empty")]


# The fakes of Brave and Jina know only a sample of the vendors' language codes.
LANGUAGE_CASES = [
    *product(
        [*APIS, "duckduckgo", "wikipedia"], ["zh", "zh-CN", "zh_TW", "ja", "pt", "de", "en-US"]
    ),
    *product([label for label in APIS if label not in ("brave", "jina")], ["no", "fil"]),
]


@pytest.mark.parametrize(("label", "lang"), LANGUAGE_CASES)
def test_all_arguments_are_accepted(env, label, lang):
    add_provider(env, label)
    sites = {
        "site": "example.org,wikipedia.org",
        "excludeSites": [f"spam{index}.org" for index in range(8)],
    }
    topic = {"zh": "news", "ja": "scholar"}.get(lang)
    response = env.create_client().search(
        "潮汐 tide " * 200, count=50, maxAgeDays=30000, lang=lang, topic=topic, **sites
    )
    assert response.route == [(label.split()[0], "ok")]


EXPECTED_REQUEST_PARTS = {
    "doubao": [
        '"Count": 7',
        '"Sites": "example.org"',
        '"BlockHosts": "spam.org"',
        '"NeedUrl": true',
        '"TimeRange": "{cn}..',
    ],
    "doubao global": ['"DocCount": 7', "site:example.org"],
    "deepseek": ['"count": 7', "after:{cn} lang:de site:example.org -site:spam.org"],
    "brave": ["/news/search", '"search_lang": "de"', "$site=example.org", '"freshness": "{utc}to'],
    "tavily": [
        '"topic": "news"',
        '"start_date": "{utc}"',
        '"search_depth": "basic"',
        '"exclude_domains": ["spam.org"]',
        '"language": "de"',
    ],
    "exa": [
        '"type": "lite"',
        '"category": "news"',
        '"startPublishedDate": "{utc}',
        '"includeDomains": ["example.org"]',
        '"numResults": 7',
    ],
    "serper": ["/news", '"tbs": "qdr:w"', '"hl": "de"', "site:example.org -site:spam.org"],
    "querit": ['"date": "d3"', '["german"]', '"exclude": ["spam.org"]'],
    "jina": ['"type": "news"', '"site": "example.org"', '"num": "7"', "X-Respond-With: no-content"],
    "tinyfish": [
        '"recency_minutes": "4320"',
        '"domain_type": "news"',
        '"exclude_domains": "spam.org"',
        '"language": "de"',
    ],
    "linkup": [
        '"depth": "fast"',
        '"fromDate": "{utc}"',
        '"maxResults": 7',
        '"includeDomains": ["example.org"]',
    ],
    "firecrawl": ['"sources": ["news"]', '"limit": 7', '"includeDomains": ["example.org"]'],
    "xai": ['"allowed_domains": ["example.org"]', "last 3 days", '"store": false'],
    "bocha": [
        '"freshness": "{cn}..',
        '"include": "example.org"',
        '"exclude": "spam.org"',
        '"summary": true',
    ],
    "parallel": ['"mode": "fast"', '"after_date": "{utc}"', '"max_results": 7', "Recent news"],
    "searxng": [
        '"categories": "news"',
        '"time_range": "week"',
        '"language": "de"',
        "site:example.org",
    ],
    "exa keyless": ["category:news", '"numResults": 7'],
    "tavily keyless": ['"start_date": "{utc}"', '"topic": "news"', "X-Tavily-Access-Mode: keyless"],
    "duckduckgo": ['"df": "w"', "site:example.org -site:spam.org"],
    "bing": ['"setlang": "de"', "ez5_"],
    "baidu": ["stftype=1", "site:example.org"],
    "sogou": ['"tsn": "2"', "site:example.org"],
    "you": ['"count": 7', '"freshness": "{utc}to', '"DE"', '"include_domains": ["example.org"]'],
    "you keyless": ['"count": 7', '"freshness": "week"', "site:example.org"],
    "keenable": ['"site": "example.org"', '"published_after": "{utc}"'],
    "keenable keyless": ["/v1/search/public", "X-Keenable-Title: polysearch"],
    "qianfan": ['"top_k": 7', '"site": ["example.org"]', '"gte": "{cn}", "lt": "{cn_tomorrow}"'],
    "zhipu": [
        '"search_engine": "search_std"',
        '"search_intent": false',
        '"count": 7',
        '"oneWeek"',
        '"search_domain_filter": "example.org"',
    ],
    "perplexity": [
        '"search_type": "fast"',
        '"max_results": 7',
        '"search_after_date_filter": "{us}"',
        '"search_language_filter": ["de"]',
        '"search_domain_filter": ["example.org"]',
    ],
}


@pytest.mark.parametrize("label", EXPECTED_REQUEST_PARTS)
def test_arguments_use_vendor_format(env, label):
    server = add_provider(env, label)
    env.create_client().search(
        count=7,
        maxAgeDays=3,
        lang="de",
        topic="news",
        site="example.org",
        excludeSites=["spam.org"],
    )
    request = server.requests[-1]
    request_text = f"{request.path} {json.dumps(request.fields)} {request.headers}"
    dates = {
        "utc": format_past_date(3),
        "cn": format_past_date(3, utc_offset=8),
        "cn_tomorrow": format_past_date(-1, utc_offset=8),
        "us": date.fromisoformat(format_past_date(3)).strftime("%m/%d/%Y"),
    }
    expected_parts = [part.format(**dates) for part in EXPECTED_REQUEST_PARTS[label]]
    assert [part for part in expected_parts if part not in request_text] == []


@pytest.mark.parametrize("label", ["doubao", "deepseek", "tavily", "exa", "querit"])
def test_need_content_returns_content(env, label):
    add_provider(env, label)
    assert "The whole page" not in env.create_client().search().text
    assert "The whole page" in env.create_client().search(needContent=True).text


@pytest.mark.parametrize("placeholder", [None, "absent", 7])
@pytest.mark.parametrize(
    "label", [name for name in [*KEYED_PROVIDERS, "searxng", "doubao global"] if name != "xai"]
)
def test_optional_fields_may_be_missing(env, label, placeholder):
    def clear_optional_fields(row):
        if not {"url", "Url", "link"} & set(row):
            return row
        required_names = ("url", "link", "title", "name", "type")
        required_fields = {name: row[name] for name in row if name.lower() in required_names}
        if placeholder == "absent":
            return required_fields
        return {**dict.fromkeys(row, placeholder), **required_fields}

    add_provider(
        env,
        label,
        make_transforming_handler(
            label, lambda body: transform_objects(body, clear_optional_fields)
        ),
    )
    assert [result["url"] for result in search_results(env.create_client())] == [
        hit.url for hit in make_hits()
    ]


@pytest.mark.parametrize("change", SCHEMA_CHANGES)
@pytest.mark.parametrize("label", [*KEYED_PROVIDERS, "searxng", "doubao global"])
def test_changed_schema_is_unreadable(env, label, change):
    add_provider(env, label, make_transforming_handler(label, SCHEMA_CHANGES[change]))
    assert env.create_client().search().route == [(label.split()[0], "unreadable")]


@pytest.mark.parametrize(
    "label",
    ["parallel keyless", "exa keyless", "querit keyless", "you keyless", *ENGINES, "wikipedia"],
)
def test_unknown_content_is_unreadable(env, label):
    add_provider(
        env,
        label,
        lambda request: (
            build_rpc_response(request, build_tool_result("Welcome!"))
            if request.json
            else "<p>Welcome!"
        ),
    )
    assert env.create_client().search().route == [(label.split()[0], "unreadable")]


SEARCH_ERRORS = [
    *build_error_cases(
        "doubao",
        {
            "bad-request": [build_doubao_error(10400), build_doubao_error(10402)],
            "bad-key": [
                *map(build_doubao_error, (10401, 10403, 700901, 100013, 10409)),
                *build_status_responses(401),
            ],
            "quota": map(build_doubao_error, (10406, 10407, 10408, 10410, 10412)),
            "transient": [
                *map(build_doubao_error, (10404, 10405, 10411, 10500)),
                *build_status_responses(502),
            ],
            "rate-limited": [
                build_doubao_error(700429),
                (429, build_doubao_error(100018)),
                *build_status_responses(429),
            ],
        },
    ),
    *build_error_cases(
        "doubao global",
        {
            "transient": [{"ResponseMetadata": {}, "Result": {"ErrorCode": 10501}}],
            "empty": [(500, build_error_body("engine intervene empty"))],
        },
    ),
    *build_error_cases(
        "deepseek",
        {
            "bad-request": build_status_responses(400, 413),
            "bad-key": [*build_status_responses(401), (401, "Authentication Fails (governor)")],
            "quota": build_status_responses(402),
            "transient": build_status_responses(408, 500, 504),
            "rate-limited": build_status_responses(429),
        },
    ),
    *build_error_cases(
        "brave",
        {
            "bad-key": [
                (422, build_brave_error("SUBSCRIPTION_TOKEN_INVALID")),
                (404, {"errors": [{"code": "SUBSCRIPTION_NOT_FOUND"}]}),
                *build_status_responses(401),
            ],
            "bad-request": [
                (422, build_brave_error("VALIDATION")),
                (400, build_brave_error("OPTION_NOT_IN_PLAN")),
                (403, build_brave_error("RESOURCE_NOT_ALLOWED")),
            ],
            "rate-limited": [
                (429, build_brave_error("RATE_LIMITED"), {"X-RateLimit-Reset": "9, 1419704"})
            ],
            "quota": [
                (429, build_brave_error("QUOTA_LIMITED"), {"X-RateLimit-Reset": "1, 1419704"}),
                (402, build_brave_error("USAGE_LIMIT_EXCEEDED")),
            ],
            "transient": build_status_responses(503),
        },
    ),
    *build_error_cases(
        "tavily",
        {
            "bad-request": [
                *build_status_responses(400),
                (422, {"detail": [{"msg": "Field required"}]}),
            ],
            "bad-key": build_status_responses(401),
            "rate-limited": build_status_responses(403, 429),
            "quota": build_status_responses(432, 433),
            "transient": build_status_responses(434, 500),
        },
    ),
    *build_error_cases(
        "exa",
        {
            "bad-request": [
                (400, build_exa_error("INVALID_REQUEST")),
                (402, build_exa_error("X402_PAYMENT_REQUIRED")),
                (403, build_exa_error("PROHIBITED_CONTENT")),
                (403, build_exa_error("FEATURE_DISABLED")),
                *build_status_responses(404),
            ],
            "bad-key": [
                (401, build_exa_error("INVALID_API_KEY")),
                (403, build_exa_error("TEAM_BLOCKED")),
            ],
            "quota": [
                (402, build_exa_error("NO_MORE_CREDITS")),
                (402, build_exa_error("API_KEY_BUDGET_EXCEEDED")),
            ],
            "rate-limited": [(429, build_exa_error("RATE_LIMIT_EXCEEDED"))],
            "transient": [(403, "error code: 1010"), (503, build_exa_error("SERVICE_OVERLOADED"))],
        },
    ),
    *build_error_cases(
        "serper",
        {
            "quota": [
                (400, build_error_body("Not enough credits")),
                (403, build_error_body("Not enough credits")),
            ],
            "bad-key": build_status_responses(401, 403),
            "bad-request": [
                *build_status_responses(400),
                (400, build_error_body("Query pattern not allowed for free accounts")),
            ],
            "rate-limited": build_status_responses(429),
            "transient": [(502, "Bad gateway")],
        },
    ),
    *build_error_cases(
        "querit",
        {
            "bad-request": [{"error_code": 400}, *build_status_responses(403)],
            "bad-key": [{"error_code": "401"}],
            "rate-limited": [{"error_code": 429}, *build_status_responses(429)],
            "transient": [
                {"error_code": 7},
                {"error_code": "odd"},
                "<html>",
                *build_status_responses(500),
            ],
        },
    ),
    *build_error_cases(
        "jina",
        {
            "transient": [
                (422, build_jina_error("AssertionFailureError")),
                *build_status_responses(503),
            ],
            "bad-request": [
                (400, build_jina_error("ParamValidationError")),
                (402, build_jina_error("TierFeatureConstraintError")),
                (401, build_jina_error("AuthenticationRequiredError")),
            ],
            "bad-key": [(401, build_jina_error("AuthenticationFailedError"))],
            "quota": [(402, build_jina_error("InsufficientBalanceError"))],
            "rate-limited": [(429, {"retryAfter": 30})],
        },
    ),
    *build_error_cases(
        "tinyfish",
        {
            "bad-request": build_status_responses(400, 422, 403, 404),
            "bad-key": build_status_responses(401),
            "rate-limited": build_status_responses(429),
            "transient": build_status_responses(408, 500, 503),
            "quota": [
                *build_status_responses(402),
                (
                    429,
                    build_coded_error(
                        "RATE_LIMIT_EXCEEDED", details={"reason": "free_allowance_exhausted"}
                    ),
                ),
                (429, build_coded_error("FREE_ALLOWANCE_EXHAUSTED")),
            ],
        },
    ),
    *build_error_cases(
        "linkup",
        {
            "bad-request": [
                (400, build_coded_error("VALIDATION_ERROR")),
                *build_status_responses(402),
            ],
            "bad-key": [
                *build_status_responses(401, 403),
                (403, build_coded_error("IP_NOT_WHITELISTED")),
            ],
            "quota": [
                (429, build_coded_error("INSUFFICIENT_FUNDS_CREDITS")),
                (429, build_coded_error("EXCEED_BUDGET_LIMIT")),
            ],
            "rate-limited": [(429, build_coded_error("TOO_MANY_REQUESTS"))],
            "transient": build_status_responses(500, 504),
        },
    ),
    *build_error_cases(
        "firecrawl",
        {
            "bad-request": build_status_responses(400, 403, 404, 413, 422),
            "bad-key": build_status_responses(401),
            "quota": build_status_responses(402),
            "rate-limited": [(429, build_error_body("Rate limit exceeded, retry after 30s"))],
            "transient": [*build_status_responses(408, 500, 502), {"success": False}],
        },
    ),
    *build_error_cases(
        "firecrawl keyless",
        {
            "quota": [(429, {"reason": "credits", "retry_after_seconds": 900})],
            "blocked": build_status_responses(401, 403),
        },
    ),
    *build_error_cases(
        "xai",
        {
            "bad-key": [
                (400, build_error_body("Incorrect API key provided")),
                (403, build_error_body("Access to the chat endpoint is denied")),
                *build_status_responses(401),
            ],
            "bad-request": [
                *build_status_responses(400, 404, 422),
                (403, build_error_body("Content violates usage guidelines")),
                (403, build_error_body("not available in your region")),
            ],
            "quota": [
                (
                    429,
                    build_error_body(
                        "has either used all available credits or reached its monthly "
                        "spending limit"
                    ),
                ),
                (403, {"error": {"message": "does not have any credits"}}),
            ],
            "rate-limited": build_status_responses(429),
            "transient": [*build_status_responses(500), {"status": "incomplete", "output": []}],
        },
    ),
    *build_error_cases(
        "bocha",
        {
            "bad-request": build_status_responses(400),
            "bad-key": build_status_responses(401),
            "quota": [*build_status_responses(403), {"code": "403"}],
            "rate-limited": build_status_responses(429),
            "transient": build_status_responses(500),
        },
    ),
    *build_error_cases(
        "parallel",
        {
            "bad-key": build_status_responses(401),
            "quota": build_status_responses(402),
            "bad-request": build_status_responses(400, 403, 404, 422),
            "rate-limited": build_status_responses(429),
            "transient": build_status_responses(408, 500),
        },
    ),
    *build_error_cases(
        "searxng",
        {
            "transient": build_status_responses(500, 502),
            "bad-request": [*build_status_responses(400, 401), (403, "<html>")],
            "rate-limited": [(429, "Too Many Requests")],
            "unreadable": [
                "<html>",
                (404, "<html>"),
                (302, "", {"Location": "https://elsewhere.org/"}),
            ],
        },
    ),
    *build_error_cases(
        "exa keyless",
        {
            "rate-limited": [
                (429, build_rpc_error("limit"), {"Retry-After": "9"}),
                make_tool_handler("You've hit Exa's free MCP rate limit"),
                make_tool_handler("x", _meta={"ai.exa/rateLimited": True}),
            ],
            "quota": [
                (429, build_rpc_error("limit"), {"Retry-After": "40000"}),
                make_tool_handler("web_search_exa error (402): no", isError=True),
            ],
            "transient": [make_tool_handler("web_search_exa error (503): no", isError=True)],
            "blocked": [(403, "Error 1010")],
            "bad-request": [make_tool_handler("web_search_exa error (400): no", isError=True)],
        },
    ),
    *build_error_cases(
        "parallel keyless",
        {
            "rate-limited": [
                build_rpc_error("You've hit the free-tier rate limit for Parallel"),
                (429, build_rpc_error("limit")),
            ],
            "quota": [
                make_tool_handler(
                    "Error executing tool web_search: 402: Insufficient credit", isError=True
                )
            ],
            "blocked": [(401, {"code": 16})],
        },
    ),
    *build_error_cases(
        "tavily keyless",
        {
            "quota": [
                *build_status_responses(432),
                build_tavily_limit_response("monthly_cap_reached_bonus_eligible", 2640),
            ],
            "rate-limited": [
                *build_status_responses(429),
                build_tavily_limit_response("rate_limit_exceeded", 30),
            ],
            "blocked": [*build_status_responses(401), (403, "<html>")],
            "unreadable": ["<p>Welcome!"],
        },
    ),
    *build_error_cases(
        "querit keyless",
        {"quota": [make_tool_handler("Querit anonymous free limit reached", isError=True)]},
    ),
    *build_error_cases(
        "wikipedia",
        {"rate-limited": build_status_responses(429), "transient": [{"error": {"code": "x"}}]},
    ),
    *build_error_cases("duckduckgo", {"blocked": [(202, ""), (403, "")], "transient": [(503, "")]}),
    *build_error_cases(
        "baidu",
        {"blocked": [(302, "", {"Location": "https://wappass.baidu.com/static/captcha/x"})]},
    ),
    *build_error_cases("sogou", {"blocked": [(302, "", {"Location": "/antispider/?from=x"})]}),
    *build_error_cases(
        "you",
        {
            "bad-key": build_status_responses(401),
            "quota": [
                *build_status_responses(402),
                (402, {"error": "payment_required", "reset_at": "soon"}),
            ],
            "bad-request": build_status_responses(403, 422),
            "rate-limited": build_status_responses(429),
            "transient": build_status_responses(500),
        },
    ),
    *build_error_cases(
        "you keyless",
        {
            "quota": [
                *build_status_responses(402, 429),
                (429, "Too Many Requests"),
                make_tool_handler("Rate limit exceeded", isError=True),
            ],
            "blocked": [*build_status_responses(401), (403, "<html>")],
            "transient": build_status_responses(503),
        },
    ),
    *build_error_cases(
        "qianfan",
        {
            "bad-request": [(400, build_qianfan_error(216001)), (400, build_qianfan_error(216002))],
            "bad-key": [
                (401, build_qianfan_error(216003)),
                *map(build_qianfan_error, (276003, "276004")),
            ],
            "transient": [build_qianfan_error(282000), (504, build_qianfan_error(282003))],
            "rate-limited": [
                (429, build_qianfan_error(276001)),
                (429, build_qianfan_error("RATE_LIMIT_QPS")),
            ],
            "quota": [
                (429, build_qianfan_error("QUOTA_USER_DAILY_FREE")),
                (429, build_qianfan_error("QUOTA_USER_DAILY_REQUEST")),
                (429, build_qianfan_error("BILLING_INSUFFICIENT_BALANCE")),
            ],
        },
    ),
    *build_error_cases(
        "zhipu",
        {
            "rate-limited": [
                (400, build_zhipu_error(1701)),
                (429, build_zhipu_error(1302)),
                *build_status_responses(429),
            ],
            "transient": [
                (400, build_zhipu_error(1702)),
                build_zhipu_error(1234),
                *build_status_responses(500),
            ],
            "empty": [build_zhipu_error(1703), (500, build_zhipu_error(1703))],
            "bad-key": [(401, build_zhipu_error(1002)), (429, build_zhipu_error(1112))],
            "quota": [(429, build_zhipu_error(1113))],
            "bad-request": [(400, build_zhipu_error(1301))],
        },
    ),
    *build_error_cases(
        "perplexity",
        {
            "bad-request": build_status_responses(400, 422),
            "bad-key": [(401, build_perplexity_error("invalid_api_key", 401))],
            "quota": [(401, build_perplexity_error("insufficient_quota", 401))],
            "rate-limited": build_status_responses(429),
            "transient": build_status_responses(500),
        },
    ),
]


@pytest.mark.parametrize(("label", "response", "outcome"), SEARCH_ERRORS)
def test_search_error_is_classified(env, label, response, outcome):
    assert_search_outcome(env, label, response, outcome)


@pytest.mark.parametrize("label", FETCH_PROVIDERS)
def test_fetch_returns_page(fetch_env, label):
    add_provider(fetch_env, label)
    response = fetch_env.create_client().fetch(URL)
    assert services.PAGE in response.text
    assert response.route == [(label.split()[0], "ok")]


FETCH_ERRORS = [
    *build_error_cases(
        "deepseek",
        {
            "page-failed": [*build_status_responses(403, 404), {"title": "", "content": ""}],
            "unreadable": [{}],
        },
    ),
    *build_error_cases(
        "tavily",
        {
            "page-failed": [
                {"results": [], "failed_results": [{"url": URL}]},
                {"results": [{"title": "Just a moment...", "raw_content": "Verify you are human"}]},
            ]
        },
    ),
    *build_error_cases(
        "exa",
        {
            "page-failed": [
                {"results": [], "statuses": [{"status": "error"}]},
                *build_status_responses(422),
                (403, build_exa_error("ROBOTS_FILTER_FAILED")),
                (400, build_exa_error("NO_CONTENT_FOUND")),
            ]
        },
    ),
    *build_error_cases(
        "querit",
        {
            "page-failed": [
                {"results": [{"id": "1"}], "statuses": [{"id": "1", "status": "failed"}]}
            ],
            "bad-request": build_status_responses(403),
        },
    ),
    *build_error_cases(
        "jina",
        {
            "page-failed": [
                {"data": {"content": "x", "warning": "Target URL returned error 404: Not Found"}},
                {"data": {"content": "x", "httpStatus": 403}},
                (422, build_jina_error("AssertionFailureError")),
                (400, build_jina_error("ParamValidationError", "Domain 'a' could not be resolved")),
                (409, build_jina_error("BudgetExceededError")),
                (413, build_jina_error("TargetFileTooLargeError")),
                (451, build_jina_error("SecurityCompromiseError")),
            ]
        },
    ),
    *build_error_cases(
        "jina keyless", {"blocked": [(401, build_jina_error("AuthenticationRequiredError"))]}
    ),
    *build_error_cases(
        "tinyfish",
        {
            "page-failed": [
                {"results": [], "errors": [{"error": "bot_blocked"}]},
                {"results": [{"text": None}]},
            ]
        },
    ),
    *build_error_cases(
        "linkup",
        {
            "page-failed": [
                (400, build_coded_error("FETCH_ERROR")),
                (400, build_coded_error("FETCH_URL_IS_FILE")),
            ]
        },
    ),
    *build_error_cases(
        "firecrawl",
        {
            "page-failed": [
                {"success": True, "data": {"markdown": "x", "metadata": {"statusCode": 404}}},
                *build_status_responses(403),
                (500, {"code": "SCRAPE_ALL_ENGINES_FAILED"}),
                (408, {"code": "SCRAPE_TIMEOUT"}),
            ]
        },
    ),
    *build_error_cases(
        "parallel", {"page-failed": [{"results": [], "errors": [{"http_status_code": 401}]}]}
    ),
]


@pytest.mark.parametrize(("label", "response", "outcome"), FETCH_ERRORS)
def test_fetch_error_is_classified(fetch_env, label, response, outcome):
    assert_fetch_outcome(fetch_env, label, response, outcome)


@pytest.mark.parametrize("label", [*KEYED_PROVIDERS, "searxng"])
def test_base_url_may_have_path_prefix(env, label):
    def handle_gateway_request(request):
        if request.path.startswith("/gateway/"):
            request.path = request.path.removeprefix("/gateway")
        else:
            request.path = "/not-found"
        return services.make_handler(label)(request)

    server = add_provider(env, label, handle_gateway_request)
    env.configure_provider(label, baseUrl=server.url + "/gateway/")
    assert env.create_client().search().route == [(label, "ok")]


@pytest.mark.parametrize("label", KEYED_PROVIDERS)
def test_invalid_key_is_detected_and_redacted(env, label):
    add_provider(env, label, apiKey="wrong-key-9876543210")
    response = env.create_client().search()
    assert response.route == [(label, "bad-key")]
    assert "3210" not in response.text
    assert "***" not in response.text


def test_long_query_retains_filters(env):
    server = add_provider(env, "deepseek")
    env.create_client().search(
        "潮" * 300 + " site:example.org", maxAgeDays=7, lang="zh", excludeSites="spam.org"
    )
    query = server.requests[0].json["query"]
    assert len(query) == 128
    assert query.endswith("lang:zh site:example.org -site:spam.org")
    assert "after:" in query


def test_serper_free_plan_retries_plain_query(env):
    server = add_provider(env, "serper", apiKey="good-free-key")
    assert env.create_client().search(site="example.org").ok
    assert [request.json["q"] for request in server.requests] == [
        "tide tables site:example.org",
        "tide tables",
    ]


def test_searxng_403_names_formats_setting(env):
    add_provider(env, "searxng", make_static_handler((403, "<html>")))
    assert "search.formats" in env.create_client().search().text


@pytest.mark.parametrize("label", ["searxng", "duckduckgo"])
def test_bang_commands_are_escaped(env, label):
    server = add_provider(env, label)
    assert env.create_client().search("!!g tides").ok
    assert not unquote(server.requests[0].params["q"]).startswith("!")


def test_xai_is_not_selected_automatically(env):
    server = env.add_fake_provider("xai")
    assert not env.create_client().search().ok
    assert not server.requests


def test_xai_answer_is_shown(env):
    env.add_fake_provider("xai")
    assert "Answer: The answer." in env.create_client().search(providers=["xai"]).text


def test_xai_records_reported_cost(env):
    env.add_fake_provider("xai")
    env.create_client().search(providers=["xai"])
    assert env.get_account("xai")["spend"] == pytest.approx(0.006225)


def test_xai_without_search_call_is_empty(env):
    def remove_search_calls(response):
        return {**response, "usage": {"server_side_tool_usage_details": {"web_search_calls": 0}}}

    add_provider(env, "xai", make_transforming_handler("xai", remove_search_calls))
    assert env.create_client().search().route == [("xai", "empty")]


def test_doubao_key_error_is_per_edition(env):
    server = add_provider(env, "doubao global", make_static_handler(build_doubao_error(10409)))
    assert not env.create_client().search().ok
    server.answer = services.make_handler("doubao")
    env.configure_provider("doubao", edition="Custom")
    assert env.create_client().search().ok


def test_keyed_and_keyless_usage_is_separate(env):
    add_provider(env, "exa keyless")
    env.create_client().search()
    before = json.loads(run_cli("status", "--json").stdout)["providers"]["exa"]
    env.configure_provider("exa", apiKey=KEY)
    after = env.create_client().get_health()["providers"]["exa"]
    assert (before["mode"], before["used"], before["limit"]) == ("keyless", 1, None)
    assert (after["mode"], after["used"], after["limit"]) == ("keyed", 0, 2500)


@pytest.mark.parametrize("label", KEYED_PROVIDERS)
@pytest.mark.parametrize(
    "error_response",
    [(401, "<html>Bad API key</html>"), (403, "<html>No</html>"), (403, "Forbidden")],
)
def test_cdn_rejection_does_not_disable_key(env, label, error_response):
    server = add_provider(env, label, lambda request: error_response)
    assert not env.create_client().search().ok
    server.answer = services.make_handler(label)
    assert env.create_client().search().ok
    assert env.get_account(label)["count"] == 1


def test_jina_search_omits_content(env):
    server = add_provider(env, "jina")
    assert env.create_client().search(needContent=True).ok
    assert server.requests[0].headers["X-Respond-With"] == "no-content"


@pytest.mark.parametrize(
    ("failed_engines", "outcome"), [("a", "empty"), ("ab", "empty"), ("abc", "transient")]
)
def test_searxng_fails_only_if_all_engines_fail(env, failed_engines, outcome):
    engines = [{"name": name, "enabled": name != "d", "categories": ["general"]} for name in "abcd"]
    empty_body = {
        "results": [],
        "unresponsive_engines": [[name, "CAPTCHA"] for name in failed_engines],
    }
    add_provider(
        env,
        "searxng",
        lambda request: {"engines": engines} if request.path == "/config" else empty_body,
    )
    assert env.create_client().search().route[0] == ("searxng", outcome)


def test_searxng_quotes_only_command_syntax(env):
    server = add_provider(env, "searxng", toolPolicy={"allow": ["search"]})
    query = "js != vs !== <div> ::after !!g :fr <3"
    assert env.create_client().call_tool("searxng_search", query=query, engines="bing").ok
    assert server.requests[0].params["q"] == 'js != vs !== <div> ::after "!!g" ":fr" "<3"'


def test_searxng_engines_replace_categories(env):
    server = add_provider(env, "searxng", toolPolicy={"allow": ["search"]})
    assert env.create_client().call_tool("searxng_search", query="tides", engines="bing").ok
    assert "categories" not in server.requests[0].params


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"answers": [{"answer": "4 is the sum", "url": None}]}, "Answer: 4 is the sum"),
        ({"answers": ["4 is the sum"]}, "Answer: 4 is the sum"),
        (
            {
                "infoboxes": [
                    {
                        "infobox": "Tide",
                        "id": URL,
                        "attributes": [{"label": "Cause", "value": "Moon"}],
                    }
                ]
            },
            f"1. Tide\n{URL}\nCause: Moon",
        ),
        (
            {"results": [{"title": "T", "url": URL, "content": "30 Jan 2025 ... High."}]},
            f"(2025-01-30)\n{URL}\nHigh.",
        ),
        (
            {"results": [{"title": "T", "url": URL, "content": "May 2020 was wet - very."}]},
            f"T\n{URL}\nMay 2020 was",
        ),
    ],
)
def test_searxng_parses_answers_and_dates(env, fields, expected_text):
    add_provider(env, "searxng", lambda request: {"results": [], **fields})
    assert expected_text in env.create_client().search().text
