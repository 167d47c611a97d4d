"""Fake of the GitHub issue search, issue, pull request and README APIs."""

import base64
import re
import time

from ._common import get_today, require


def handle_request(request, hits):
    require(request.path == "/search/issues", 404, {"message": "Not Found"})
    terms = request.params["q"].split()
    error = {"message": "Validation Failed"}
    keywords = [term for term in terms if not re.match("(is|repo|user|created):", term)]
    require("is:issue" in terms and len(" ".join(keywords)) <= 256, 422, error)
    require(sum(keyword in ("AND", "OR", "NOT") for keyword in keywords) <= 5, 422, error)
    # GitHub parses these as qualifiers or operators, and then matches nothing.
    has_query_syntax = any(re.search(r'^-|[:"()]', keyword) for keyword in keywords)
    items = [
        {
            "title": hit.title,
            "html_url": hit.url,
            "body": f"<!-- Describe the bug -->{hit.text}",
            "state": "closed",
            "state_reason": "not_planned",
            "comments": 1,
            "reactions": {"+1": 4},
            "created_at": f"{get_today()}T00:00:00Z",
        }
        for hit in ([] if has_query_syntax else hits)
    ]
    return {"total_count": len(items), "items": items}


def build_post(name, body, **fields):
    return {"user": {"login": name}, "created_at": "2024-03-01T10:00:00Z", "body": body, **fields}


def make_fetch_handler(comment_count=2, body="It floods.", request_limit=60):
    """Return a handler for repository o/r that responds 403 after `request_limit` requests."""
    issue = build_post("ada", body, title="Flood", state="open", comments=comment_count)
    rows = [
        build_post("bo", f"Reply {index}.", html_url=f"https://github.com/o/r#issuecomment-{index}")
        for index in range(comment_count)
    ]
    readme = {"encoding": "base64", "content": base64.encodebytes("# Ébb".encode()).decode()}
    pull = {**issue, "merged": True, "html_url": "https://github.com/o/r/pull/1"}
    requests = []

    def handle_fetch_request(request):
        requests.append(request)
        limit_headers = {
            "x-ratelimit-remaining": max(0, request_limit - len(requests)),
            "x-ratelimit-reset": int(time.time()) + 1800,
        }
        if len(requests) > request_limit or not request.headers["User-Agent"]:
            return 403, {"message": "API rate limit exceeded"}, limit_headers
        if "/old/" in request.path:
            location = f"http://{request.headers['Host']}{request.target.replace('/old/', '/r/')}"
            return 301, {"message": "Moved Permanently"}, {"Location": location}
        page_size = min(int(request.params.get("per_page", 30)), 100)
        page = int(request.params.get("page", 1))
        resources = {"issues/1": issue, "pulls/1": pull, "readme": readme}
        resources["issues/1/comments"] = rows[page_size * (page - 1) : page_size * page]
        resource = resources.get(request.path.removeprefix("/repos/o/r/"))
        if resource is None:
            return 404, {"message": "Not Found"}, limit_headers
        return 200, resource, limit_headers

    return handle_fetch_request
