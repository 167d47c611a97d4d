"""Convert MathML, TeX scripts and TeX attributes to TeX between dollar signs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import cycle

from .parser import Node, collapse_whitespace

_TEX_ATTRIBUTES = ("data-tex", "data-latex", "data-math", "data-formula", "data-math-raw")
_TEX_ATTRIBUTE_HINT = re.compile("|".join(_TEX_ATTRIBUTES))
_MAX_ATTRS_LENGTH = 20_000  # many renderings may share one wrapper with long attributes
# The TeX template for each MathML tag. Arguments are in the order of the MathML children.
_LAYOUT_TEMPLATES = {
    "msup": "{}^{}",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}",
    "mover": "{}^{}",
    "munder": "{}_{}",
    "munderover": "{}_{}^{}",
    "mfrac": "\\frac{{{}}}{{{}}}",
    "mroot": "\\sqrt[{1}]{{{0}}}",
}
_SEPARATORS = {"mtr": " & ", "mlabeledtr": " & "}
_WRAPPER_TEMPLATES = {"msqrt": "\\sqrt{{{}}}", "mphantom": ""}


def convert_element(node: Node) -> int:
    """Replace a `<math>` element or a TeX script with its TeX, and return the TeX length."""
    if node.tag == "script":
        return replace_with_tex(
            node, "".join(map(str, node.children)), "mode=display" in node.raw_attrs
        )
    annotations = (
        child.text() for child in node.find_all("annotation") if "tex" in child.raw_attrs.lower()
    )
    tex = node.get("alttext") or next(annotations, "") or convert_mathml(node)
    return replace_with_tex(node, tex, is_display=False)


def convert_tex_attribute(node: Node) -> int:
    """Replace `node` with the TeX in its data attribute, and return the TeX length, or 0."""
    tex = get_tex_attribute(node)
    is_display = node.tag in ("div", "section")
    return replace_with_tex(node, tex, is_display) if tex else 0


def get_tex_attribute(node: Node) -> str:
    """Return the TeX in a data attribute of `node`, without delimiters, or ""."""
    if len(node.raw_attrs) > _MAX_ATTRS_LENGTH or not _TEX_ATTRIBUTE_HINT.search(node.raw_attrs):
        return ""
    return next(filter(None, map(node.get, _TEX_ATTRIBUTES)), "").strip().strip("$")


def replace_with_tex(node: Node, tex: str, is_display: bool) -> int:
    tex = collapse_whitespace(tex)
    if tex.startswith("{\\displaystyle ") and tex.endswith("}"):
        tex = tex.removeprefix("{\\displaystyle ")[:-1].strip()
    tag, delimiter = ("p", "$$") if is_display else ("formula", "$")
    node.replace_with_text(tag, f"{delimiter}{tex}{delimiter}" if tex else "")
    return len(tex)


def convert_mathml(node: Node) -> str:
    children = [
        child for child in node.get_child_elements() if not child.tag.startswith("annotation")
    ]
    if not children:
        return node.text()
    parts = list(map(convert_mathml, children))
    if node.tag == "mtable":
        return format_matrix(parts)
    if node.tag == "mfenced":
        opening = node.get("open") if node.has("open") else "("
        closing = node.get("close") if node.has("close") else ")"
        return opening + f"{node.get('separators')[:1] or ','} ".join(parts) + closing
    if node.tag == "mmultiscripts":
        return _format_multiscripts(children, parts)
    if len(parts) == 2 and re.fullmatch(r"0(?:\.0*)?[a-z]*", node.get("linethickness")):
        return format_stack(*parts)
    layout = _LAYOUT_TEMPLATES.get(node.tag)
    if layout and len(parts) == (3 if layout.count("{}") == 3 else 2):
        is_script = "\\" not in layout
        return layout.format(*(map(group_tex, parts) if is_script else parts))
    return _WRAPPER_TEMPLATES.get(node.tag, "{}").format(_SEPARATORS.get(node.tag, "").join(parts))


def _format_multiscripts(children: list[Node], parts: list[str]) -> str:
    """Format a base, its pairs of scripts, and the pairs that follow `<mprescripts>`."""
    tags = [child.tag for child in children]
    prescripts_index = tags.index("mprescripts") if "mprescripts" in tags else len(tags)
    postscripts, prescripts = (
        "".join(operator + group_tex(tex) for operator, tex in zip(cycle("_^"), scripts) if tex)
        for scripts in (parts[1:prescripts_index], parts[prescripts_index + 1 :])
    )
    prefix = "{}" + prescripts if prescripts else ""
    return prefix + parts[0] + postscripts


def format_matrix(rows: Iterable[str]) -> str:
    return "\\begin{matrix}" + " \\\\ ".join(rows) + "\\end{matrix}"


def format_stack(upper: str, lower: str) -> str:
    """Format a fraction that has no bar, as in a binomial coefficient."""
    return f"{{{upper} \\atop {lower}}}"


def group_tex(tex: str) -> str:
    return tex if len(tex) == 1 else f"{{{tex}}}"
