"""Extraction of real PDFs and feeds from the shared corpus."""

import json
import re
import runpy
from statistics import fmean

from tests.support.document_builders import extract_page
from tests.support.html_builders import require_shared_data
from tests.unit.extractors.test_pdf import extract_markdown


def test_pdf_text_matches_pdfium():
    directory = require_shared_data("pdfs")
    compute_f1 = runpy.run_path(str(directory / "score.py"))["f1"]
    scores = []
    for entry in json.loads((directory / "index.json").read_bytes())["files"]:
        if entry["language"] != "ar":
            expected = (directory / f"{entry['id']}.txt").read_text(encoding="utf-8")
            actual = extract_markdown((directory / f"{entry['id']}.pdf").read_bytes())
            scores.append(compute_f1(actual, expected))
    assert fmean(scores) >= 0.99


def test_arxiv_entries_have_dates_and_links():
    body = (require_shared_data("recordings") / "arxiv" / "search.xml").read_bytes()
    headings = re.findall(r"(?m)^## \d{4}-\d\d-\d\d \[.+\]\(http", extract_page(body).markdown)
    assert len(headings) == body.count(b"<entry>") > 0
