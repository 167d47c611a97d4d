"""Fake of the Doubao search API, in its Custom and Global editions."""

import re

from ._common import DATE_PATTERN, has_only_fields, has_valid_key, is_int_in_range, require


def build_doubao_error(code):
    return {
        "ResponseMetadata": {
            "RequestId": "r",
            "Error": {"CodeN": code, "Code": str(code), "Message": "no"},
        },
        "Result": None,
    }


def handle_request(request, hits):
    body = request.json
    metadata = {"ResponseMetadata": {"RequestId": "r"}}
    require(has_valid_key(request), 200, build_doubao_error(700901))
    require(0 < len(body.get("Query", "")) <= 100, 200, build_doubao_error(10400))
    if request.path == "/search_api/global_search":
        require(
            has_only_fields(body, "Query DocCount MaxSnippetLength MaxImageCountPerDoc")
            and is_int_in_range(body["DocCount"], 1, 20),
            200,
            build_doubao_error(10400),
        )
        documents = [
            {
                "Rank": 0,
                "Url": hit.url,
                "Title": hit.title,
                "Snippet": [{"Type": "text", "Text": hit.text}, {"Type": "image"}],
            }
            for hit in hits
        ]
        return {**metadata, "Result": {"Documents": documents, "ErrorCode": 0}}
    require(request.path == "/search_api/web_search", 404, {})
    require(body.get("SearchType") == "web", 200, build_doubao_error(10402))
    filters = body.get("Filter", {})
    is_valid = is_int_in_range(body["Count"], 1, 50) and has_only_fields(
        filters, "NeedUrl Sites BlockHosts AuthInfoLevel"
    )
    is_valid_date = re.fullmatch(
        rf"One(Day|Week|Month|Year)|{DATE_PATTERN}\.\.{DATE_PATTERN}",
        body.get("TimeRange", "OneDay"),
    )
    require(
        is_valid and is_valid_date and filters.get("BlockHosts", "").count("|") < 5,
        200,
        build_doubao_error(10400),
    )
    rows = [
        {
            "Title": hit.title,
            "Url": hit.url,
            "Summary": hit.text,
            "Content": hit.content,
            "PublishTime": "2026-12-30T19:35:24+08:00",
        }
        for hit in hits
    ]
    return {**metadata, "Result": {"ResultCount": len(rows), "WebResults": rows}}
