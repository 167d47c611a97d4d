"""Stopwatches, process readings and sample results for the benchmarks."""

import io
import os
import random
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import SHARED, read_shared_json
from tests.support.services import Hit

VENV = Path(sys.prefix)


def table(heading, rows):
    for row in (heading, ["---"] * len(heading), *rows):
        print(
            "| "
            + " | ".join(
                f"{cell:.3g}"
                if isinstance(cell, float) and cell < 1000
                else f"{cell:.0f}"
                if isinstance(cell, float)
                else str(cell)
                for cell in row
            )
            + " |",
            flush=True,
        )
    print()


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def in_flight(count, work, items):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, items))


def megabytes(process, field="VmRSS"):
    return (
        int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
        / 1024
    )


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Corpus:
    """Real English prose from ../shared, cut into results of a search engine's usual length."""

    def __init__(self, chars=300):
        assert SHARED.exists(), "this section needs ../shared"
        articles = read_shared_json("answers/questions.json.gz")["en"]
        paragraphs = [
            (article["title"], paragraph)
            for article in articles
            for paragraph in article["paragraphs"]
        ]
        self.questions = [
            asked["question"] for _, paragraph in paragraphs for asked in paragraph["questions"]
        ]
        self.hits = [
            Hit(
                f"{title.replace('_', ' ')}: {paragraph['text'][:30]}",
                f"https://site{n}.org/wiki/{title}",
                paragraph["text"][:chars],
            )
            for n, (title, paragraph) in enumerate(paragraphs)
        ]

    def query(self, number):
        return f"{self.questions[number % len(self.questions)][:80]} {number}"

    def results(self, count=10):
        return lambda request: random.sample(self.hits, count)


def pdf_of(pages):
    """That many full pages of prose."""
    from reportlab.pdfgen.canvas import Canvas

    sheet, corpus = Canvas(file := io.BytesIO()), Corpus(90)
    for page in range(pages):
        for line, hit in enumerate(random.Random(page).sample(corpus.hits, 50)):
            sheet.drawString(40, 800 - 15 * line, hit.text)
        sheet.showPage()
    sheet.save()
    return file.getvalue()


def as_pdf(data):
    return 200, data, {"Content-Type": "application/pdf"}
