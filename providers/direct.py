"""Fetches a page from this machine, with no key, cost or third party."""

from __future__ import annotations

import re

from . import _kit as kit
from ._kit import Page, Steps

_GITHUB_FILE = r"^https?://(?:www\.)?github\.com/([^/]+/[^/]+)/(?:blob|raw)/([^?]+).*"


class DirectProvider(kit.Provider):
    takes_key = False
    keyless = ("fetch",)
    local = True

    def fetch(self, url: str) -> Steps[Page]:
        return kit.open_page(re.sub(_GITHUB_FILE, r"https://raw.githubusercontent.com/\1/\2", url))
