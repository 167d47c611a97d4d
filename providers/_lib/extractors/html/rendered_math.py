"""Replace formulas that KaTeX or MathJax rendered in advance with one copy of their TeX."""

from __future__ import annotations

import html
import re
import unicodedata
from itertools import islice

from ...util.deadline import get_current_deadline
from . import katex, math
from .parser import Document, Node, parse
from .visibility import is_hidden

_MAX_WRAPPER_DEPTH = 3  # between a rendering and the element that has its TeX
_CODE_POINT = re.compile("[0-9A-Fa-f]{2,5}")
_MATH_ITALIC = re.compile("[\u210e\U0001d434-\U0001d467\U0001d6e2-\U0001d71b]")


def convert_rendered_math(document: Document) -> None:
    """Modify `document` in place. `<math>` elements and TeX scripts are left to `math`."""
    _erase_mathjax_output(document)
    visited: set[Node] = set()
    for node in document.find_by_tags("span"):
        if "katex" in node.raw_attrs and node not in visited and "katex" in node.classes:
            visited.update(node.iter_descendants())  # a nested formula is part of this one
            _convert_katex(node)
    mathml_wrappers = {
        wrapper
        for element in document.find_by_tags("math")
        for wrapper in islice(element.iter_ancestors(), 2)
    }
    for svg in document.find_by_tags("svg"):
        if svg in visited:
            continue
        get_current_deadline().check()
        wrapper = _find_tex_wrapper(svg)
        if wrapper and wrapper not in visited:
            visited.update((wrapper, *wrapper.iter_descendants()))
            if not wrapper.text():
                math.convert_tex_attribute(wrapper)
        elif not wrapper and svg.children and svg.parent not in mathml_wrappers:
            _replace(svg, _convert_svg(svg))


def _find_tex_wrapper(node: Node) -> Node | None:
    """Return the nearest of `node` and its wrappers that has TeX in an attribute."""
    candidate: Node | None = node
    for _ in range(_MAX_WRAPPER_DEPTH + 1):
        if candidate is None or math.get_tex_attribute(candidate):
            return candidate
        candidate = candidate.parent
    return None


def _replace(node: Node, tex: str, is_display: bool = False) -> None:
    if tex and not is_hidden(node):
        node.raw_attrs = ""  # without `aria-hidden`
        math.replace_with_tex(node, tex, is_display)


def _erase_mathjax_output(document: Document) -> None:
    """Erase the preview and the rendering that MathJax 2 inserts before each TeX script."""
    parents = {
        node.parent for node in document.find_by_tags("script") if "math/tex" in node.raw_attrs
    }
    for parent in filter(None, parents):
        for child in parent.get_child_elements():
            if "MathJax" in child.raw_attrs and "MathJax" in child.get("class"):
                child.remove()


def _convert_katex(node: Node) -> None:
    parts = {name: child for child in node.get_child_elements() for name in child.classes}
    mathml, rendering = parts.get("katex-mathml"), parts.get("katex-html")
    if rendering is None:
        return
    if mathml and mathml.find("math"):
        rendering.remove()
        return
    wrapper = _find_tex_wrapper(node)
    is_only_formula = wrapper and len(wrapper.children) == 1
    tex = math.get_tex_attribute(wrapper) if wrapper and is_only_formula else ""
    if mathml and not tex:
        tex = katex.extract_annotation(mathml.get_sole_text() or "", rendering.text())
    is_display = node.parent is not None and "katex-display" in node.parent.raw_attrs
    _replace(node, tex or katex.convert_layout(rendering), is_display)


def _convert_svg(svg: Node) -> str:
    """Return TeX for an SVG that MathJax drew, or "" for any other SVG."""
    if "MathJax" in svg.raw_attrs and (title := svg.find("title")):
        return title.text()
    deferred = svg.children[0]
    if not isinstance(deferred, Node) or deferred.tag != "script":
        return ""
    document = parse(deferred.get_sole_text() or "")
    try:
        return math.convert_mathml(_build_mathml(document))
    finally:
        document.release()


def _build_mathml(group: Node) -> Node:
    """Rebuild MathML from the `data-mml-node` and `data-c` attributes of MathJax's SVG."""
    node = Node(group.get("data-mml-node") or "mrow")
    if _CODE_POINT.fullmatch(code := group.get("data-c")):
        glyph = html.unescape(f"&#x{code};")  # which rejects surrogates and control characters
        node.children = [
            unicodedata.normalize("NFKC", glyph) if _MATH_ITALIC.match(glyph) else glyph
        ]
    elif group.tag == "text":
        node.children = [group.text()]
    else:
        parts = [child for child in group.get_child_elements() if child.tag not in ("rect", "defs")]
        if node.tag in ("msqrt", "mroot"):
            parts = parts[:-1]  # without the radical sign
        elif node.tag == "msubsup":
            parts[1:] = parts[:0:-1]  # the superscript is drawn first
        elif node.tag == "mfrac" and len(parts) == len(group.get_child_elements()):
            node.raw_attrs = ' linethickness="0"'
        node.children += map(_build_mathml, parts)
    return node
