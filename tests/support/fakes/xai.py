"""Fake of the xAI Responses API with the web search tool."""

from ._common import has_valid_key, require


def handle_request(request, hits):
    body = request.json
    require(
        has_valid_key(request),
        400,
        {"code": "invalid-argument", "error": "Incorrect API key provided: go***89."},
    )
    domain_filters = body["tools"][0].get("filters", {})
    is_valid = (
        len(domain_filters) < 2
        and all(len(domains) <= 5 for domains in domain_filters.values())
        and "search_parameters" not in body
    )
    require(request.path == "/v1/responses" and body["model"] and is_valid, 400, {"error": "no"})
    output_text = "The answer. " + " ".join(
        f"{hit.text}[[{index}]]({hit.url})" for index, hit in enumerate(hits)
    )
    annotations = [{"type": "url_citation", "url": hit.url, "title": hit.title} for hit in hits]
    message = {
        "type": "message",
        "content": [{"type": "output_text", "text": output_text, "annotations": annotations}],
    }
    usage = {
        "cost_in_usd_ticks": 62_250_000,
        "server_side_tool_usage_details": {"web_search_calls": 1},
    }
    return {"status": "completed", "output": [{"type": "reasoning"}, message], "usage": usage}
