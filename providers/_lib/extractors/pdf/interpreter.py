"""Interpret the content stream operators that position and show text."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from ...util.deadline import get_current_deadline
from . import fonts
from .document import PdfDocument
from .lines import WORD_GAP, LineBuilder
from .parser import PARSE_ERRORS, Dictionary, Ref, decode_hex, parse_name, parse_number, unescape

MAX_FORM_DEPTH = 12
_MAX_SAVED_STATES = 1000
_MAX_FONTS = 300  # cache size
_OPERATORS_PER_DEADLINE_CHECK = 2000
_COLUMN_GAP = 1.0  # of the font size; a wider gap starts a new text run

Matrix = tuple[float, ...]
_IDENTITY = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0)

# No branch can fail once it has begun, and each repeat is bounded, so any bytes take linear time.
_STRING_BODY = rb"[^()\\]*(?:(?:\\.|\([^()\\]*(?:\\.[^()\\]*){0,99}\)?)[^()\\]*){0,5000}"
_OPERATION = re.compile(
    rb"(?:[-\d.\s]{1,99}(?:[mlchfSngGw]|re|rg|RG|ET)(?=\s)){0,500}"  # paths and colours
    rb"((?:[^A-Za-z'\"(</%]+|\(" + _STRING_BODY + rb"\)?|<[\dA-Fa-f\s]*|/[^\s()<>\[\]/%]*){0,5000})"
    rb"(?:BI\s.*?(?:\sEI(?=\s)|\Z)|%[^\r\n]*|([A-Za-z]+\*?|.|\Z))",
    re.DOTALL,
)
_TEXT_OPERAND = re.compile(rb"\((" + _STRING_BODY + rb")\)?|<([^<>]*)>|([-+.\d]+)", re.DOTALL)


class _GraphicsState(NamedTuple):
    matrix: Matrix = _IDENTITY
    font: fonts.Font = fonts.Font()
    size: float = 1
    char_spacing: float = 0
    word_spacing: float = 0
    horizontal_scale: float = 1
    leading: float = 0
    rise: float = 0


def _multiply_matrices(m: Matrix, n: Matrix) -> Matrix:
    a, b, c, d, e, f = m
    g, h, i, j, k, o = n
    return (
        a * g + b * i,
        a * h + b * j,
        c * g + d * i,
        c * h + d * j,
        e * g + f * i + k,
        e * h + f * j + o,
    )


def _parse_numbers(operands: bytes, count: int) -> Matrix:
    values = tuple(map(float, operands.split()[-count:]))
    if len(values) < count:
        raise ValueError
    return values


class ContentInterpreter:
    """Interprets the pages of one document, sharing a font cache between them."""

    def __init__(self, document: PdfDocument) -> None:
        self.document = document
        self.fonts: dict[int, fonts.Font] = {}  # by id() of the document's cached dictionary
        self.textless_forms: set[Any] = set()
        self.form_stack: list[Any] = []
        self.begin_page({})

    def begin_page(self, resources: Dictionary) -> None:
        self.resources = resources
        self.line_builder = LineBuilder()
        self.image_area = 0.0
        self.font_selections: dict[bytes, tuple[fonts.Font, float]] = {}  # by Tf operands
        self.state = _GraphicsState()
        self.state_stack: list[_GraphicsState] = []
        self.begin_text(b"")

    def execute(self, content: bytes) -> None:
        operations = map(re.Match.groups, _OPERATION.finditer(content))
        while batch := list(islice(operations, _OPERATORS_PER_DEADLINE_CHECK)):
            get_current_deadline().check()
            for operands, operator in batch:
                if operator in _OPERATORS:
                    try:
                        _OPERATORS[operator](self, operands)
                    except PARSE_ERRORS:
                        continue

    def get_resource(self, category: str, operand: bytes) -> Any:
        resource_name = parse_name(operand.rpartition(b"/")[2].split()[0])
        return self.document.resolve_dictionary(self.resources.get(category)).get(resource_name)

    # The graphics state

    def save_state(self, operands: bytes) -> None:
        if len(self.state_stack) < _MAX_SAVED_STATES:
            self.state_stack.append(self.state)

    def restore_state(self, operands: bytes) -> None:
        self.state = self.state_stack.pop()

    def concat_matrix(self, operands: bytes) -> None:
        self.state = self.state._replace(
            matrix=_multiply_matrices(_parse_numbers(operands, 6), self.state.matrix)
        )

    def set_font(self, operands: bytes) -> None:
        if operands not in self.font_selections:
            if len(self.font_selections) > _MAX_FONTS:
                self.font_selections.clear()
            self.font_selections[operands] = self.get_font(operands), _parse_numbers(operands, 1)[0]
        font, size = self.font_selections[operands]
        if font is not self.state.font or size != self.state.size:
            self.state = self.state._replace(font=font, size=size)

    def get_font(self, operands: bytes) -> fonts.Font:
        fields = self.document.resolve_dictionary(self.get_resource("Font", operands))
        if id(fields) not in self.fonts or not fields:
            if len(self.fonts) > _MAX_FONTS:
                self.fonts.clear()
            self.fonts[id(fields)] = fonts.load_font(self.document, fields)
        return self.fonts[id(fields)]

    def draw_xobject(self, operands: bytes) -> None:
        form = self.get_resource("XObject", operands)
        fields = self.document.resolve_dictionary(form)
        if fields.get("Subtype") != "Form" or not isinstance(form, Ref):
            a, b, c, d, *_ = self.state.matrix
            self.image_area += abs(a * d - b * c)
        elif form not in self.textless_forms and form not in self.form_stack:
            self.draw_form(form, fields)

    def draw_form(self, form: Ref, fields: Dictionary) -> None:
        content = self.document.read_stream(form)
        if b"BT" not in content and b"Do" not in content:
            self.textless_forms.add(form)
        elif len(self.form_stack) < MAX_FORM_DEPTH:
            outer_context = self.state, self.state_stack, self.resources, self.font_selections
            with suppress(*PARSE_ERRORS):
                matrix = _multiply_matrices(
                    tuple(self.document.resolve_array(fields.get("Matrix"))), self.state.matrix
                )
                self.state = self.state._replace(matrix=matrix)
            self.state_stack, self.font_selections = [], {}
            self.resources = (
                self.document.resolve_dictionary(fields.get("Resources")) or self.resources
            )
            self.form_stack.append(form)
            self.execute(content)
            self.form_stack.pop()
            self.state, self.state_stack, self.resources, self.font_selections = outer_context

    # Text positioning

    def begin_text(self, operands: bytes) -> None:
        self.line_matrix: Matrix = _IDENTITY
        self.advance = 0.0  # from `line_matrix`, in text space units

    def set_text_matrix(self, operands: bytes) -> None:
        self.line_matrix, self.advance = _parse_numbers(operands, 6), 0

    def move_by(self, x: float, y: float) -> None:
        a, b, c, d, e, f = self.line_matrix
        self.line_matrix, self.advance = (a, b, c, d, x * a + y * c + e, x * b + y * d + f), 0

    def move_line(self, operands: bytes) -> None:
        self.move_by(*_parse_numbers(operands, 2))

    def move_and_set_leading(self, operands: bytes) -> None:
        x, y = _parse_numbers(operands, 2)
        self.state = self.state._replace(leading=-y)
        self.move_by(x, y)

    def move_to_next_line(self, operands: bytes) -> None:
        self.move_by(0, -self.state.leading)

    def show_on_next_line(self, operands: bytes) -> None:
        self.move_to_next_line(operands)
        self.show_text(operands.lstrip(b"-+.0123456789 \r\n"))

    def show_text(self, operands: bytes) -> None:
        """Join adjacent strings into one run, with a space at each gap wider than `WORD_GAP`."""
        state = self.state
        fragments: list[str] = []
        start = self.advance
        gap = 0.0
        decode = state.font.decode
        scale = state.size * state.horizontal_scale
        for literal, digits, adjustment in _TEXT_OPERAND.findall(operands):
            if adjustment:
                gap -= parse_number(adjustment) / 1000 * (-1 if state.font.is_vertical else 1)
                continue
            if abs(gap) > _COLUMN_GAP or not fragments:
                if fragments:
                    self.emit_run(fragments, start)
                fragments, start = [], self.advance + gap * scale
            elif gap + state.char_spacing / state.size > WORD_GAP and gap > 0:
                fragments.append(" ")
            text, width, glyph_count, space_count = decode(
                decode_hex(digits) if digits else unescape(literal)
            )
            fragments.append(text)
            spacing = glyph_count * state.char_spacing + space_count * state.word_spacing
            self.advance += (gap + width) * scale + spacing * state.horizontal_scale
            gap = 0
        if fragments:
            self.emit_run(fragments, start)
        self.advance += gap * scale

    def emit_run(self, fragments: list[str], start: float) -> None:
        state = self.state
        is_transformed = state.matrix is not _IDENTITY
        a, b, c, d, x, y = (
            _multiply_matrices(self.line_matrix, state.matrix)
            if is_transformed
            else self.line_matrix
        )
        if state.font.is_vertical:
            a, b, c, d = -c, -d, a, b
        if state.rise:
            x, y = x + state.rise * c, y + state.rise * d
        unit = math.hypot(a, b)
        origin = (x * a + y * b) / unit
        end = self.advance - state.char_spacing * state.horizontal_scale
        size = abs(state.size) * math.hypot(c, d)
        baseline = (y * a - x * b) / unit * math.copysign(1, a * d - b * c)
        self.line_builder.add(
            "".join(fragments),
            origin + start * unit,
            origin + end * unit,
            baseline,
            size,
            state.font.is_monospace,
        )


def _make_state_setter(field: str, scale: float = 1) -> Callable[[ContentInterpreter, bytes], None]:
    def set_field(interpreter: ContentInterpreter, operands: bytes) -> None:
        value: Any = _parse_numbers(operands, 1)[0] * scale
        if getattr(interpreter.state, field) != value:
            interpreter.state = interpreter.state._replace(**{field: value})

    return set_field


_OPERATORS: dict[bytes, Callable[[ContentInterpreter, bytes], None]] = {
    b"q": ContentInterpreter.save_state,
    b"Q": ContentInterpreter.restore_state,
    b"cm": ContentInterpreter.concat_matrix,
    b"Do": ContentInterpreter.draw_xobject,
    b"BT": ContentInterpreter.begin_text,
    b"Tf": ContentInterpreter.set_font,
    b"Tm": ContentInterpreter.set_text_matrix,
    b"Td": ContentInterpreter.move_line,
    b"TD": ContentInterpreter.move_and_set_leading,
    b"T*": ContentInterpreter.move_to_next_line,
    b"Tj": ContentInterpreter.show_text,
    b"TJ": ContentInterpreter.show_text,
    b"'": ContentInterpreter.show_on_next_line,
    b'"': ContentInterpreter.show_on_next_line,
    b"Tc": _make_state_setter("char_spacing"),
    b"Tw": _make_state_setter("word_spacing"),
    b"Tz": _make_state_setter("horizontal_scale", 0.01),
    b"TL": _make_state_setter("leading"),
    b"Ts": _make_state_setter("rise"),
}
