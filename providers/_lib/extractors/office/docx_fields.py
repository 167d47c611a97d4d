"""Track a Word document's fields: hyperlinks, and values that are stored without result text."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .compact_xml import XmlNode
from .docx_numbering import get_value, parse_integer
from .docx_styles import parse_flag
from .symbol_fonts import decode_symbol

_SYMBOL_FIELD = re.compile(r"\s*SYMBOL\s+(0x[0-9a-f]{1,4}|[0-9]{1,5})\b", re.IGNORECASE)
_FONT_SWITCH = re.compile(r'\\f\s*(?:"([^"]*)"|(\w+))')
_EQUATION_FIELD = re.compile(r"\s*EQ\s", re.IGNORECASE)


@dataclass
class Field:
    """A field between its `begin` and `end` characters."""

    form_data: XmlNode | None = None
    instruction: str = ""
    has_result: bool = False

    def compute_value(self) -> str:
        """Return the text that Word displays for the field, unless its runs contain that text."""
        if self.has_result:
            return ""
        if self.form_data is not None:
            return _get_form_value(self.form_data)
        if symbol := _SYMBOL_FIELD.match(self.instruction):
            font = _FONT_SWITCH.search(self.instruction)
            code = int(symbol[1], 16 if "x" in symbol[1].lower() else 10)
            return decode_symbol(code, (font[1] or font[2] or "") if font else "")
        return f"{{{self.instruction.strip()}}}" if _EQUATION_FIELD.match(self.instruction) else ""


def compute_simple_field_value(node: XmlNode) -> str:
    """Return `Field.compute_value` for a `fldSimple` element."""
    has_result = node.has_descendant(frozenset({"t"}))
    return Field(instruction=node.get("instr"), has_result=has_result).compute_value()


def _get_form_value(form_data: XmlNode) -> str:
    if (check_box := form_data.find("checkBox")) is not None:
        is_checked = parse_flag(check_box.find("checked"))
        if is_checked is None:
            is_checked = parse_flag(check_box.find("default"))
        return "☒" if is_checked else "☐"
    if (drop_down := form_data.find("ddList")) is not None:
        entries = list(drop_down.findall("listEntry"))
        index = parse_integer(get_value(drop_down, "result") or get_value(drop_down, "default"))
        return entries[index].get("val", "") if index < len(entries) else ""
    return get_value(form_data, "textInput/default")
