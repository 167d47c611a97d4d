"""Fake of the Stack Exchange search, question and answer APIs."""

import gzip
import json
import time
from xml.sax.saxutils import escape

from ._common import require

BAD_PARAMETER_ERROR = {"error_id": 400, "error_name": "bad_parameter", "error_message": "site"}


def build_gzip_response(document):
    body = gzip.compress(json.dumps(document).encode())
    return 200, body, {"Content-Type": "application/json", "Content-Encoding": "gzip"}


def handle_request(request, hits):
    params = request.params
    is_valid = "site" in params and "q" in params and int(params["pagesize"]) <= 100
    require(request.path == "/2.3/search/advanced" and is_valid, 400, BAD_PARAMETER_ERROR)
    items = [
        {
            "title": escape(hit.title),
            "link": hit.url,
            "score": 12,
            "answer_count": 2,
            "accepted_answer_id": 7,
            "creation_date": int(time.time()),
            "owner": {"display_name": "Zo&#235;"},
            **(
                {"body": f"<p>{escape(hit.text)}</p>"} if params.get("filter") == "withbody" else {}
            ),
        }
        for hit in hits
    ]
    return build_gzip_response({"items": items})


def build_post(name, **fields):
    body = f"<p>{name} says <code>ebb()</code>, see <a href='/q/9'>this</a>.</p>"
    return {"owner": {"display_name": name}, "creation_date": 1709290000, "body": body, **fields}


def make_fetch_handler(answer_count=2, **envelope):
    """Return a handler for question 1. `envelope` adds top-level fields to each response."""
    question = build_post("Zo&#235;", title="A &quot;tide&quot;?", answer_count=answer_count)
    answers = [
        build_post("bo", answer_id=7, question_id=1, score=3, is_accepted=True),
        build_post("cy", answer_id=8, question_id=1, score=1, is_accepted=False),
    ]
    resources = {
        "questions/1": [question],
        "questions/1/answers": answers,
        "answers/8": answers[1:],
    }

    def handle_fetch_request(request):
        site = request.params.get("site", "www.")
        page_size = int(request.params.get("pagesize", 30))
        if site.startswith("www.") or page_size > 100 or not request.path.startswith("/2.3/"):
            return 400, BAD_PARAMETER_ERROR
        omitted_fields = () if request.params.get("filter") == "withbody" else ("body",)
        rows = resources.get(request.path.removeprefix("/2.3/"), [])
        items = [{name: row[name] for name in row if name not in omitted_fields} for row in rows]
        return build_gzip_response({"items": items, **envelope})

    return handle_fetch_request
