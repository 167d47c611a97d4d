"""Fake of the Wikipedia search API."""

from ._common import require


def handle_request(request, hits):
    require(
        request.path == "/w/api.php" and request.params["list"] == "search",
        200,
        {"error": {"code": "badvalue"}},
    )
    return {
        "query": {
            "search": [
                {"title": hit.title, "snippet": hit.text, "timestamp": "2026-12-30T00:00:00Z"}
                for hit in hits
            ]
        }
    }
