"""Reserving and settling: quotas, cooldowns, circuit breakers and concurrency limits."""

import calendar
import random
from collections import Counter

import pytest

from providers._lib.accounting.account import Account
from providers._lib.accounting.circuit_breaker import FAILURE_OUTCOMES, MAX_OPEN_SECONDS
from providers._lib.accounting.key_pool import KeyId
from providers._lib.accounting.policy import FETCH, QuotaPolicy
from providers._lib.accounting.reservation import RequestOutcome, Reservation, ReservationRequest
from providers._lib.accounting.state_codec import decode_account, encode_account
from providers._lib.models.outcomes import Availability, Outcome
from providers._lib.models.records import Budget, RequestError

NOW = calendar.timegm((2027, 1, 15, 0, 0, 0))
REQUEST = ReservationRequest()


def build_failure(outcome, **fields):
    return RequestOutcome(RequestError(outcome, "HTTP error"), **fields)


def test_usage_beyond_daily_allowance_is_priced():
    policy = QuotaPolicy("a", monthly_allowance=99, daily_allowance={"search": 2}, unit_price=0.5)
    account = Account({}, policy, NOW)
    assert [account.reserve(REQUEST).cost_usd for _ in range(4)] == [0, 0, 0.5, 0.5]
    assert account.usage.spend_usd == 1


def test_daily_allowance_resets_next_day():
    policy = QuotaPolicy("a", monthly_limit=99, monthly_allowance=99, daily_allowance={"fetch": 2})
    accounts = {}
    results = [
        Account(accounts, policy, NOW + hours * 3600, FETCH).reserve(REQUEST)
        for hours in (0, 1, 2, 25)
    ]
    assert [isinstance(result, Reservation) for result in results] == [True, True, False, True]


def test_denial_changes_nothing():
    accounts = {}
    denial = Account(accounts, QuotaPolicy("a", monthly_limit=0), NOW).reserve(REQUEST)
    assert denial.state is Availability.LIMIT_REACHED
    assert accounts == {}


def test_one_burst_of_rate_limits_counts_once():
    account = Account({}, QuotaPolicy("a"), NOW)
    for reservation in [account.reserve(REQUEST) for _ in range(5)]:
        account.settle(reservation, build_failure(Outcome.RATE_LIMITED, retry_after=1))
    assert account.check_health().retry_after == 1


def test_half_open_circuit_admits_one_probe():
    accounts, policy = {}, QuotaPolicy("a")
    account = Account(accounts, policy, NOW)
    for _ in range(3):
        account.settle(account.reserve(REQUEST), build_failure(Outcome.TRANSIENT))
    assert account.reserve(REQUEST).retry_after == 30
    later = Account(accounts, policy, NOW + 31)
    assert later.reserve(REQUEST).is_probe
    assert later.reserve(REQUEST).retry_after == 60


def test_open_ended_limit_spans_accounts():
    accounts, request = {}, ReservationRequest(is_open_ended=True, lease_timeout=10)
    Account(accounts, QuotaPolicy("a", unit_price=0.1, budget=Budget(5)), NOW).reserve(request)
    second = Account(accounts, QuotaPolicy("b", unit_price=0.1, budget=Budget(5)), NOW)
    assert second.reserve(request).state is Availability.WAITING
    assert isinstance(second.reserve(REQUEST), Reservation)


@pytest.mark.parametrize(("elapsed", "is_admitted"), [(9, False), (11, True), (-60, True)])
def test_unreleased_lease_expires(elapsed, is_admitted):
    accounts, policy = {}, QuotaPolicy("a", max_concurrency=1)
    Account(accounts, policy, NOW).reserve(ReservationRequest(lease_timeout=10))
    result = Account(accounts, policy, NOW + elapsed).reserve(REQUEST)
    assert isinstance(result, Reservation) == is_admitted


@pytest.mark.parametrize(("elapsed", "is_admitted"), [(11, False), (12, True)])
def test_group_interval_counts_http_requests(elapsed, is_admitted):
    accounts = {}
    first = Account(accounts, QuotaPolicy("a", min_interval=6, rate_limit_group="g"), NOW)
    first.settle(first.reserve(REQUEST), RequestOutcome(http_request_count=2))
    policy = QuotaPolicy("b", min_interval=6, rate_limit_group="g")
    result = Account(accounts, policy, NOW + elapsed).reserve(REQUEST)
    assert isinstance(result, Reservation) == is_admitted


def generate_outcome(rng):
    if rng.random() < 0.5:
        return RequestOutcome(duration=rng.random())
    rejections = [
        Outcome.RATE_LIMITED,
        Outcome.QUOTA_EXHAUSTED,
        Outcome.BLOCKED,
        Outcome.BAD_REQUEST,
    ]
    outcome = rng.choice([*FAILURE_OUTCOMES, *rejections])
    retry_after = rng.choice([None, 0, 5, 1e12, -3])
    return build_failure(outcome, retry_after=retry_after, is_billed=outcome in FAILURE_OUTCOMES)


@pytest.mark.parametrize("seed", range(30))
def test_random_history_preserves_invariants(seed):
    rng, now = random.Random(seed), NOW
    accounts, pending, billed_by_month = {}, [], Counter()
    fingerprints = ["k1", "k2", "k3"][: rng.randint(1, 3)]
    policy = QuotaPolicy("a", fingerprints, 25, unit_price=0.01, min_interval=rng.choice([0, 1]))
    for _ in range(400):
        now += rng.choice([0, 0.1, 3, 60, 4000, 86400 * 3, -500, -86400 * 2])
        previous = accounts.get("a")
        account = Account(accounts, policy, now)
        if pending and rng.random() < 0.5:
            reservation, outcome = pending.pop(rng.randrange(len(pending))), generate_outcome(rng)
            account.settle(reservation, outcome)
            billed_by_month[reservation.month] -= not outcome.is_billed
        elif isinstance(reservation := account.reserve(REQUEST), Reservation):
            key_id = KeyId(reservation.key_fingerprint)
            assert not (previous and previous.key_pool.check_key(key_id, now))
            pending.append(reservation)
            billed_by_month[reservation.month] += 1
        state = accounts["a"]
        key_total = sum(key.request_count for key in state.key_pool.keys.values())
        assert state.usage.request_count == billed_by_month[state.usage.month] == key_total <= 25
        for breaker in state.breakers.values():
            assert breaker.open_interval.get_remaining(now) <= MAX_OPEN_SECONDS + 1
        assert decode_account(encode_account(state)) == state
