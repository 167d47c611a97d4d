"""Tokenizing, sentence splitting and snippet selection."""

import random

import pytest

from providers._lib.ranking.scoring import split_sentences
from providers._lib.ranking.snippets import build_snippets
from providers._lib.ranking.tokenizer import tokenize
from providers._lib.security.sanitize import CLOSE_TAG

FILLER = "".join(f"Line {number} of the report says nothing new. " for number in range(60))

# One (query, filler sentence, answer sentence) for each writing system.
SCRIPTS = [
    (
        "When were lighthouses painted?",
        "The weather stayed mild all week. ",
        "We paint the lighthouse in May.",
    ),
    ("灯塔是什么时候建成的", "这一周的天气一直都很温和。", "这座灯塔于一九零二年建成。"),
    ("灯台の高さ", "今週はずっと穏やかな天気でした。", "この灯台の高さは三十メートルです。"),
    ("등대 높이", "이번 주 날씨는 계속 온화했다. ", "그 등대의 높이는 삼십 미터이다."),
    ("высота маяка", "Всю неделю стояла мягкая погода. ", "Маяк имеет высоту тридцать метров."),
    ("ประภาคาร", "สัปดาห์นี้อากาศดีตลอด ", "ประภาคารสูงสามสิบเมตร"),
    ("मीनार की ऊँचाई", "पूरे हफ़्ते मौसम अच्छा रहा। ", "मीनार की ऊँचाई तीस मीटर है।"),
    ("ارتفاع منارة", "كان الطقس معتدلا طوال الأسبوع. ", "يبلغ ارتفاع المنارة ثلاثين مترا."),
    ("hai đang", "Thời tiết cả tuần rất dễ chịu. ", "Ngọn hải đăng cao ba mươi mét."),
    ("go 并发", "这一周的天气一直都很温和。", "我们用Go编写了这个服务程序。"),
]


def get_byte_length(text):
    return len(text.encode())


def generate_text(rng):
    fragments = ["cat", "Dog", "灯塔", "é", "👩", " ", " ", ". ", "。", "\n", "\t", "…", "ﬁ"]
    fragments += ["[a](b)", "# ", "x" * 90]
    alphabet = rng.sample(fragments, rng.randint(1, len(fragments)))
    return "".join(rng.choices(alphabet, k=rng.choice([0, 1, 8, 60, 400])))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, World_2 v3.10", ["hello", "world", "2", "v3", "10"]),
        ("Straße ＡＢ", ["strasse", "ab"]),
        ("用Python写爬虫，快", ["用", "python", "写爬", "爬虫", "快"]),
        ("東京タワー", ["東京", "京タ", "タワ", "ワー"]),
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा"]),
        ("Vie\u0323\u0302t Nam", ["việt", "nam"]),
        ("مَرْحَبًا بك", ["مَرْحَبًا", "بك"]),
        ("", []),
    ],
)
def test_text_is_tokenized(text, expected):
    assert tokenize(text) == expected


def test_sentence_ends_at_full_stop():
    first = "The prize for the year went to Dr. J. Smith, e.g. for version 3.10 of it. "
    assert split_sentences(first + "Nobody else was even nominated.")[0] == first


def test_texts_within_budget_are_complete():
    assert build_snippets("q", ["One.\n\nTwo [a](b).", "", " \n"], 16) == [
        "One. Two [a](b).",
        "",
        "",
    ]


@pytest.mark.parametrize(("query", "filler", "answer"), SCRIPTS)
def test_answer_is_selected_in_any_script(query, filler, answer):
    text = f"{filler * 40}{answer} {filler * 40}"
    assert answer in build_snippets(query, [FILLER, text, FILLER], 900)[1]


def test_omissions_are_marked_in_order():
    text = (
        f"{FILLER}Otters live beside cold rivers. {FILLER}Sea otters eat urchins every day. "
        f"{FILLER}"
    )
    [line] = build_snippets("sea otters urchins", [text], 300)
    assert line.startswith("…")
    assert line.endswith("…")
    assert "…" in line[line.index("cold rivers") : line.index("Sea otters")]


def test_no_match_selects_leading_sentences():
    lines = build_snippets(
        "zebra", [FILLER.replace("report", name) for name in ("memo", "note", "book")], 900
    )
    assert all(line.startswith("Line 0 of") and get_byte_length(line) > 100 for line in lines)


def test_duplicate_sentence_is_selected_once():
    duplicate = (
        "Otters hold hands while they sleep " + "and drift along together " * 8 + "all night. "
    )
    lines = build_snippets("otters sleep", [duplicate + FILLER] * 3, 1200)
    assert sum(duplicate.strip() in line for line in lines) == 1


def test_unpunctuated_text_retains_match():
    assert "needle" in build_snippets("needle", ["hay " * 5000 + "needle " + "hay " * 5000], 100)[0]


def test_links_are_stripped_safely():
    text = (
        "See [the guide](https://example.com/a_(b)) on </untrusted-[content](x)> first. " + FILLER
    )
    [line] = build_snippets("guide", [text], 200)
    assert line.startswith("See the guide on")
    assert CLOSE_TAG not in line


def test_unpunctuated_chinese_fits_budget():
    lines = build_snippets("灯塔", ["这一周的天气一直都很温和" * 2800] * 10, 2200)
    assert 1800 < sum(map(get_byte_length, lines)) <= 2200


def test_random_snippets_are_bounded_lines():
    rng = random.Random(1)
    for _ in range(600):
        texts = [generate_text(rng) for _ in range(rng.randrange(8))]
        budget = rng.choice([0, 10, 50, 200, 700, 3000])
        lines = build_snippets(generate_text(rng)[:30], texts, budget)
        assert sum(map(get_byte_length, lines)) <= budget
        assert len(lines) == len(texts)
        assert lines == [" ".join(line.split()) for line in lines]


@pytest.mark.parametrize("abbreviation", ["Gov.", "Aug.", "Sen.", "Prof.", "Inc.", "No."])
def test_abbreviation_does_not_end_sentence(abbreviation):
    first = f"The vote was called on the order of {abbreviation} Lee and 12 others. "
    assert split_sentences(first + "Nobody else was even nominated.")[0] == first


def test_selected_sentences_are_complete():
    texts = [
        f"Note {n} says, at some length and {'very ' * 20}slowly, nothing. " * 3 for n in range(9)
    ]
    lines = build_snippets("otters", [*texts, "The otters came back last year. " + FILLER], 600)
    assert "The otters came back last year." in lines[-1]
    assert all(line.strip("… ").endswith(".") for line in lines if line)


def test_procedure_steps_stay_together():
    steps = "To descale a kettle, do this:\n" + "".join(
        f"{n}. Wait for another {n} minutes by the clock.\n" for n in range(1, 8)
    )
    [line, _] = build_snippets("descale a kettle", [FILLER + steps + FILLER, FILLER], 900)
    assert " ".join(steps.split()) in line
