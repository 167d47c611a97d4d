"""The executor's timing, on a simulated clock and with scripted workers."""

import heapq
import itertools
import random
from functools import partial

import pytest

import polysearch
from providers._lib.accounting.account import PAID_FALLBACK_USED
from providers._lib.accounting.policy import SEARCH
from providers._lib.models.records import CallerContext
from providers._lib.routing.events import Denied, Finished, Responded, Sent, Settled
from providers._lib.routing.executor import FailoverExecutor
from providers._lib.routing.operation import ProviderOperation
from providers._lib.routing.planner import Candidate, Plan, Tier
from providers._lib.util.clock import Clock
from tests.support.services import KEY

FREE_PROVIDERS = ["doubao", "brave"]
PAID_PROVIDERS = ["deepseek", "serper", "bocha"]


class SimulatedClock(Clock):
    """Time advances only to the next scheduled action, or to the deadline of a wait."""

    def __init__(self):
        self.now = 0
        self._actions = []
        self._sequence = itertools.count()

    def get_monotonic_time(self):
        return self.now

    def schedule_action(self, delay, action):
        heapq.heappush(self._actions, (self.now + delay, next(self._sequence), action))

    def receive_item(self, queue, deadline):
        while queue.empty():
            if not self._actions or self._actions[0][0] > deadline:
                self.now = max(self.now, deadline)
                return None
            self.now, _, action = heapq.heappop(self._actions)
            action()
        return queue.get()


class ScriptedExecutor(FailoverExecutor):
    """`script` maps a provider to its latency and its result count, or None for a failure."""

    def __init__(self, context, plan, script):
        operation = ProviderOperation(SEARCH, "test", None, None)
        super().__init__(context, operation, plan, is_sufficient=lambda counts: sum(counts) >= 3)
        self.script = script
        self.start_times = {}

    def _start_worker(self, call, emit):
        cost = float(call.provider.quota_policy.can_cost)
        if cost and not call.options.max_paid_requests:
            events = [Denied(PAID_FALLBACK_USED)]
            latency = 0
        else:
            latency, result_count = self.script[call.provider.name]
            self.start_times[call.provider.name] = round(self._clock.now, 3)
            emit(Sent("", cost, self._clock.now, is_probe=False))
            events = [Responded(None, cost, result_count is not None, result_count or None)]
        for event in [*events, Finished(), Settled()]:
            self._clock.schedule_action(latency, partial(emit, event))

    def _record_timeouts(self, calls):
        for call in calls:
            self._events.put((call, Settled()))

    @property
    def end_time(self):
        return pytest.approx(self._clock.now)

    @property
    def timed_out_names(self):
        return [call.provider.name for call in self.calls if call.cancellation.has_recorded_timeout]


def run_script(env, script, tiers, topic_tier="", **settings):
    """Run `tiers`, each a space-separated list of providers. Paid tiers wait for `topic_tier`."""
    env.update_config(providers={name: {"apiKey": KEY} for name in script}, **settings)
    app = polysearch.Application(clock=SimulatedClock()).get_tools().context
    context = app.create_request(CallerContext())

    def build_tier(names):
        providers = map(context.registry.get_provider, names.split())
        candidates = [
            Candidate(provider, provider.provider_class.latency) for provider in providers
        ]
        return Tier(candidates, waits_for_topic=bool(topic_tier) and names in PAID_PROVIDERS)

    executor = ScriptedExecutor(
        context, Plan(list(map(build_tier, tiers)), build_tier(topic_tier)), script
    )
    executor.run()
    return executor


def test_hedge_starts_at_three_times_latency(env):
    executor = run_script(env, {"doubao": (9, 5), "brave": (0.2, 5)}, FREE_PROVIDERS)
    assert executor.values == [5]
    assert executor.start_times == {"doubao": 0, "brave": 1.5}
    assert executor.end_time == 1.7
    assert executor.timed_out_names == ["doubao"]


def test_without_hedging_next_tier_awaits_failure(env):
    executor = run_script(env, {"doubao": (9, None), "brave": (1, 5)}, FREE_PROVIDERS, hedge=False)
    assert executor.values == [5]
    assert executor.start_times["brave"] == 9


def test_slow_winner_records_no_timeout(env):
    executor = run_script(env, {"doubao": (1.6, 5), "brave": (1, 4)}, FREE_PROVIDERS)
    assert executor.values == [5]
    assert executor.end_time == 1.6
    assert executor.timed_out_names == []


@pytest.mark.parametrize(("latency", "end_time"), [(0.1, 1.05), (0.01, 1.01), (1.0, 1.3)])
def test_rest_of_tier_gets_grace_period(env, latency, end_time):
    executor = run_script(env, {"doubao": (latency, 5), "brave": (9, 5)}, ["doubao brave"])
    assert executor.values == [5]
    assert executor.end_time == end_time


def test_short_deadline_leaves_half_for_next_tier(env):
    script = {"deepseek": (99, 5), "doubao": (99, 5)}
    executor = run_script(env, script, ["deepseek", "doubao"], deadlineMs=2050)
    assert executor.values == []
    assert executor.start_times["doubao"] == 1
    assert executor.end_time == 2


@pytest.mark.parametrize(("topic_count", "expected_start"), [(5, None), (1, 1.2)])
def test_paid_tier_waits_for_topic_tier(env, topic_count, expected_start):
    script = {"doubao": (0.1, None), "brave": (1.2, topic_count), "serper": (0.1, 5)}
    executor = run_script(env, script, ["doubao", "serper"], topic_tier="brave")
    assert executor.start_times.get("serper") == expected_start


@pytest.mark.parametrize("seed", range(40))
def test_random_timing_meets_deadline_and_budget(env, seed):
    rng, names = random.Random(seed), FREE_PROVIDERS + PAID_PROVIDERS
    script = {name: (rng.choice([0.1, 1, 4, 30]), rng.choice([0, 1, 5])) for name in names}
    executor = run_script(env, script, names)
    end_time = executor.end_time.expected
    arrived_counts = [
        script[name][1]
        for name, start_time in executor.start_times.items()
        if start_time + script[name][0] < end_time
    ]
    assert end_time <= 24.95
    assert sum(executor.values) >= sum(arrived_counts)
    assert len(executor.start_times.keys() & PAID_PROVIDERS) <= 1
