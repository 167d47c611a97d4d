"""The fraction of known answers that snippets and passages retain."""

import random
from statistics import fmean

import pytest

from providers._lib.ranking.snippets import build_snippets
from tests.support import SHARED, answer_recall, read_shared_json

QUESTIONS_FILE = "answers/questions.json.gz"
pytestmark = pytest.mark.skipif(
    not (SHARED / QUESTIONS_FILE).is_file(), reason=f"needs ../shared/{QUESTIONS_FILE}"
)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_snippets_retain_answers(language):
    rng = random.Random(3)
    articles = [row["paragraphs"] for row in read_shared_json(QUESTIONS_FILE)[language]]
    outcomes = []
    for article, next_article in zip(articles, articles[1:] + articles[:1], strict=True):
        for row in (row for paragraph in article for row in paragraph["questions"]):
            texts = rng.sample([paragraph["text"] for paragraph in article + next_article], 10)
            lines = build_snippets(row["question"], texts, 2200)
            outcomes.append(any(row["answer"] in line for line in lines))
    assert fmean(outcomes) >= 0.97


@pytest.mark.parametrize(
    ("dataset", "min_recall"),
    [
        ("dureader-entity", 0.91),
        ("dureader-passage", 0.72),
        ("retrievalqa-wiki", 0.93),
        ("retrievalqa-google", 1),
    ],
)
def test_real_question_recall(env, dataset, min_recall):
    questions = answer_recall.load_real_questions()[dataset]
    responses = answer_recall.run_real_questions(env, env.create_client(), questions)
    assert fmean(has_answer for has_answer, _ in responses) >= min_recall
    assert fmean(len(text.encode()) for _, text in responses) <= 4200


@pytest.mark.parametrize("language", ["en", "zh"])
def test_search_response_recall(env, language):
    responses = answer_recall.run_search_questions(env, env.create_client(), language)
    assert fmean(answer in text for answer, text in responses) >= 0.95
    assert max(len(text.encode()) for _, text in responses) <= 4200
    assert not any("SUSPICIOUS" in text for _, text in responses)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_long_page_recall(env, language):
    responses = answer_recall.run_page_questions(env, env.create_client(), language)
    assert fmean(answer in text for answer, text in responses) >= 0.94
    assert max(len(text) for _, text in responses) <= 3000
