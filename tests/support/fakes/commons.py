"""Fake of the Wikimedia Commons search API."""

from ._common import require


def handle_request(request, hits):
    params = request.params
    is_valid = request.path == "/w/api.php" and params["generator"] == "search"
    require(is_valid and len(params["gsrsearch"]) <= 300, 200, {"error": {"code": "badvalue"}})
    pages = [
        {
            "title": f"File:{hit.title}.jpg",
            "index": index + 1,
            "imageinfo": [
                {
                    "url": f"{hit.url}.jpg?utm_source=commons.wikimedia.org",
                    "descriptionurl": hit.url,
                    "width": 1920,
                    "height": 1080,
                    "extmetadata": {
                        "Artist": {"value": '<a href="//example.org/ada">Ada Ebb</a>'},
                        "LicenseShortName": {"value": "CC BY 4.0"},
                    },
                }
            ],
        }
        for index, hit in enumerate(hits)
    ][::-1]
    formatted_pages = pages if params.get("formatversion") == "2" else dict(enumerate(pages))
    return {"batchcomplete": True, **({"query": {"pages": formatted_pages}} if pages else {})}
