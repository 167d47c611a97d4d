import pytest


@pytest.fixture
def fetch_env(env, monkeypatch):
    """Return `env` with direct fetching disabled, so that `fetch_page` uses a remote reader."""
    monkeypatch.setenv("TEST_DNS", "site.org=203.0.113.7")
    env.configure_provider("direct", enabled=False)
    return env
