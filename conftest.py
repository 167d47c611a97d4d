import sys
import time

import pytest

from tests.support import NETWORK_GUARD_DIRECTORY, services
from tests.support.environment import TestEnvironment, isolate_environment

sys.path.insert(0, str(NETWORK_GUARD_DIRECTORY))
import network_guard

network_guard.install()


@pytest.fixture(autouse=True)
def block_external_network(tmp_path, monkeypatch):
    isolate_environment(tmp_path, monkeypatch.setenv, monkeypatch.delenv)
    yield
    assert not (tmp_path / "breach").exists(), "something tried to leave loopback"


@pytest.fixture
def env(tmp_path):
    with TestEnvironment(tmp_path) as made:
        yield made


@pytest.fixture
def advance_clock(monkeypatch):
    """Moves this process's wall clock by a number of seconds."""
    real, shifts = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(shifts))
    return shifts.append


@pytest.fixture
def fake_vendor_server(env, monkeypatch):
    """Redirect this process's requests for the vendors' URLs to fakes, so that no config is needed.

    Set its `override` to a function of the provider's name and the request. If that returns None,
    the fake responds normally.
    """
    import polysearch
    from providers._lib.http_client import session

    names, real = list(polysearch.load_classes("")[0]), session.HttpSession.send

    def answer(request):
        request.vendor = request.headers["X-Vendor"]
        return server.override(request.vendor, request) or services.make_handler(request.vendor)(
            request
        )

    def send(errand, request):
        _, _, host, path = request.url.split("/", 3)
        name = next(
            name
            for name in names
            if name in host.replace("feedcoop", "doubao").replace("x.ai", "xai")
        )
        return real(
            errand,
            request._replace(
                url=f"{server.url}/{path}", headers={**request.headers, "X-Vendor": name}
            ),
        )

    server = env.start_fake_server(answer)
    server.override = lambda name, request: None
    monkeypatch.setattr(session.HttpSession, "send", send)
    return server
