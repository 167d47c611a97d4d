"""The JSONC and TOML editors, tested on seeded random documents."""

import json
import random
from contextlib import suppress

import pytest

from providers._lib.installer import jsonc_editor, toml_editor

TEXTS = ["", "a", "// no", "/* no */", "# no", 'q"q', "b\\", "潮", ",]", "[x]\n", "http://a", "'"]
SEEDS = range(300)


def generate_value(rng, depth=0):
    type_index = rng.randrange(5 if depth < 3 else 3)
    if type_index == 3:
        return [generate_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    if type_index == 4:
        return generate_table(rng, depth + 1)
    return [rng.choice(TEXTS), rng.randrange(-9, 99), rng.random() < 0.5][type_index]


def generate_table(rng, depth=0):
    return {key: generate_value(rng, depth) for key in rng.sample(TEXTS, rng.randrange(4))}


def serialize_jsonc(rng, value):
    def pad():
        return rng.choice(["", "", " ", "\n", "\n\t", ' // NOTE ", }\n', "/* NOTE ,] */"])

    if not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=rng.random() < 0.5)
    if isinstance(value, list):
        brackets = "[]"
        items = [serialize_jsonc(rng, item) for item in value]
    else:
        brackets = "{}"
        items = [
            f"{json.dumps(key)}{pad()}:{pad()}{serialize_jsonc(rng, value[key])}" for key in value
        ]
    inner = ",".join(pad() + item + pad() for item in items)
    return brackets[0] + inner + (rng.choice(["", ","]) if items else "") + pad() + brackets[1]


def serialize_toml_value(rng, value):
    if isinstance(value, list):
        padding = rng.choice([" ", " # NOTE ]\n"])
        return "[" + "".join(f"{serialize_toml_value(rng, item)},{padding}" for item in value) + "]"
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)}={serialize_toml_value(rng, value[key])}" for key in value)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, str) and rng.random() < 0.5:
        return f"'''\n{value}'''"
    return json.dumps(value)


def serialize_toml(rng, table, path=()):
    header_keys = [key for key in table if isinstance(table[key], dict) and rng.random() < 0.7]
    lines = [
        f"{json.dumps(key)} = {serialize_toml_value(rng, table[key])}"
        + rng.choice(["", " # NOTE", "\n"])
        for key in table
        if key not in header_keys
    ]
    for key in header_keys:
        header = " . ".join(map(json.dumps, (*path, key)))
        lines += [f"[{header}] # NOTE", serialize_toml(rng, table[key], (*path, key))]
    return "\n".join(lines)


def is_subsequence(old, new):
    remaining = iter(new)
    return all(character in remaining for character in old)


def generate_json_samples():
    for seed in SEEDS:
        rng = random.Random(seed)
        data = {"s": generate_table(rng), **generate_table(rng)}
        value = generate_value(rng)
        text = serialize_jsonc(rng, data).replace("\n", rng.choice(["\n", "\r\n"]))
        yield text, data, jsonc_editor.set_value(text, ("s", "ours"), value), value


def test_json_insertion_only_adds_text():
    for text, data, added, value in generate_json_samples():
        assert jsonc_editor.parse_document(text) == data
        assert jsonc_editor.parse_document(added) == {**data, "s": {**data["s"], "ours": value}}
        assert is_subsequence(text, added)


def test_json_removal_reverts_insertion():
    for text, data, added, _ in generate_json_samples():
        removed = jsonc_editor.remove_value(added, ("s", "ours"))
        assert jsonc_editor.parse_document(removed) == data
        assert "".join(removed.split()) == "".join(text.split())


def test_json_removal_preserves_siblings():
    for text, data, _, _ in generate_json_samples():
        for key in data["s"]:
            expected = {name: data["s"][name] for name in data["s"] if name != key}
            assert (
                jsonc_editor.parse_document(jsonc_editor.remove_value(text, ("s", key)))["s"]
                == expected
            )


def generate_toml_samples():
    for seed in SEEDS:
        rng = random.Random(seed)
        data = generate_table(rng)
        value = generate_value(rng)
        text = serialize_toml(rng, data).replace("\n", rng.choice(["\n", "\r\n"]))
        yield text, data, toml_editor.set_value(text, ("s", "ours", "key"), value), value


def test_toml_insertion_only_appends_text():
    for text, data, added, value in generate_toml_samples():
        assert toml_editor.parse_document(text) == data
        assert toml_editor.parse_document(added) == {**data, "s": {"ours": {"key": value}}}
        assert added.startswith(text)


def test_toml_removal_reverts_insertion():
    for text, _, added, _ in generate_toml_samples():
        assert toml_editor.remove_value(added, ("s", "ours")) == text


def test_toml_parser_matches_tomllib():
    tomllib = pytest.importorskip("tomllib")
    for _, _, added, _ in generate_toml_samples():
        assert toml_editor.parse_document(added) == tomllib.loads(added)


@pytest.mark.parametrize(
    "text",
    [
        "[s.ours]\na = 1\n[[other]]\nwhen = 1979-05-27 07:32:00Z\n[[other]]",
        "[s]\nours.a = 1\nother.b = 1.5",
        "s.ours.a = 1\n[t]",
        "[s]\n'ours' = { a = 1 } # note",
    ],
)
def test_toml_entry_extends_in_any_layout(text):
    added = toml_editor.set_value(text, ("s", "ours", "b"), ["x"])
    added = toml_editor.set_value(added, ("s", "ours", "b", 1), "y")
    added = toml_editor.set_value(added, ("s", "ours", "c", "d"), 2)
    assert toml_editor.parse_document(added)["s"]["ours"] == {
        "a": 1,
        "b": ["x", "y"],
        "c": {"d": 2},
    }
    assert "ours" not in toml_editor.remove_value(added, ("s", "ours"))


@pytest.mark.parametrize(
    ("editor", "serialize"), [(jsonc_editor, serialize_jsonc), (toml_editor, serialize_toml)]
)
def test_corrupt_text_raises_only_value_error(editor, serialize):
    for seed in range(1500):
        rng = random.Random(seed)
        text = serialize(rng, generate_table(rng))
        offset = rng.randrange(len(text) + 1)
        text = text[:offset] + rng.choice("\"'[]{},=#/*\\\n.") + text[offset + rng.randrange(3) :]
        with suppress(ValueError):
            assert isinstance(editor.parse_document(text), dict)
            assert isinstance(editor.set_value(text, ("s", "ours"), 1), str)
