"""Convert provider-specific tools to definitions that every host accepts, with correct hints."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..config.schema import Argument, Arguments, build_input_schema, parse_arguments
from ..config.validators import PARSER_BY_TYPE
from ..http_client.response_parsing import dig, listed, text
from ..mcp.tool_arguments import NATIVE_SEARCH_ARGUMENTS
from ..models.provider_types import Tool
from ..security.sanitize import sanitize_text
from ..util.json_parsing import Json
from ..util.names import normalize_name
from ..util.text import truncate_line

MAX_TOOLS = 200
MAX_NAME_CHARS = 44  # hosts add a prefix of up to 16 characters, and allow 60
_MAX_DESCRIPTION_CHARS = 700
_MAX_FIELD_DESCRIPTION_CHARS = 220
_MAX_SCHEMA_DEPTH = 5
_MAX_SCHEMA_NODES = 400  # $ref can expand a small schema without bound
_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object")


def _split_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Servers mislabel their tools, so the words in a tool's name take precedence over its annotations.
_DESTRUCTIVE_WORDS = _split_words("delete remove cancel stop update drop purge clear edit kill")
_WRITE_WORDS = _split_words("create start run write send upload submit add set save feedback")
_JOB_WORDS = _split_words("crawl agent research researcher interact deep monitor job")
_INSPECTION_WORDS = _split_words("get list check checks status usage read inspect related papers")
_RETRIEVAL_WORDS = _INSPECTION_WORDS | _split_words(
    "search fetch find extract scrape contents lookup"
)


class ToolDefinition(NamedTuple):
    """A provider-specific tool. `listing` is its entry in the tools/list response."""

    provider: str
    listing: Json
    short_name: str  # the name without the provider prefix
    upstream: Json | None = None  # the upstream server's definition, if proxied
    is_default: bool = True
    is_paid_job: bool = False
    is_probe: bool = False

    @property
    def name(self) -> str:
        return str(self.listing["name"])

    @property
    def is_read_only(self) -> bool:
        return bool(self.listing["annotations"]["readOnlyHint"])


def _build_annotations(is_read_only: bool, is_destructive: bool = False) -> Json:
    return {"readOnlyHint": is_read_only, "destructiveHint": is_destructive, "openWorldHint": True}


def define_native_tool(provider: str, short_name: str, tool: Tool) -> ToolDefinition:
    """Define a REST tool with the common search arguments and the vendor's options."""
    schema = build_input_schema({**NATIVE_SEARCH_ARGUMENTS, **_parse_tool_options(tool)}, "query")
    listing = {
        "name": f"{provider}_{short_name}",
        "description": tool.description,
        "inputSchema": schema,
        "annotations": _build_annotations(True),
    }
    return ToolDefinition(provider, listing, short_name)


def _parse_tool_options(tool: Tool) -> Arguments:
    parsed_options = {
        name: specification.partition(" ") for name, specification in tool.options.items()
    }
    return {
        name: Argument(json_type, description, PARSER_BY_TYPE[json_type])
        for name, (json_type, _, description) in parsed_options.items()
    }


def split_native_options(tool: Tool, raw_arguments: Json) -> tuple[Json, Json]:
    """Split `raw_arguments` into the vendor's options and the rest. False is an explicit value."""
    arguments = _parse_tool_options(tool)
    false_options = {
        name: False
        for name, (json_type, _, _) in arguments.items()
        if json_type == "boolean" and raw_arguments.get(name) is False
    }
    option_names = set(map(normalize_name, arguments))
    other_arguments = {
        name: value
        for name, value in raw_arguments.items()
        if normalize_name(name) not in option_names
    }
    return {**false_options, **parse_arguments(raw_arguments, arguments)}, other_arguments


def split_forwarded_arguments(definition: ToolDefinition, raw_arguments: Json) -> tuple[Json, Json]:
    """Split `raw_arguments` into those forwarded upstream, unvalidated, and local ones."""
    fields = definition.listing["inputSchema"]["properties"]
    local_arguments = {
        name: raw_arguments[name]
        for name in ("maxChars",)
        if name in raw_arguments and name not in fields
    }
    forwarded = {
        name: value
        for name, value in raw_arguments.items()
        if value is not None and name not in local_arguments
    }
    for name, value in forwarded.items():
        json_type = dig(fields.get(name), "type")
        # Some hosts send "5" for 5.
        if isinstance(value, str) and json_type in PARSER_BY_TYPE and json_type != "string":
            with suppress(ValueError):
                forwarded[name] = PARSER_BY_TYPE[json_type](value)
    return forwarded, local_arguments


def define_probe_tool(provider: str) -> ToolDefinition:
    listing = {
        "name": f"{provider}_probe",
        "description": f"Check each {provider} key with one real search. Spends one call per key.",
        "inputSchema": build_input_schema({}),
        "annotations": _build_annotations(False),
    }
    return ToolDefinition(provider, listing, "probe", is_default=False, is_probe=True)


def convert_upstream_tools(
    provider: str,
    tools: Sequence[Any],
    paid_jobs: Collection[str] = (),
    default_tools: Collection[str] = (),
) -> list[ToolDefinition]:
    """Convert an upstream server's `tools` to definitions.

    `paid_jobs` are paid jobs regardless of their names. `default_tools` are exposed by default; if
    it is empty, the read-only tools are.
    """
    definitions: dict[str, ToolDefinition] = {}
    for tool in tools[:MAX_TOOLS]:
        if isinstance(dig(tool, "name"), str):
            definition = _convert_tool(provider, tool, paid_jobs, definitions)
            if default_tools:
                definition = definition._replace(is_default=definition.short_name in default_tools)
            definitions[definition.name] = definition
    return list(definitions.values())


def _convert_tool(
    provider: str, tool: Json, paid_jobs: Collection[str], existing: Mapping[str, ToolDefinition]
) -> ToolDefinition:
    normalized_name = re.sub(r"[^A-Za-z0-9]+", "_", tool["name"]).strip("_")
    short_name = normalized_name.removeprefix(f"{provider}_") or "tool"
    words = set(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", short_name).lower().split("_"))
    read_only_hint = dig(tool, "annotations.readOnlyHint")
    is_declared_destructive = (
        dig(tool, "annotations.destructiveHint") is True and not read_only_hint
    )
    is_destructive = is_declared_destructive or bool(words & _DESTRUCTIVE_WORDS)
    is_paid_job = short_name in paid_jobs or bool(
        words & _JOB_WORDS and not words & (_INSPECTION_WORDS | _DESTRUCTIVE_WORDS)
    )
    has_no_side_effects = not (is_paid_job or is_destructive or words & _WRITE_WORDS)
    is_read_only = has_no_side_effects and (
        read_only_hint is True or (read_only_hint is None and bool(words & _RETRIEVAL_WORDS))
    )
    schema = tool.get("inputSchema")
    listing = {
        "name": _make_unique_name(f"{provider}_{short_name}", existing),
        "description": _shorten_description(
            text(tool, "description", "title", "name"), _MAX_DESCRIPTION_CHARS
        ),
        "inputSchema": {
            "properties": {},
            **_SchemaFlattener(schema).flatten(schema, 0),
            "type": "object",
        },
        "annotations": _build_annotations(is_read_only, is_destructive),
    }
    return ToolDefinition(provider, listing, short_name, tool, is_read_only, is_paid_job)


def _make_unique_name(name: str, existing: Mapping[str, ToolDefinition]) -> str:
    """Return `name`, truncated and numbered if necessary so that it is not in `existing`."""
    name = name if name[0].isalpha() else "x" + name
    candidates = (name[: MAX_NAME_CHARS - 4] + f"_{number}" for number in range(2, MAX_TOOLS + 2))
    return next(
        candidate for candidate in (name[:MAX_NAME_CHARS], *candidates) if candidate not in existing
    )


def _shorten_description(description: str, max_length: int) -> str:
    """Sanitize and truncate `description`, at the end of a sentence if possible."""
    description = " ".join(sanitize_text(description[: max_length * 4]).split())
    if len(description) <= max_length:
        return description
    sentence_end = description.rfind(". ", max_length // 2, max_length)
    if sentence_end > 0:
        return description[: sentence_end + 1]
    return truncate_line(description, max_length)


class _SchemaFlattener:
    """Reduces a schema to one `type` per field, and to the keywords that every host accepts."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self.node_count = 0

    def flatten(self, schema: Any, depth: int) -> Json:
        self.node_count += 1
        schema = self._resolve(schema)
        json_type = _get_schema_type(schema)
        flattened: Json = {"type": json_type}
        if description := _shorten_description(
            text(schema, "description"), _MAX_FIELD_DESCRIPTION_CHARS
        ):
            flattened["description"] = description
        if json_type == "string" and (enum_values := _get_enum_values(schema)):
            flattened["enum"] = enum_values
        can_descend = depth < _MAX_SCHEMA_DEPTH and self.node_count < _MAX_SCHEMA_NODES
        if json_type == "array":
            items = schema.get("items")
            flattened["items"] = (
                self.flatten(items, depth + 1) if can_descend else {"type": "string"}
            )
        elif can_descend and isinstance(schema.get("properties"), dict) and json_type == "object":
            flattened.update(self._flatten_properties(schema, depth))
        return flattened

    def _flatten_properties(self, schema: Json, depth: int) -> Json:
        fields = {
            name: self.flatten(subschema, depth + 1)
            for name, subschema in schema["properties"].items()
        }
        required_names = {name for name in listed(schema, "required") if isinstance(name, str)}
        required = [name for name in fields if name in required_names]
        return {"properties": fields, **({"required": required} if required else {})}

    def _resolve(self, schema: Any) -> Json:
        """Resolve references, and select the first non-null branch of a union."""
        merged: Json = dict(schema) if isinstance(schema, dict) else {}
        for _ in range(_MAX_SCHEMA_DEPTH):
            reference = merged.pop("$ref", None)
            branches = (
                merged.pop("anyOf", None) or merged.pop("oneOf", None) or merged.pop("allOf", None)
            )
            if isinstance(reference, str):
                branches = [dig(self.root, reference.removeprefix("#/").replace("/", "."))]
            if not isinstance(branches, list):
                break
            non_null_branches = (
                branch
                for branch in branches
                if isinstance(branch, dict) and branch.get("type") != "null"
            )
            merged = {**next(non_null_branches, {}), **merged}
        return merged


def _get_enum_values(schema: Json) -> list[str]:
    choices = listed(schema, "enum") or [schema.get("const")]
    return [choice for choice in choices if choice and isinstance(choice, str)]


def _get_schema_type(schema: Json) -> str:
    for json_type in listed(schema, "type") or [schema.get("type")]:
        if json_type in _JSON_TYPES:
            return str(json_type)
    if "properties" in schema:
        return "object"
    return "array" if "items" in schema else "string"
