"""The pattern of a Markdown link or image."""

from __future__ import annotations

import re

MARKDOWN_LINK = re.compile(
    r"(!?)\[((?:[^\[\]\n\\]|\\.|\[[^\[\]\n]{0,100}\]){0,300})\]"
    r"""(\(https?://(?:[^()\s]|\([^()\s]{0,100}\)){1,2000}(?: "[^"\n]{0,200}")?\))"""
)
