"""Scan untrusted text for prompt injection. The scan is a heuristic, not a guarantee."""

import re

from .confusables import fold_confusables
from .injection_matcher import find_injection_reasons
from .sanitize import has_boundary_tag

_ZERO_WIDTH_CHARS = "\u200b\u200c\u200d\u2060\ufeff"
_TAG_RUN = "[\U000e0020-\U000e007e]{8,}"  # a flag emoji uses at most seven tag characters


def scan_text(text: str) -> list[str]:
    """Return the reasons why unsanitized `text` looks like a prompt injection, if any."""
    folded = fold_confusables(text)
    reasons = find_injection_reasons(folded)
    if has_boundary_tag(folded):
        reasons.add("forges the boundary")
    if not text.isascii() and not text.isprintable():
        # Zero-width characters can separate words as well as split them.
        if any(char in text for char in _ZERO_WIDTH_CHARS):
            reasons |= find_injection_reasons(
                fold_confusables(re.sub(f"[{_ZERO_WIDTH_CHARS}]", " ", text))
            )
        if tag_runs := re.findall(_TAG_RUN, text):
            reasons.add("hides text in invisible characters")
            reasons |= find_injection_reasons(fold_confusables(" ".join(tag_runs)))
    return sorted(reasons)
