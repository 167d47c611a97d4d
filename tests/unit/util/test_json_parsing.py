"""The nesting limit of parse_json."""

import json

import pytest

from providers._lib.util.json_parsing import MAX_NESTING, parse_json


@pytest.mark.parametrize("opening", ["[", '{"a]}":'])
@pytest.mark.parametrize("depth", [MAX_NESTING + 1, 9999])
def test_deep_invalid_json_reports_nesting(opening, depth):
    with pytest.raises(ValueError, match="nested"):
        parse_json(opening * depth)


@pytest.mark.parametrize(
    "text",
    ["[" * MAX_NESTING, "[" + "[]," * 99, '["\\"' + "[" * 99 + '",', '["' + "[" * 99 + '\\x"]'],
    ids=["at limit", "closed", "in string", "in invalid string"],
)
def test_shallow_invalid_json_reports_syntax(text):
    with pytest.raises(json.JSONDecodeError):
        parse_json(text)
