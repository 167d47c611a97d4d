"""Time to an answer when a provider fails, what hedging costs, and the long fault run."""

import os
import random
import time
from statistics import quantiles

from measure import in_flight, seconds, table

from tests.support import fake_server, services
from tests.support.chaos.runner import ChaosRunner
from tests.support.keyless_simulation import BURST, BURSTS, KeylessSimulation


def pair(env, first, second=None, **settings):
    """Doubao then DeepSeek, with a fresh ledger and process."""
    env.close()
    for path in env.home.glob("state.json*"):
        path.unlink()
    servers = (
        env.add_fake_provider("doubao", first, monthlyLimit=None),
        env.add_fake_provider("deepseek", second),
    )
    env.update_config(**settings)
    host = env.start_stdio_server()
    host.initialize()

    def search(number):
        assert host.search(f"query {number}").ok

    return *servers, lambda number: seconds(search, number)


def failover(env):
    rows = []
    for name, fault in (
        ("returns 500", (500, {})),
        ("hangs", fake_server.hang),
        ("resets", fake_server.reset_connection),
    ):
        *_, timed = pair(env, lambda request, fault=fault: fault)
        rows.append((name, *(timed(number) * 1000 for number in range(5))))
    table(("First provider", *(f"search {number}, ms" for number in range(1, 6))), rows)


def day(env):
    rows = []
    for name, conditions in (
        ("all up", {}),
        ("Keenable down for 3 hours", {"outage": range(20, 38)}),
        ("Keenable's keyless budget exhausted", {"is_budget_exhausted": True}),
    ):
        env.close()
        for path in env.home.glob("state.json*"):
            path.unlink()
        made = KeylessSimulation(env, os.environ.__setitem__, **conditions).run()
        del os.environ["TEST_CLOCK"]
        calls = (f"{name} {len(one.served)}" for name, one in made.services.items() if one.served)
        quick = sum(took <= 3 for took in made.seconds) * 100 / BURSTS
        rows.append((name, made.answered, quick, made.spend, made.early, ", ".join(calls)))
    heading = (
        f"answered of {BURSTS * BURST}",
        "% of bursts in 3 s",
        "USD",
        "asked early",
        "served by",
    )
    table(("Day", *heading), rows)


def hedging(env):
    def log_normal(name, usual, hanging=0.0):
        rng = random.Random(name)

        def answer(request):
            if rng.random() < hanging:
                return fake_server.hang
            time.sleep(usual * rng.lognormvariate(0, 0.5))
            return services.make_handler(name)(request)

        return answer

    rows = []
    for hanging, hedge in ((0, True), (0.1, True), (0.1, False)):
        first, second, timed = pair(
            env, log_normal("doubao", 0.4, hanging), log_normal("deepseek", 0.4), hedge=hedge
        )
        cuts = quantiles(in_flight(16, timed, range(1000)), n=100)
        extra = (len(first.requests) + len(second.requests) - 1000) / 10
        rows.append(
            (
                f"{hanging:.0%}",
                "on" if hedge else "off",
                cuts[49],
                cuts[98],
                extra,
                len(second.requests) / 10,
            )
        )
    table(
        ("Calls hanging", "hedging", "p50 s", "p99 s", "% extra calls", "% sent to the second"),
        rows,
    )


def storm(env):
    tally = ChaosRunner(env, os.environ.__setitem__, seed=7, calls=8_000).run()
    del os.environ["TEST_CLOCK"], os.environ["TEST_DISK"]
    table(("What", "Count"), sorted(tally.items()))


SECTIONS = {work.__name__: work for work in (failover, day, hedging, storm)}
