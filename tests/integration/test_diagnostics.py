"""Notes about failed and skipped providers stay short when there are many providers."""

from tests.support import services
from tests.support.clients import run_cli


def test_offline_state_is_reported_once(env):
    env.update_config(keyless=True)
    for _ in range(5):  # enough calls to open the circuit breakers
        lines = env.create_client().search().text.split("\n")
        assert len(lines) == 2
        assert lines[1].startswith("There seems to be no network")
        assert run_cli("status").stdout.count("the name does not resolve") == 1


def test_identical_failures_share_a_line(env):
    for name in ("doubao", "deepseek", "bocha"):
        env.add_fake_provider(name, lambda request: (500, {}))
    text = env.create_client().search().text
    assert "doubao, deepseek, bocha failed: transient (HTTP 500" in text
    assert text.count("HTTP 500") == 1
    assert "no network" not in text


def test_cooldowns_report_shortest_delay(env):
    for name, retry_after in (("brave", "90"), ("tavily", "30")):
        env.add_fake_provider(
            name, lambda request, retry_after=retry_after: (429, {}, {"Retry-After": retry_after})
        )
    env.add_fake_provider("bocha")
    env.create_client().search()
    line = next(line for line in env.create_client().search().text.split("\n") if "skipped" in line)
    assert line.startswith("brave, tavily skipped: rate-limited for ")
    assert int(line.split()[-3]) <= 30


def test_not_found_message(env):
    env.update_config(allowPrivateNetwork=["127.0.0.1"])
    text = env.create_client().fetch(env.start_fake_server(lambda request: (404, "")).url).text
    assert text == "The page could not be read.\ndirect: HTTP 404, the page was not found."


def test_status_lists_user_actions_first(env):
    env.update_config(keyless=True)
    env.add_fake_provider("doubao", lambda request: (500, {}), priority=1)
    env.add_fake_provider("brave", apiKey="refused-key-0123456789", priority=2)
    env.add_fake_provider("bocha", priority=3)
    env.create_client().search()
    lines = run_cli("status").stdout.split("\n")
    assert lines[0].startswith("brave: bad-key")
    assert any(line.startswith("doubao: failing") for line in lines)
    assert any(line.startswith("bocha: ready") and ", 1 call," in line for line in lines)
    assert any(line.startswith("Not used") and "wikipedia" in line for line in lines)


def test_provider_is_failing_until_success(env, monkeypatch):
    monkeypatch.setenv("TEST_DNS", "site.org=203.0.113.7")
    env.configure_provider("direct", enabled=False)
    provider = env.add_fake_provider("jina", lambda request: (500, {}), keyless=True)
    client = env.create_client()
    for state in ("failing", "ready"):
        client.fetch("https://site.org/tides")
        assert client.get_health()["providers"]["jina"]["state"] == state
        provider.answer = services.make_handler("jina")


def test_unknown_provider_lists_usable_names(env):
    env.add_fake_provider("doubao")
    text = env.create_client().search(providers=["altavista"]).text
    assert text.endswith("Usable: doubao, direct.")
