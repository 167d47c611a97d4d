"""Fake of the Jina search and reader APIs."""

from ._common import PAGE, has_valid_key, require


def build_jina_error(name, message="no"):
    return {"data": None, "name": name, "message": message}


def handle_request(request, hits):
    require(request.headers["Accept"] == "application/json", 200, "Title: plain text")
    require(
        has_valid_key(request) or not request.key,
        401,
        build_jina_error("AuthenticationFailedError"),
    )
    if request.json:
        return {
            "code": 200,
            "data": {"title": "Tide tables", "url": request.json["url"], "content": PAGE},
        }
    require(request.key, 401, build_jina_error("AuthenticationRequiredError"))
    is_known_language = request.params.get("hl", "en") in (
        "en",
        "de",
        "ja",
        "pt-br",
        "zh-cn",
        "zh-tw",
        "iw",
    )
    require(
        is_known_language and int(request.params["num"]) <= 20,
        400,
        build_jina_error("ParamValidationError"),
    )
    require(
        hits,
        422,
        build_jina_error(
            "AssertionFailureError", f"No search results available for query {request.params['q']}"
        ),
    )
    include_content = request.headers["X-Respond-With"] != "no-content"
    return {
        "code": 200,
        "data": [
            {
                "title": hit.title,
                "url": hit.url,
                "description": hit.text,
                "date": "Dec 30, 2026",
                "content": hit.content if include_content else "",
            }
            for hit in hits
        ],
    }
