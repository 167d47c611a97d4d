"""MCP over stdio, in both eras."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support import fake_server, services
from tests.support.clients import COMMAND, META, STATELESS_META
from tests.support.environment import wait_until
from tests.support.services import Hit

SEARCH = {"name": "web_search", "arguments": {"query": "tides"}}


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        *((v, v) for v in ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")),
        ("1999", "2025-11-25"),
    ],
)
def test_the_legacy_handshake(env, asked, given):
    host = env.start_stdio_server()
    reply = host.initialize(asked)
    assert reply["protocolVersion"] == given and 0 < len(reply["instructions"]) < 1000
    assert host.request("ping") == {"jsonrpc": "2.0", "id": 1, "result": {}}
    assert host.request("resources/read", {"uri": "polysearch://none"})["error"]["code"] == -32002


def test_the_modern_era(env):
    env.add_fake_provider("doubao")
    host, meta = env.start_stdio_server(), {"_meta": STATELESS_META}
    found = host.request("server/discover", meta)["result"]
    assert (
        found["supportedVersions"] == ["2026-07-28"]
        and found["instructions"]
        and found["ttlMs"] >= 0
    )
    for method, params in (
        ("tools/list", {}),
        ("tools/call", SEARCH),
        ("resources/read", {"uri": "polysearch://capabilities"}),
    ):
        result = host.request(method, {**params, **meta})["result"]
        assert (
            result["resultType"] == "complete"
            and result["_meta"][META + "serverInfo"]["name"] == "polysearch"
        )
    assert host.request("ping", meta)["error"]["code"] == -32601
    assert host.request("resources/read", {"uri": "x", **meta})["error"]["code"] == -32602
    assert (
        host.request("tools/list", {"_meta": {META + "protocolVersion": "2026-07-28"}})["error"][
            "code"
        ]
        == -32602
    )
    refused = host.request(
        "tools/list", {"_meta": {**STATELESS_META, META + "protocolVersion": "2030"}}
    )["error"]
    assert (refused["code"], refused["data"]["requested"]) == (-32022, "2030")


def test_batches_exist_in_one_revision_only(env):
    host, batch = (
        env.start_stdio_server(),
        [{"jsonrpc": "2.0", "id": "a", "method": "ping"}, {"jsonrpc": "2.0", "method": "x"}, 7],
    )
    host.initialize("2025-03-26")
    host.write(batch)
    assert [reply["id"] for reply in host.wait("batch")] == ["a", None]
    host.initialize("2025-06-18")
    host.write(batch)
    assert host.wait(None)["error"]["code"] == -32600


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"{", -32700),
        (b"\xff\xfe\xfd", -32700),
        (b"[" * 200_000, -32700),
        (b'{"a":' * 100 + b"1" + b"}" * 100, -32700),
        (b'"' + b"x" * 5_000_000 + b'"', -32600),
        (b"7", -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":[1],"method":"ping"}', -32600),
    ],
    ids=range(8),
)
def test_bad_lines_are_refused_and_the_server_carries_on(env, line, code):
    host = env.start_stdio_server()
    host.write(line + b"\n")
    assert host.wait(None)["error"]["code"] == code
    host.write(b'\xef\xbb\xbf{"jsonrpc":"2.0","id":0,"method":"tools/list","params":null}\r\n\r\n')
    assert len(host.wait(0)["result"]["tools"]) == 3


def test_unknown_methods_and_tools(env):
    host = env.start_stdio_server()
    assert host.request("prompts/list")["error"]["code"] == -32601
    assert host.request("tools/call", {"name": "nope"})["error"]["code"] == -32602


def test_a_flood_is_refused_past_the_limit(env):
    env.add_fake_provider("doubao", lambda request: fake_server.hang)
    host = env.start_stdio_server()
    ids = [host.start("tools/call", SEARCH) for _ in range(520)]
    assert "limit is 512" in host.wait(ids[-1])["error"]["message"]
    assert host.request("ping")["result"] == {}


@pytest.mark.parametrize("code_page", ["gbk", "cp950", "cp1252"])
def test_utf8_whatever_the_code_page(env, monkeypatch, code_page):
    monkeypatch.setenv("PYTHONIOENCODING", code_page)
    server = env.add_fake_provider(
        "doubao", found=[Hit("潮汐\xa0🌊", "https://example.org/", "half \ud83d pair")]
    )
    host = env.start_stdio_server()
    call = {
        "jsonrpc": "2.0",
        "id": 0,
        "method": "tools/call",
        "params": {**SEARCH, "arguments": {"query": "潮汐 🌊"}},
    }
    host.write(json.dumps(call, ensure_ascii=False).encode() + b"\n")
    assert (
        "🌊" in host.wait(0)["result"]["content"][0]["text"]
        and server.requests[0].json["Query"] == "潮汐 🌊"
    )
    output = (b"".join(host.lines) + host.close()).decode()
    assert "\r" not in output and "ud83d" not in output


def test_progress_only_when_asked_for(env):
    env.add_fake_provider("doubao", lambda request: (400, {})), env.add_fake_provider("deepseek")
    host = env.start_stdio_server()
    host.request("tools/call", SEARCH)
    assert host.inbox("notifications/progress").empty()
    host.request("tools/call", {**SEARCH, "_meta": {"progressToken": 0}})
    told = [host.wait("notifications/progress")["params"] for _ in range(2)]
    assert [(one["progressToken"], one["progress"]) for one in told] == [(0, 1), (0, 2)]


def test_a_cancelled_call_gets_no_reply_and_buys_nothing_more(env):
    first, second = (
        env.add_fake_provider("doubao", lambda request: fake_server.hang, timeoutMs=600),
        env.add_fake_provider("deepseek"),
    )
    host = env.start_stdio_server()
    call = host.start("tools/call", SEARCH)
    wait_until(lambda: first.requests)
    for request_id in ("unknown", call):
        host.write(
            {
                "jsonrpc": "2.0",
                "method": "notifications/cancelled",
                "params": {"requestId": request_id},
            }
        )
    assert host.close() == b"" and not host.lines and not second.requests


def test_a_cancelled_fetch_follows_no_redirect(env):
    def moved(request):
        wait_until(lambda: cancelled)
        return 302, "", {"Location": "/next"}

    cancelled, site = [], env.start_fake_server(moved)
    env.update_config(allowPrivateNetwork=True)
    host = env.start_stdio_server()
    call = host.start("tools/call", {"name": "fetch_page", "arguments": {"url": site.url}})
    wait_until(lambda: site.requests)
    host.write(
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": call}}
    )
    cancelled.append(host.request("ping"))
    assert host.close() == b"" and len(site.requests) == 1


def test_calls_in_flight_are_answered_and_counted_at_end_of_input(env):
    env.add_fake_provider("doubao", fake_server.with_delay(0.2, services.make_handler("doubao")))
    host = env.start_stdio_server()
    host.call_tool("search_status")
    call = host.start("tools/call", SEARCH)
    host.close()
    assert not host.wait(call)["result"]["isError"] and env.get_account("doubao")["count"] == 1


@pytest.mark.parametrize("close_output", [False, True])
def test_it_exits_at_end_of_input_while_a_provider_stalls(env, close_output):
    server = env.add_fake_provider("doubao", lambda request: fake_server.hang, timeoutMs=60000)
    with subprocess.Popen(
        COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdin.write(
            json.dumps(
                {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": SEARCH}
            ).encode()
            + b"\n"
        )
        process.stdin.flush()
        wait_until(lambda: server.requests)
        for pipe in (process.stdout, process.stderr, process.stdin)[0 if close_output else 2 :]:
            pipe.close()
        assert process.wait(10) == 0
    assert env.get_account("doubao")["count"] == 1


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
def test_five_copies_run_together_and_open_no_socket(env):
    for host in [env.start_stdio_server() for _ in range(5)]:
        host.initialize(), host.list_tools()
        assert not [
            fd
            for fd in Path(f"/proc/{host.process.pid}/fd").iterdir()
            if "socket" in os.readlink(fd)
        ]


def check_schema(schema):
    assert set(schema) <= {"type", "properties", "required", "description", "enum", "items"}
    assert isinstance(schema["type"], str) and all(
        isinstance(word, str) and word for word in schema.get("enum", ())
    )
    assert ("items" in schema) == (schema["type"] == "array")
    for inner in (
        *schema.get("properties", {}).values(),
        *([schema["items"]] if "items" in schema else []),
    ):
        check_schema(inner)


def test_three_small_flat_honest_tools(env):
    for name in ("doubao", "brave", "exa", "serper"):
        env.add_fake_provider(name)
    reply = env.start_stdio_server().request("tools/list")
    assert len(json.dumps(reply)) <= 3000
    for tool in reply["result"]["tools"]:
        check_schema(tool["inputSchema"])
        assert (
            tool["annotations"]["readOnlyHint"] == (tool["name"] != "search_status")
            and "outputSchema" not in tool
        )


@pytest.mark.parametrize(
    "arguments",
    [
        {
            "query": "tides",
            "count": "5",
            "max_age_days": "9000",
            "needContent": "False",
            "unknown": 1,
        },
        {
            "q": "tides",
            "max_results": 5.0,
            "excludeSites": '["spam.org"]',
            "lang": "null",
            "topic": "General",
        },
        {
            "query": "tides",
            "count": 5,
            "maxAgeDays": 0,
            "lang": "",
            "site": "",
            "excludeSites": [],
            "topic": None,
        }
        | {"needContent": False, "minConfidence": 0, "providers": [""], "maxChars": 0},
        '{"query": "tides", "count": 5}',
    ],
)
def test_arguments_are_forgiven(env, arguments):
    server = env.add_fake_provider("doubao")
    result = env.create_client().request(
        "tools/call", {"name": "web_search", "arguments": arguments}
    )["result"]
    assert not result["isError"] and server.requests[0].json["Count"] == 5
    assert set(result) == {"content", "isError", "_meta"}


@pytest.mark.parametrize(
    "arguments",
    [
        {"count": "many"},
        {"topic": "sport"},
        {"site": "a b/*/c"},
        {"lang": "e\nn"},
        {"query": {"a": 1}},
    ],
)
def test_senseless_arguments_get_a_clear_error(env, arguments):
    server = env.add_fake_provider("doubao")
    reply = env.create_client().search(**arguments)
    assert (
        not reply.ok
        and reply.text.startswith(f"{next(iter(arguments))} must")
        and not server.requests
    )
