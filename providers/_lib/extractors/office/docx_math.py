"""Write Word equations (OMML) in linear notation that preserves their grouping."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from .compact_xml import XmlNode
from .docx_numbering import get_value
from .docx_styles import parse_flag

# By tag, the format of an argument.
_ARGUMENT_FORMATS = {"sup": "^{}", "sub": "_{}", "deg": "[{}]"}
_SEPARATORS = {"mr": ", ", "m": "; ", "eqArr": "; ", "oMathPara": "\n", "func": " "}
_ATOM = re.compile(r"[-−]?[\d.]+|.|\([^()]*\)", re.DOTALL)
_COMBINING_CIRCUMFLEX = "\u0302"


def _parenthesize(text: str) -> str:
    return text if not text or _ATOM.fullmatch(text) else f"({text})"


def _group_base(text: str) -> str:
    """Group the base of a script, unless it is a name such as `log`."""
    return text if text.isalpha() else _parenthesize(text)


def _get_character(node: XmlNode, name: str, default: str) -> str:
    """Return a character property of `node`. An empty value means no character."""
    character = node.find(f"{node.tag}Pr/{name}")
    return default if character is None else character.get("val")[:1]


class MathWriter:
    def __init__(self, write_text: Callable[[XmlNode], str]) -> None:
        """`write_text` returns the visible text of any element that is not in `MATH_TAGS`."""
        self._write_text = write_text

    def write(self, node: XmlNode) -> str:
        if node.tag in _WRITERS:
            return _WRITERS[node.tag](self, node)
        if node.tag in _SEPARATORS:
            return _SEPARATORS[node.tag].join(filter(None, map(self.write, node)))
        if node.tag in _ARGUMENT_FORMATS:
            text = self._write_sequence(node)
            return _ARGUMENT_FORMATS[node.tag].format(_parenthesize(text)) if text else ""
        return self._write_text(node)

    def _write_sequence(self, nodes: Iterable[XmlNode]) -> str:
        """Concatenate `nodes`, with a space where text would extend the preceding structure."""
        parts: list[str] = []
        follows_structure = False
        for node in nodes:
            if text := self.write(node):
                is_structure = node.tag in MATH_TAGS
                is_boundary = follows_structure or is_structure
                if parts and is_boundary and parts[-1][-1].isalnum() and text[0].isalnum():
                    parts.append(" ")
                parts.append(text)
                follows_structure = is_structure
        return "".join(parts)

    def _write_argument(self, node: XmlNode, tag: str) -> str:
        return "".join(map(self.write, node.findall(tag)))

    def _write_scripts(self, node: XmlNode) -> str:
        scripts = self._write_argument(node, "sub") + self._write_argument(node, "sup")
        base = _group_base(self._write_argument(node, "e"))
        return f"({scripts} {base})" if node.tag == "sPre" else base + scripts

    def _write_limit(self, node: XmlNode) -> str:
        base, limit = self._write_argument(node, "e"), self._write_argument(node, "lim")
        return _group_base(base) + ("_" if node.tag == "limLow" else "^") + _parenthesize(limit)

    def _write_fraction(self, node: XmlNode) -> str:
        numerator, denominator = (
            _parenthesize(self._write_argument(node, tag)) for tag in ("num", "den")
        )
        operator = " atop " if get_value(node, "fPr/type") == "noBar" else "/"
        return f"({numerator}{operator}{denominator})"

    def _write_radical(self, node: XmlNode) -> str:
        return (
            "√" + self._write_argument(node, "deg") + _parenthesize(self._write_argument(node, "e"))
        )

    def _write_delimiters(self, node: XmlNode) -> str:
        content = _get_character(node, "sepChr", "|").join(map(self.write, node.findall("e")))
        return _get_character(node, "begChr", "(") + content + _get_character(node, "endChr", ")")

    def _write_operator(self, node: XmlNode) -> str:
        """Write a sum, product or integral: its operator, its limits, then its operand."""
        limits = self._write_argument(node, "sub") + self._write_argument(node, "sup")
        operand = self._write_argument(node, "e")
        return f"{_get_character(node, 'chr', '∫')}{limits} {_group_sum(operand)}"

    def _write_accent(self, node: XmlNode) -> str:
        base = _parenthesize(self._write_argument(node, "e"))
        return base + _get_character(node, "chr", _COMBINING_CIRCUMFLEX)

    def _write_bar(self, node: XmlNode) -> str:
        name = "overline" if get_value(node, "barPr/pos") == "top" else "underline"
        return f"{name}({self._write_argument(node, 'e')})"

    def _write_phantom(self, node: XmlNode) -> str:
        is_hidden = parse_flag(node.find("phantPr/show")) is False
        return "" if is_hidden else self._write_argument(node, "e")


def _group_sum(text: str) -> str:
    return _parenthesize(text) if re.search("[-−+]", text) else text


_WRITERS: dict[str, Callable[[MathWriter, XmlNode], str]] = {
    **dict.fromkeys(("oMath", "e", "num", "den", "lim", "fName"), MathWriter._write_sequence),
    **dict.fromkeys(("box", "borderBox", "groupChr"), MathWriter._write_sequence),
    **dict.fromkeys(("sSup", "sSub", "sSubSup", "sPre"), MathWriter._write_scripts),
    **dict.fromkeys(("limLow", "limUpp"), MathWriter._write_limit),
    "f": MathWriter._write_fraction,
    "rad": MathWriter._write_radical,
    "d": MathWriter._write_delimiters,
    "nary": MathWriter._write_operator,
    "acc": MathWriter._write_accent,
    "bar": MathWriter._write_bar,
    "phant": MathWriter._write_phantom,
}
MATH_TAGS = frozenset({*_WRITERS, *_SEPARATORS, *_ARGUMENT_FORMATS})
