"""Format 1 of state.json survives decoding and encoding."""

import json

import pytest

from providers._lib.accounting.state_codec import (
    LedgerSnapshot,
    decode_account,
    decode_ledger,
    encode_account,
    encode_ledger,
)
from tests.support import ROOT


@pytest.mark.parametrize("directory", ["format-1", "format-1-9141410"])
def test_released_entries_round_trip(directory):
    document = json.loads((ROOT / "tests/fixtures" / directory / "state.json").read_bytes())
    for entry in document["accounts"].values():
        encoded = encode_account(decode_account(entry))
        assert {name: encoded[name] for name in entry} == entry


def test_unknown_fields_are_preserved():
    entry = {"a": 1, "keys": {"k fetch": {"b": 2}}, "services": {"fetch": {"c": 3}}}
    raw = json.dumps({"version": 1, "d": 4, "accounts": {"x": entry}}).encode()
    snapshot = decode_ledger(raw, LedgerSnapshot())
    changed = {"x": snapshot.accounts["x"]._replace(latencies=(1.0,))}
    document = json.loads(encode_ledger(changed, snapshot).raw)
    saved = document["accounts"]["x"]
    values = [saved["a"], saved["keys"]["k fetch"]["b"], saved["services"]["fetch"]["c"]]
    assert [*values, document["d"]] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "entry",
    [
        [],
        {"count": "1"},
        {"count": -1},
        {"spend": True},
        {"month": "January"},
        {"breaker": [1]},
        {"zeroed": 1e12},
        {"keys": {"k": {"rest": 5}}},
        {"daily": {"search": None}},
    ],
)
def test_invalid_entry_is_rejected(entry):
    with pytest.raises(ValueError):
        decode_account(entry)
