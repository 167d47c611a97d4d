"""A day without a key: every scraped engine is blocked, and each API keeps its reported limits."""

import json
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from . import services
from .fakes.keenable import build_keenable_error
from .fakes.tavily import build_tavily_limit_response

BURSTS, BURST, SECONDS_APART = 60, 5, 600
BUDGET_RESET_SECONDS = 10 * 86400  # when an exhausted keyless budget at Keenable returns
ENGINES = ("duckduckgo", "bing", "baidu", "sogou")


def over_mcp(words):
    return {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": words}}


def waiting(body):
    return lambda wait: (429, body, {"Retry-After": wait})


def reject_with_code(code):
    """Return a function that builds Keenable's error `code` for a wait in seconds."""
    return lambda wait: (
        *build_keenable_error(code, retry_after_seconds=wait),
        {"Retry-After": wait},
    )


# name: calls in so many seconds, its refusal, and its usual latency. "Some tens" is taken as 30.
LIMITS = {
    "keenable": ({1: 10, 3600: 1000}, reject_with_code("public_rate_limit_per_second"), 0.5),
    "parallel": (
        {86400: 30},
        lambda _: over_mcp("You've hit the free-tier rate limit for Parallel"),
        1,
    ),
    "you": ({86400: 100}, waiting({"error": "Too many requests"}), 2),
    "exa": ({86400: 30}, waiting(over_mcp("You've hit Exa's free MCP rate limit")), 1),
    "tavily": (
        {86400: 30},
        lambda wait: build_tavily_limit_response("monthly_cap_reached", wait),
        1.8,
    ),
    "wikipedia": ({60: 10}, waiting({}), 0.5),
}


class Service:
    def __init__(self, day, name):
        self.day, self.name, self.lock = day, name, threading.Lock()
        self.windows, self.refuse, self.latency = LIMITS[name]
        self.served, self.refused, self.early = [], 0, 0
        self.closed = (0, 0)  # the burst that was refused, and the end of the wait it was told
        self.budget_reset_at = 0

    def exhaust_budget(self):
        """Reject every request as Keenable does when its 30-day keyless budget is exhausted."""
        self.refuse = reject_with_code("keyless_monthly_budget_exhausted")
        self.budget_reset_at = time.time() + BUDGET_RESET_SECONDS

    def __call__(self, request):
        if self.name == "keenable" and self.day.burst in self.day.outage:
            return 503, {}
        with self.lock:
            wait = self.admit(time.time() + self.day.shift)
        if wait:
            return self.refuse(math.ceil(wait))
        time.sleep(self.latency * self.day.pace)
        return services.make_handler(self.name)(request)

    def admit(self, now):
        # The rest of a burst was on its way before the refusal was known.
        is_stated = self.name != "parallel"
        self.early += is_stated and self.day.burst > self.closed[0] and now < self.closed[1]
        window_ends = [
            self.served[-most] + span
            for span, most in self.windows.items()
            if len(self.served) >= most
        ]
        if (wait := max([self.budget_reset_at, *window_ends]) - now) > 0:
            self.refused, self.closed = self.refused + 1, (self.day.burst, now + wait)
            return wait
        self.served.append(now)
        return 0


class KeylessSimulation:
    """`outage` is the bursts in which Keenable is down. At `pace` 0 the services answer at once."""

    def __init__(self, env, setenv, outage=(), pace=1, is_budget_exhausted=False):
        self.env, self.outage, self.pace, self.burst, self.shift = env, outage, pace, 0, 0
        self.clock = env.directory / "clock"
        self.move_to(0)
        setenv("TEST_CLOCK", str(self.clock))
        self.services = {name: Service(self, name) for name in LIMITS}
        if is_budget_exhausted:
            self.services["keenable"].exhaust_budget()
        blocked = dict.fromkeys(ENGINES, lambda request: (403, ""))
        for name, answer in {**self.services, **blocked}.items():
            env.configure_provider(name, baseUrl=env.start_fake_server(answer).url)
        env.update_config(keyless=True, cacheSeconds=300)
        self.replies, self.seconds = [], []

    def move_to(self, burst):
        self.burst, self.shift = burst, burst * SECONDS_APART
        draft = self.clock.with_suffix(".new")
        draft.write_text(str(self.shift))
        draft.replace(self.clock)

    def run(self):
        host = self.env.start_stdio_server()
        with ThreadPoolExecutor(BURST) as pool:
            for burst in range(BURSTS):
                self.move_to(burst)
                words = "潮汐表" if burst % 2 else "tide tables"
                began = time.perf_counter()
                self.replies += pool.map(
                    host.search, (f"{words} {burst}.{n}" for n in range(BURST))
                )
                self.seconds.append(time.perf_counter() - began)
        return self

    @property
    def answered(self):
        return sum("results from" in reply.text.partition("\n")[0] for reply in self.replies)

    @property
    def early(self):
        return sum(service.early for service in self.services.values())

    @property
    def spend(self):
        accounts = json.loads(self.env.state_path.read_bytes())["accounts"]
        return sum(account["spend"] for account in accounts.values())
