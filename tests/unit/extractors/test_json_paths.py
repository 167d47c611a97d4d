"""Conversion of JSON to lines prefixed with their paths."""

import json

import pytest

from tests.support.document_builders import GENERIC_MEDIA_TYPES, extract_page
from tests.support.html_builders import SENTENCE
from tests.unit.passages.test_selection import select_from_markdown

PORTS = [{"name": f"Port{n}x", "depth": n, "tugs": ["潮"]} for n in range(500)]
MINIFIED = json.dumps({"data": {"ports": PORTS}}, separators=(",", ":"))


@pytest.mark.parametrize("media_type", ["application/json", *GENERIC_MEDIA_TYPES])
def test_passage_includes_path(media_type):
    text = select_from_markdown("Port321x", extract_page(MINIFIED, media_type).markdown).text
    assert '$.data.ports[321]: {"name": "Port321x", "depth": 321, "tugs": ["潮"]}' in text
    assert len(text) < 200


def test_full_page_is_json():
    assert json.loads(extract_page(MINIFIED).load_full_page().markdown) == json.loads(MINIFIED)


def test_numbers_and_duplicate_keys_survive():
    members = f'"a": 1.10, "a": 1E+400, "b": -0, "c": null, "d": [], "big": {"7" * 5000}'
    assert extract_page(f"{{{members}}}").markdown == (
        f'- $: {{"a": 1.10, "a": 1E+400, "b": -0, "c": null, "d": []}}\n- $.big: {"7" * 5000}'
    )


def test_array_slice_path_has_indexes():
    lines = extract_page(json.dumps(list(range(999)))).markdown.split("\n")
    for line in lines:
        path, _, values = line.partition(": ")
        assert json.loads(values) == list(range(*map(int, path[4:-1].split(":"))))
    assert lines[-1].endswith("998]")


def test_long_string_is_split():
    page = extract_page(
        json.dumps({"read me": f"{SENTENCE * 40}\nZebra \ud800 C:\\new {SENTENCE * 40}"})
    )
    text = select_from_markdown("zebra", page.markdown).text
    assert '$["read me"] (part ' in text
    assert "Zebra \ufffd C:\\\\new" in text


@pytest.mark.parametrize(
    "text",
    [
        '{"a":' * 200 + f'"{SENTENCE * 20}"' + "}" * 200,
        "[" * 99_999 + "]" * 99_999,
        "[" + "0," * 500_000 + "0]",
        '{"a": 1}\n' * 400,
        "[1, 2, " * 400,
    ],
    ids=["long path", "deep", "many", "lines", "truncated"],
)
def test_unsupported_json_is_unchanged(text):
    assert extract_page(text, "application/json").markdown == text
