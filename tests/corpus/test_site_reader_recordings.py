"""Real API responses, replayed to the site readers."""

import json

import pytest

from tests.providers import site_reader_helpers
from tests.providers.site_reader_helpers import fetch_json, get_post_headings
from tests.support.html_builders import require_shared_data

start_site = site_reader_helpers.start_site


@pytest.mark.parametrize(
    ("name", "path", "file_stems", "published", "expected_text"),
    [
        ("github", None, "issue issue-comments", "2014-01-08", "## esacteksab · 2014-01-08"),
        ("github", "o/r/pull/1", "pull pull-comments", "2014-05-02", "Thanks @bgilbert"),
        ("github", "o/r", "readme", None, "github3.py"),
        ("hackernews", None, "item", "2018-11-29", "2018-11-30 · reply to nealpatil"),
        ("arxiv", None, "by-id", "2016-05-26", "Caprice Stanley, Tobias Windisch"),
    ],
)
def test_recorded_response_is_rendered(
    start_site, name, path, file_stems, published, expected_text
):
    directory = require_shared_data("recordings") / name
    bodies = [next(directory.glob(f"{stem}.*")).read_bytes() for stem in file_stems.split()]
    api = start_site(
        name, lambda request: (404, "") if "1605" in request.path else bodies.pop(0), path=path
    )
    page = fetch_json(api)
    assert page["published"] == published
    assert expected_text in page["markdown"]
    assert not bodies


def test_recorded_question_is_rendered(start_site):
    directory = require_shared_data("recordings") / "stackexchange"
    question = json.loads((directory / "question.json").read_bytes())
    question["items"][0]["body"] = "<p>Why?</p>"  # the recorded question has no body
    bodies = [question, (directory / "answers.json").read_bytes()]
    page = fetch_json(start_site("stackexchange", lambda request: bodies.pop(0)))
    assert get_post_headings(page) == [
        "## codeslayer1 · 2013-08-01",
        "## unknown · 2008-10-23 · 18318 votes · accepted",
    ]
    assert "```\n>>> mylist = [1, 2, 3]\n" in page["markdown"]


@pytest.mark.parametrize("file_name", ["empty.xml", "error-400.xml"])
def test_recorded_arxiv_error_is_page_failure(env, start_site, file_name):
    response = (
        400 if "400" in file_name else 200,
        (require_shared_data("recordings") / "arxiv" / file_name).read_bytes(),
    )
    api = start_site("arxiv", lambda request: (404, "") if "1605" in request.path else response)
    assert env.create_client().fetch(api.page_url).route[-1] == ("arxiv", "page-failed")
