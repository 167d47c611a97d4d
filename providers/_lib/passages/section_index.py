"""Indexes a page's sections: each heading or defined term, with the blocks under it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .markdown_index import HEADING, TEXT, Block

NO_SECTION = -1
_MAX_HEADING_LEVEL = 6
_MAX_NAME_CHARS = 300


class SectionIndex:
    """The section tree. A section is identified by the block index of its heading or term."""

    def __init__(self, blocks: Sequence[Block], texts: Sequence[str]) -> None:
        self.texts = texts
        depths = list(map(_get_definition_depth, texts))
        # The nesting depth of each term of a definition list.
        self.term_depths = {
            index - 1: depth
            for index, depth in enumerate(depths)
            if index and depth > depths[index - 1] and blocks[index - 1].block_type == TEXT
        }
        self.parents: list[int] = []  # for each block, the innermost section that contains it
        self.last_blocks: dict[int, int] = {}  # for each section, the index of its last block
        levels = self._get_levels(blocks)
        stack: list[int] = []
        for index in range(len(blocks)):
            while stack and index in levels and levels[stack[-1]] >= levels[index]:
                self.last_blocks[stack.pop()] = index - 1
            self.parents.append(stack[-1] if stack else NO_SECTION)
            if index in levels:
                stack.append(index)
        self.last_blocks.update(dict.fromkeys(stack, len(blocks) - 1))

    def _get_levels(self, blocks: Sequence[Block]) -> dict[int, int]:
        levels = {index: _MAX_HEADING_LEVEL + depth for index, depth in self.term_depths.items()}
        for index, block in enumerate(blocks):
            if block.block_type == HEADING:
                levels[index] = self.texts[index].partition("# ")[0].count("#") + 1
        return levels

    def has_known_end(self, section: int) -> bool:
        """Return True if the last block of `section` is unambiguous.

        Markdown does not mark where a list's last definition ends and the body text resumes.
        """
        if section not in self.term_depths:
            return True
        last_block = self.last_blocks[section]
        has_sibling = self.term_depths.get(last_block + 1) == self.term_depths[section]
        return has_sibling and not self.texts[last_block].endswith((":", "："))

    def find_enclosing_term(self, index: int) -> int:
        """Return the term whose definition certainly contains block `index`, or NO_SECTION."""
        term = self.parents[index]
        while term in self.term_depths and not self.has_known_end(term):
            term = self.parents[term]
        return term if term in self.term_depths else NO_SECTION

    def count_chars(self, section: int) -> int:
        return sum(map(len, self.texts[section : self.last_blocks[section] + 1]))

    def get_names(self, section: int) -> list[str]:
        """Return the names that `section` defines, without numbering, arguments or defaults.

        For example, `-o, --out=FILE` defines two.
        """
        title = re.sub(r"^[#\s]*(?:\w?[\d.]*\d\.?\s)?", "", self.texts[section][:_MAX_NAME_CHARS])
        names = [title, *re.split(r"[(\[=<]", title)[0].split(",")]
        if section in self.term_depths:
            return [*names, *(word for name in names for word in name.split()[:1])]
        return names


def _get_definition_depth(text: str) -> int:
    """Count the leading `: ` definition markers of `text`."""
    return len(re.findall(r"^(?:: )*", text[:20])[0]) // 2 if text.startswith(": ") else 0
