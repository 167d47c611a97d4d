"""Measures answer recall on the question sets in ../shared/answers.

The XQuAD runners return (expected answer, response text) for every question.
"""

import html
import json
import random
import re
import unicodedata

from . import SHARED, read_shared_json
from .services import Hit


def load_articles(language):
    return read_shared_json("answers/questions.json.gz")[language]


def get_questions(*articles):
    return [
        question for paragraph in get_paragraphs(*articles) for question in paragraph["questions"]
    ]


def get_paragraphs(*articles):
    return [paragraph for article in articles for paragraph in article["paragraphs"]]


def run_search_questions(env, client, language):
    """Search for each question among the shuffled paragraphs of its article and the next one."""
    articles = load_articles(language)
    rng = random.Random(0)
    hits = []
    responses = []
    env.add_fake_provider("doubao", found=lambda request: hits, monthlyLimit=None)
    for article_index, article in enumerate(articles):
        distractor = articles[(article_index + 1) % len(articles)]
        hits[:] = [
            Hit(
                source["title"].replace("_", " "),
                f"https://example.org/{source['title']}/{index}",
                paragraph["text"],
            )
            for source in (article, distractor)
            for index, paragraph in enumerate(source["paragraphs"])
        ]
        for question in get_questions(article):
            rng.shuffle(hits)
            responses.append((question["answer"], client.search(question["question"]).text))
    return responses


def run_page_questions(env, client, language, max_chars=3000):
    """Query one page that contains all the articles with each question."""
    articles = load_articles(language)
    body = "".join(
        f"<p>{html.escape(paragraph['text'])}</p>" for paragraph in get_paragraphs(*articles)
    )
    url = env.start_fake_server(lambda request: f"<article>{body}</article>").url
    env.update_config(allowPrivateNetwork=["127.0.0.1"], cacheSeconds=300)
    return [
        (question["answer"], client.fetch(url, query=question["question"], maxChars=max_chars).text)
        for question in get_questions(*articles)
    ]


def load_real_questions():
    """Return the questions that have recorded search results, by set name."""
    question_sets = {}
    for path in sorted((SHARED / "answers/real").glob("*.jsonl")):
        for question in map(json.loads, path.read_bytes().splitlines()):
            question_sets.setdefault(question["set"], []).append(question)
    return question_sets


def normalize_text(text, is_chinese):
    folded = unicodedata.normalize("NFKD", text).casefold()
    unaccented = "".join(char for char in folded if not unicodedata.combining(char))
    words = re.findall(r"[^\W_]+", unaccented)
    return "".join(words) if is_chinese else f" {' '.join(words)} "


def contains_answer(question, response_text):
    """Apply the matching rule of ../shared/answers/real/README.md."""
    is_chinese = question["lang"] == "zh"
    text = normalize_text(re.sub(r"(?m)^https?://.*", "", response_text), is_chinese)
    for raw_answer in question["answers"]:
        answer = normalize_text(raw_answer, is_chinese)
        if answer in text:
            return True
        ngram_matches = [answer[offset : offset + 4] in text for offset in range(len(answer) - 3)]
        if is_chinese and len(answer) > 30 and sum(ngram_matches) >= 0.6 * len(ngram_matches):
            return True
    return False


def run_real_questions(env, client, questions):
    """Return (whether the response contains the answer, response text) for each question."""
    hits = []
    responses = []
    env.add_fake_provider("doubao", found=lambda request: hits, monthlyLimit=None)
    for question in questions:
        hits[:] = [Hit(row["title"], row["url"], row["text"]) for row in question["results"]]
        text = client.search(question["query"]).text
        responses.append((contains_answer(question, text), text))
    return responses
