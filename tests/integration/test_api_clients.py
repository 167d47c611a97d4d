"""API client tokens for `serve`: authentication, permissions and monthly limits."""

import base64
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import services
from tests.support.clients import run_cli

TOKEN = "team-token-0123456789"
OTHER_TOKEN = "other-token-0123456789"
TEAM_AUTH = {"Authorization": f"Bearer {TOKEN}"}
NO_AUTH = {"Authorization": ""}
QUERY = {"query": "tides"}


@pytest.fixture
def client(env):
    env.add_fake_provider("doubao")
    env.update_config(
        clients={"team": {"token": TOKEN, "monthlyLimit": 5}, "other": {"token": OTHER_TOKEN}}
    )
    return env.start_http_server()


def get_usage(name="team"):
    return json.loads(run_cli("status", "--json").stdout)["clients"][name]["used"]


def send_mcp_request(client, method, **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return client.send("/mcp", message, TEAM_AUTH)


def build_basic_auth(credentials):
    return {"Authorization": "Basic " + base64.b64encode(credentials.encode()).decode()}


@pytest.mark.parametrize(
    ("path", "body", "headers"),
    [
        ("/search", QUERY, TEAM_AUTH),
        ("/tavily/search", QUERY, build_basic_auth(f"anyone:{TOKEN}")),
        ("/tavily/search", QUERY, build_basic_auth(f"{TOKEN}:")),
        ("/tavily/search", QUERY, {"X-API-Key": TOKEN, "Authorization": "Bearer placeholder"}),
        ("/tavily/search", {**QUERY, "api_key": TOKEN}, NO_AUTH),
        (f"/t/{TOKEN}/tavily/search", QUERY, NO_AUTH),
        (f"/t/{TOKEN}/searxng/search?q=tides", None, NO_AUTH),
    ],
)
def test_token_locations(client, path, body, headers):
    response = client.send(path, body, headers)
    assert response.status == 200
    assert len(response.data["results"]) == 5
    assert TOKEN not in json.dumps(response.data)
    assert (get_usage(), get_usage("other")) == (1, 0)


@pytest.mark.parametrize(
    "path", ["/searxng?q=a", "/searxng/config", "/tavily/search", "/tavily/extract", "/search"]
)
def test_routes_reject_invalid_tokens(client, path):
    for prefix, headers in (("", NO_AUTH), ("/t/guess", {}), (f"/t/{client.token}", NO_AUTH)):
        response = client.send(prefix + path, QUERY, headers)
        client.local.connection.close()
        assert response.status == 401
        assert client.token not in json.dumps(response.data)


def test_malformed_request_omits_token(client):
    with socket.create_connection(("127.0.0.1", client.port)) as sock:
        sock.sendall(f"GET /t/{TOKEN}/searxng?q=two words HTTP/1.1\r\n\r\n".encode())
        response = sock.makefile("rb").read()
    assert response.startswith(b"HTTP/1.1 400")
    assert TOKEN.encode() not in response


def test_token_in_results_is_redacted(env, client):
    env.add_fake_provider("doubao", found=services.make_hits(text=f"The token is {OTHER_TOKEN}."))
    assert OTHER_TOKEN not in json.dumps(client.send("/tavily/search", QUERY, TEAM_AUTH).data)


def test_limit_counts_every_query_and_url(env, client):
    env.update_config(cacheSeconds=300)
    for _ in range(2):  # the second request is served from the cache
        assert client.send("/search", {**QUERY, "queries": ["dunes"]}, TEAM_AUTH).status == 200
    urls = ["http://127.0.0.1/a", "http://127.0.0.1/b"]
    response = client.send("/tavily/extract", {"urls": urls}, TEAM_AUTH)
    assert response.status == 429
    assert "1 of 5 left" in response.data["detail"]["error"]
    client.local.connection.close()
    assert client.send("/search", {"query": " "}, TEAM_AUTH).status == 400
    assert get_usage() == 4
    assert client.send("/fetch", {"url": urls[0]}, TEAM_AUTH).status == 502
    assert get_usage() == 5
    assert call_search_tool(client, TEAM_AUTH).data["result"]["isError"]
    assert client.send("/search", QUERY).status == 200
    assert "Client team: 5/5 calls" in run_cli("status").stdout


def test_limit_is_exact_across_processes(env, client):
    env.update_config(clients={"team": {"token": TOKEN, "monthlyLimit": 25}})
    clients = [client, env.start_http_server(), env.start_http_server()]

    def get_search_status(number):
        return clients[number % 3].send("/search", {"query": f"q{number}"}, TEAM_AUTH).status

    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(get_search_status, range(60))) == [200] * 25 + [429] * 35
    assert get_usage() == env.get_account("doubao")["count"] == 25


def test_only_owner_resets_client_usage(client):
    client.send("/search", QUERY, TEAM_AUTH)
    response = send_mcp_request(
        client, "tools/call", name="search_status", arguments={"reset": True}
    )
    assert response.data["result"]["isError"]
    assert get_usage() == 1
    assert run_cli("reset", "Team", "--usage").returncode == 0
    assert get_usage() == 0


def test_client_cannot_select_paid_provider(env, client):
    paid_provider = env.add_fake_provider("serper", toolPolicy={"allow": ["*"]})
    assert client.send("/search", {**QUERY, "providers": ["serper"]}, TEAM_AUTH).status == 400
    assert not paid_provider.requests
    assert get_usage() == 0
    assert client.send("/search", {**QUERY, "providers": ["doubao"]}, TEAM_AUTH).status == 200


def test_client_cannot_use_provider_tools(env, client):
    paid_provider = env.add_fake_provider("serper", toolPolicy={"allow": ["*"]})
    assert (
        "error"
        in send_mcp_request(client, "tools/call", name="serper_search", arguments=QUERY).data
    )
    assert len(send_mcp_request(client, "tools/list").data["result"]["tools"]) == 3
    assert not paid_provider.requests
    assert get_usage() == 0


def test_client_status_omits_owner_data(client):
    response = send_mcp_request(client, "tools/call", name="search_status").data["result"]
    assert response["content"][0]["text"] == "This token: 0/5 calls\ndoubao, direct: ready"
    assert "error" in send_mcp_request(client, "resources/read", uri="polysearch://health").data


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"token": TOKEN, "monthlyLimt": 1}, "has no setting"),
        ({"token": OTHER_TOKEN}, "has the same token"),
        ({"token": "env:TEAM_TOKEN"}, "has no usable token"),
        ({}, "needs one token"),
    ],
)
def test_invalid_entry_disables_one_client(env, client, entry, reason):
    env.update_config(clients={"team": entry, "other": {"token": OTHER_TOKEN}})
    assert run_cli("status").stdout.startswith(f"clients.team {reason}")
    assert client.send("/search", QUERY).status == 200
    headers = {"Authorization": f"Bearer {entry.get('token', '')}"}
    assert client.send("/search", QUERY, headers).status == 401


def test_lost_ledger_blocks_limited_client(env, client):
    client.send("/search", QUERY, TEAM_AUTH)
    client.close()
    for backup in env.home.glob("state.json.*"):
        backup.unlink()
    env.state_path.write_text("{")
    assert env.start_http_server().send("/search", QUERY, TEAM_AUTH).status == 429


def test_no_auth_rejects_cross_site_request(env):
    env.add_fake_provider("doubao")
    client = env.start_http_server("--no-auth")
    assert client.send("/searxng?q=tides", method="GET").status == 200
    cross_site_headers = {"Sec-Fetch-Site": "cross-site"}
    assert client.send("/searxng?q=tides", None, cross_site_headers, "GET").status == 403


def test_shared_token_has_client_limit(env, monkeypatch):
    monkeypatch.setenv("POLYSEARCH_HTTP_TOKEN", TOKEN)
    env.add_fake_provider("doubao")
    env.update_config(clients={"team": {"token": "env:POLYSEARCH_HTTP_TOKEN", "monthlyLimit": 1}})
    client = env.start_http_server(token=TOKEN)
    assert [client.send("/search", QUERY).status for _ in range(2)] == [200, 429]


def test_dictionary_word_token_is_not_redacted(env, client):
    env.update_config(clients={"team": {"token": "tables"}})
    assert "tide tables" in client.send("/tavily/search", QUERY).data["results"][0]["content"]
    assert client.send("/search", QUERY, {"Authorization": "Bearer tables"}).status == 200


def test_excess_clients_are_rejected(env, client):
    env.update_config(
        clients={f"c{index}": {"token": f"{TOKEN}-{index}"} for index in range(10_000)}
    )
    statuses = [
        client.send("/search", QUERY, {"Authorization": f"Bearer {TOKEN}-{index}"}).status
        for index in (99, 100)
    ]
    assert statuses == [200, 401]
    assert run_cli("status").stdout.count("at most 100 clients") == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_config_and_token_encodings(env, client, encoding):
    (env.home / "token.txt").write_bytes(f'"{TOKEN}" \r\n'.encode(encoding))
    clients = {
        "// old": {"token": OTHER_TOKEN},
        "Team": {"Token": "file:token.txt", "monthly_limit": "1"},
    }
    config_text = json.dumps({**env.config, "clients": clients}, indent=2).replace("\n", "\r\n")
    env.config_path.write_bytes(config_text.encode(encoding))
    assert [client.send("/search", QUERY, TEAM_AUTH).status for _ in range(2)] == [200, 429]
    assert client.send("/search", QUERY, {"Authorization": f"Bearer {OTHER_TOKEN}"}).status == 401


def call_search_tool(client, headers, query="tides"):
    params = {"name": "web_search", "arguments": {"query": query}}
    return client.send(
        "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, headers
    )


def test_cache_is_separate_for_each_client(env, client):
    env.update_config(cacheSeconds=300)
    callers = [{}, TEAM_AUTH, {"Authorization": f"Bearer {OTHER_TOKEN}"}]
    first_round = [client.send("/search", QUERY, headers).data for headers in callers]
    second_round = [client.send("/search", QUERY, headers).data for headers in callers]
    assert [len(body["attempts"]) for body in first_round] == [1, 1, 1]
    assert [len(body["attempts"]) for body in second_round] == [0, 0, 0]


def test_page_cache_is_separate_for_each_client(env, client):
    env.update_config(cacheSeconds=300, allowPrivateNetwork=True)
    site = env.start_fake_server(
        lambda request: (200, "High water.", {"Content-Type": "text/plain"})
    )
    client.send("/fetch", {"url": site.url})
    assert "notes" not in client.send("/fetch", {"url": site.url}, TEAM_AUTH).data
    assert len(site.requests) == 2


def test_capped_client_gets_tool_error_on_mcp(env, client):
    env.update_config(clients={"team": {"token": TOKEN, "monthlyLimit": 0}})
    response = call_search_tool(client, TEAM_AUTH)
    assert response.status == 200
    assert response.data["result"]["isError"]


@pytest.mark.parametrize("path", ["/mcp", "/search", "/tavily/search", f"/t/{TOKEN}/searxng"])
def test_client_gets_503_while_config_is_invalid(env, client, path):
    env.config_path.write_text("{")
    response = client.send(path, QUERY, TEAM_AUTH)
    assert response.status == 503
    assert str(env.home) not in json.dumps(response.data)


def test_owner_gets_cause_while_config_is_invalid(env, client):
    env.config_path.write_text("{")
    assert "line 1" in call_search_tool(client, {}).data["result"]["content"][0]["text"]
