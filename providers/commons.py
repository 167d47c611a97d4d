"""Wikimedia Commons search for openly licensed images. It covers few products or news events."""

from __future__ import annotations

from . import _kit as kit
from ._kit import Json, Query, Result, Steps

_FILE_NAMESPACE = 6
_MAX_ARTIST_LENGTH = 60


class CommonsProvider(kit.WikimediaProvider):
    base_url = "https://commons.wikimedia.org"
    topics = ("images",)
    filters = ("images",)
    weight = 0.8

    def searches(self, query: Query) -> bool:
        return kit.may_return(query, "commons.wikimedia.org")

    def search(self, query: Query) -> Steps[list[Result]]:
        keywords = kit.key_words(query.text)
        return kit.all_then_fewer(
            self, query, keywords, lambda terms: self._search_files(terms, query.count)
        )

    def _search_files(self, keywords: str, count: int) -> Steps[list[Result]]:
        params = {
            "formatversion": 2,
            "generator": "search",
            "gsrnamespace": _FILE_NAMESPACE,
            "gsrsearch": f"filetype:bitmap {keywords}",
            "gsrlimit": count,
            "prop": "imageinfo",
            "iiprop": "url|size|extmetadata",
            "iiextmetadatafilter": "Artist|LicenseShortName",
        }
        data = yield from kit.ask_mediawiki(self.base, params, self.settings["contact"])
        files = kit.rows(data, "query.pages", envelope="batchcomplete")
        # The API returns them unsorted.
        files.sort(key=lambda file: kit.number(file.get("index")) or 0)
        return [_parse_result(file) for file in files]


def _parse_result(file: Json) -> Result:
    image_info = next(iter(kit.listed(file, "imageinfo")), None)
    artist = kit.untagged(kit.text(image_info, "extmetadata.Artist.value")).partition("\n")[0]
    licence = kit.text(image_info, "extmetadata.LicenseShortName.value")
    name = kit.text(file, "title").removeprefix("File:")
    return Result(
        title=name.rpartition(".")[0] or name,
        url=kit.text(image_info, "descriptionurl"),
        facts=kit.facts_line(kit.fit(artist, _MAX_ARTIST_LENGTH), licence),
        # The query string is only for tracking.
        image=kit.text(image_info, "url").partition("?")[0],
        width=kit.whole(image_info, "width"),
        height=kit.whole(image_info, "height"),
    )
