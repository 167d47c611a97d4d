"""Passage selection: complete blocks with their section, limited to what the query requires."""

import json
import random
import re
from unittest.mock import Mock

import pytest

from providers._kit import Page
from providers._lib.models.responses import FetchOptions
from providers._lib.models.size_limit import DEFAULT_SIZE_LIMIT, SizeLimit
from providers._lib.passages import page_view, selection
from providers._lib.passages.page_index import PageIndex
from tests.support.clients import run_cli
from tests.support.services import Hit
from tests.unit.ranking.test_snippets import SCRIPTS

FILLER = "".join(
    f"Paragraph {index} of the report says nothing that is new.\n\n" for index in range(80)
)
CODE = "```py\ndef berth(ship):\n    if ship.draft > 4:\n\n        return outer_basin\n```"


def select_from_markdown(query, markdown, limit=DEFAULT_SIZE_LIMIT, **options):
    return page_view.select_view(Page("", markdown), FetchOptions(query, **options), limit)


def select_within_filler(query, markdown):
    return select_from_markdown(query, f"# Guide\n\n{FILLER}{markdown}\n\n## Rest\n\n{FILLER}").text


@pytest.mark.parametrize(("query", "filler", "answer"), SCRIPTS)
def test_answer_is_selected_in_any_script(query, filler, answer):
    assert (
        answer
        in select_from_markdown(
            query, f"{filler * 90}{answer} {filler * 90}", SizeLimit(600, 1200)
        ).text
    )


def test_code_includes_intro_and_section():
    text = select_within_filler(
        "outer_basin", f"## Berths\n\nFirst look.\n\nChoose like this:\n\n{CODE}"
    )
    assert re.fullmatch(r"\[offset \d+, in Guide > Berths\]", text.split("\n")[0])
    assert f"Choose like this:\n\n{CODE}" in text
    assert len(text) < 300


def test_truncated_code_is_closed_and_marked():
    code = "```\n" + "".join(f"step_{index} = {index}\n" for index in range(3000)) + "```"
    text = select_within_filler("step_1500", code)
    assert "\nstep_1500 = 1500\n" in text
    assert text.count("```") == 2
    assert text.endswith("```\n[the code goes on]")


def test_table_row_includes_header():
    table = "| Port | Depth |\n| --- | --- |\n" + "".join(
        f"| P{index}x | {index} |\n" for index in range(99)
    )
    assert select_within_filler("P57x", table).endswith(
        "| Port | Depth |\n| --- | --- |\n| P57x | 57 |"
    )


@pytest.mark.parametrize("introduction", ["## Mooring fees", "The mooring fees are:"])
def test_introduction_includes_following_list(introduction):
    items = "- ten pounds a day\n- fifty a week\n- less in winter"
    assert items in select_within_filler("mooring fees", f"{introduction}\n\n{items}")


def test_changelog_line_has_version_label():
    log = "".join(
        f"## 2.{index}\n\n- Mended the gauge.\n- Added feature_{index}.\n\n" for index in range(60)
    )
    assert re.fullmatch(
        r"\[offset \d+, in 2\.31\]\n- Added feature_31\.",
        select_from_markdown("feature_31", log).text,
    )


@pytest.mark.parametrize(
    ("symbol", "distractor"),
    [(":=", "= and :"), ("C#", "C and C++"), ("__init__", "init"), ("==", "===")],
)
def test_symbols_match_literally(symbol, distractor):
    distractors = (
        f"Some write {distractor} in that place, and it serves them well enough.\n\n" * 200
    )
    assert (
        f"`{symbol}` here"
        in select_from_markdown(symbol, f"{distractors}Use `{symbol}` here.\n\n{distractors}").text[
            :400
        ]
    )


@pytest.mark.parametrize("query", ["to be or not to be", 'who said "to be, or not to be" report'])
def test_phrase_outranks_scattered_terms(query):
    distractors = "The report said it would not be wise to stay or to go. " * 200
    text = f"{distractors}He began: To be, or\nnot to be. {distractors}"
    assert "To be, or\nnot to be" in select_from_markdown(query, text, SizeLimit(600, 600)).text


def test_symbol_matches_across_backticks():
    distractors = "Each name is a word, and each word is a name of something.\n\n" * 200
    text = select_from_markdown(
        "${name:-word}", f"{distractors}`${{`name`:-`word`}}`\n\n: A default.\n\n{distractors}"
    ).text
    assert text.endswith(": A default.")
    assert len(text) < 100


def test_small_limit_includes_match():
    assert (
        "needle"
        in select_from_markdown(
            "needle", "hay " * 500 + "needle " + "hay " * 500, SizeLimit(99, 99)
        ).text
    )


@pytest.mark.parametrize("query", ["zebra", "?!", "the zebra", "天空", "por"])
def test_no_match_returns_outline(query):
    page_slice = select_from_markdown(
        query, "".join(f"## Part {index}\n\n{FILLER}" for index in range(5))
    )
    assert "Nothing matches" in page_slice.notes[0]
    assert "## Part 4" in page_slice.outline
    assert len(page_slice.text) <= 600


def test_search_starts_at_offset():
    page = f"The gauge is red.\n\n{FILLER}The gauge is blue.\n\n{FILLER}"
    text = select_from_markdown("gauge", page, offset=100).text
    assert "blue" in text
    assert "red." not in text


def test_random_pages_satisfy_invariants():
    rng = random.Random(2)
    blocks = [
        "## Cat",
        "cat dog " * 99,
        "灯塔。" * 9,
        CODE,
        "| a | b |\n| - | - |\n| cat | 1 |",
        "- x:",
    ]
    for _ in range(300):
        markdown = "\n\n".join(
            rng.choices([*blocks, "[cat](https://a.org/b)"], k=rng.randrange(40))
        )
        page_index = PageIndex(markdown)
        limit = SizeLimit(*rng.choices([0, 90, 400, 3000], k=2))
        query = rng.choice(["cat", "灯塔", "ship.draft", "x", "dog cat?"])
        passages = selection.select_passages(
            query, page_index, limit, page_index.document.render_span, fill_limit=rng.random() < 0.5
        ).passages
        text = selection.format_passages(passages)
        assert len(text) <= limit.chars
        assert len(text.encode()) <= limit.bytes
        assert [passage.offset for passage in passages] == sorted(
            {passage.offset for passage in passages}
        )
        for passage in passages:
            assert passage.text.count("```") % 2 == 0
            assert markdown[passage.offset : passage.offset + 3].strip() in passage.text


def test_cli_and_http_return_same_passages(env):
    env.update_config(allowPrivateNetwork=True)
    page = (200, f"{FILLER}## Berths\n\n{CODE}\n\n{FILLER}", {"Content-Type": "text/markdown"})
    url = env.start_fake_server(lambda request: page).url
    output = json.loads(run_cli("fetch", url, "--query", "outer_basin", "--json").stdout)
    assert [(passage["section"], passage["text"]) for passage in output["passages"]] == [
        ("Berths", CODE)
    ]
    assert CODE in output["markdown"]
    assert "Paragraph" not in output["markdown"]
    assert (
        env.start_http_server().send("/fetch", {"url": url, "query": "outer_basin"}).data == output
    )


def test_need_content_returns_passages(env):
    page = (200, f"{FILLER}## Berths\n\n{CODE}\n\n{FILLER}", {"Content-Type": "text/markdown"})
    url = env.start_fake_server(lambda request: page).url
    env.add_fake_provider("searxng", found=lambda request: [Hit("Berths", url, "On berths.")])
    env.update_config(allowPrivateNetwork=True)
    text = env.create_client().search("outer_basin", needContent=True).text
    assert f"[offset {len(FILLER) + 11}, in Berths]\n{CODE}" in text


def build_definition_list(*definitions):
    other_definitions = [
        f"**other_{index}**\n\n: Like berth_limit, since 1.{index}." for index in range(4)
    ]
    return "\n\n".join([*other_definitions[:2], *definitions, *other_definitions[2:]])


DEFINITION = (
    "**berth_limit (default: 0)**\n\n: The most ships that may wait at one quay.\n\n"
    f"all\n\n: : No limit.\n\n{'It is checked on each tide. ' * 9}\n\n{CODE}\n\nSince 2.4."
)


@pytest.mark.parametrize("query", ["berth_limit", "berth_limit example", "ships wait at one quay"])
def test_definition_excludes_other_mentions(query):
    text = select_within_filler(query, build_definition_list(DEFINITION))
    assert DEFINITION in text
    assert "other_" not in text


@pytest.mark.parametrize("query", ["moor_ship", "moor_ship since", "moor_ship examples"])
def test_named_section_includes_subsections(query):
    section = f"## moor_ship ()\n\nMoors.\n\n### Examples\n\n{CODE}\n\n### Returns\n\nSince 2.4."
    assert select_within_filler(query, section).endswith(section)


LONG_SECTION = (
    f"## moor_ship\n\n{FILLER}### Examples\n\n{CODE}\n\n### Notes\n\nSince 2.4.\n\n## Rest"
)


def test_truncated_section_has_next_offset():
    passage = select_from_markdown("moor_ship", LONG_SECTION).passages[0]
    assert selection.format_passages([passage]).endswith(
        f"[the section goes on at offset {passage.continuation_offset}]"
    )
    assert LONG_SECTION[: passage.continuation_offset] == passage.text


@pytest.mark.parametrize(
    ("query", "expected"), [("moor_ship example", CODE), ("moor_ship since", "Since 2.4.")]
)
def test_query_selects_subsection(query, expected):
    assert expected in select_from_markdown(query, LONG_SECTION).text


def test_heading_terms_apply_to_section():
    page = "".join(
        f"## Pump{index}x\n\nIt lifts water.\n\n{FILLER[:700]}\n\nIts top speed is {index}.\n\n"
        for index in range(40)
    )
    text = select_from_markdown("pump17x top speed", page).text
    assert "speed is 17." in text
    assert text.count("speed is") == 1


def test_definition_passage_has_term_label():
    text = select_within_filler(
        "dredging", build_definition_list(f"**quay**\n\n: A wall.\n\n{FILLER}Needs dredging.")
    )
    assert re.match(r"\[offset \d+, in Guide > quay\]\n", text)


def test_text_after_list_has_no_term_label():
    assert ", in Guide]" in select_within_filler(
        "dredging", f"{build_definition_list()}\n\n{FILLER}Needs dredging."
    )


def test_passage_does_not_end_on_term():
    text = select_within_filler("dredging", "Needs dredging.\n\nquay\n\n: A wall.")
    assert text.endswith("Needs dredging.")


def test_truncated_code_start_is_marked():
    code = "```\n" + "".join(f"step_{index} = {index}\n" for index in range(3000)) + "```"
    assert "]\n[the code begins earlier]\n```\n" in select_within_filler("step_2999", code)


def test_partial_matches_do_not_fill_limit():
    partial_matches = "".join(
        f"The ferry to pier {index} leaves when it is full.\n\n{FILLER[:300]}\n\n"
        for index in range(99)
    )
    page = f"{partial_matches}The ferry leaves the pier at noon.\n\n{partial_matches}"
    text = select_from_markdown("When does the ferry leave the pier?", page).text
    assert (
        len(text)
        < DEFAULT_SIZE_LIMIT.chars * 3 // 4
        < len(select_from_markdown("ferry", page, max_chars=7900).text)
    )


def test_omitted_urls_are_reported():
    links = " ".join(f"[this](https://a.org/a/long/address/{index})" for index in range(12))
    assert "links=true" in select_from_markdown("dredging", f"{FILLER}Dredging: {links}").notes[-1]


@pytest.mark.parametrize(
    ("query", "expects_reload"),
    [("gauge red paragraph", False), ("gauge red zebra", True), ("zebra", True)],
)
def test_unfiltered_page_loads_on_poor_match(query, expects_reload):
    page = Page("", f"{FILLER}The gauge is red.")
    load_full_page = Mock(return_value=page)
    filtered = page._replace(load_full_page=load_full_page)
    page_view.select_view(filtered, FetchOptions(query), DEFAULT_SIZE_LIMIT)
    assert load_full_page.called == expects_reload


def test_section_outranks_toc_line():
    contents = "- [2. Dredging](https://a.org/#two)\n- [Towing](https://b.org/#tugs)"
    page = f"{contents}\n\n{FILLER}## 2. Dredging\n\nEach spring."
    assert "#two" not in select_from_markdown("When is dredging?", page).text
    assert "#tugs" in select_from_markdown("towing", page).text


def test_lookup_reports_missing_words():
    markdown = f"{FILLER}The draft limit is four metres.\n\n{FILLER}"
    assert (
        "Not in the text: airdraught." in select_from_markdown("draft airdraught", markdown).notes
    )
    for query in ("the draft limits", "what is the draft limit for tankers?"):
        assert not any("Not in" in line for line in select_from_markdown(query, markdown).notes)


@pytest.mark.parametrize("query", ["pilotage", "tonnage"])
def test_sentence_spans_pdf_pages(query):
    start = "Ships may enter at any state of the tide. " * 5 + "Pilotage is compulsory unless the"
    split_sentence = f"{start}\n\n[page 2]\n\nHarbour rules  2\n\nvessel's tonnage is under 500."
    text = select_from_markdown(query, f"[page 1]\n\n{FILLER}{split_sentence}\n\n{FILLER}").text
    assert split_sentence in text
    assert len(text) < 600
