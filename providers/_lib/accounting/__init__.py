"""Quotas, circuit breakers, key pools, rate limits and the state.json codec. No I/O."""
