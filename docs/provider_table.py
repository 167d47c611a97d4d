"""Generate the table in providers.md from the provider classes.

Usage: python3 docs/provider_table.py
"""

import re
import sys
from pathlib import Path

PAGE_PATH = Path(__file__).with_name("providers.md")
COLUMNS = (
    "Name",
    "Operations",
    "Priority",
    "Without a key",
    "Key variable",
    "Free per month",
    "USD per 1,000",
    "Provider-specific tools",
    "Verified against",
)
# What each provider was verified against, in addition to the vendor's documentation.
VERIFICATION_BY_PROVIDER = {
    **dict.fromkeys(("tavily", "firecrawl"), "recording, SDK, MCP server"),
    "exa": "recording, SDK; keyless: documentation only",
    "brave": "recording, MCP server",
    **dict.fromkeys(("serper", "searxng", "wikipedia", "xai"), "recording"),
    **dict.fromkeys(("openalex", "crossref", "arxiv"), "recording"),
    **dict.fromkeys(("stackexchange", "github", "hackernews"), "recording"),
    **dict.fromkeys(("parallel", "querit", "you"), "SDK; keyless: documentation only"),
    **dict.fromkeys(("linkup", "zhipu", "perplexity"), "SDK"),
    **dict.fromkeys(("duckduckgo", "bing", "baidu", "sogou", "direct"), "recorded pages"),
}


def has_override(provider_class, method_name):
    from providers._kit import Provider

    return getattr(provider_class, method_name) is not getattr(Provider, method_name)


def format_operations(provider_class):
    operations = []
    if has_override(provider_class, "search"):
        operations.append(" and ".join(provider_class.topics) or "search")
    if has_override(provider_class, "fetch"):
        operations.append("fetch")
    return ", ".join(operations)


def format_priorities(provider_class):
    priorities = []
    if provider_class.takes_key:
        priorities.append(provider_class.priority)
    if provider_class.keyless and not provider_class.local:
        priorities.append(provider_class.keyless_priority)
    return " / ".join(map(str, priorities)) + ("" if provider_class.auto else ", by name only")


def format_allowance(provider_class):
    daily_limits = provider_class.daily_allowance.items()
    daily = ", ".join(f"{count:,} {operation} calls per day" for operation, count in daily_limits)
    monthly = f"{provider_class.allowance:,}" if provider_class.allowance else ""
    return "; ".join(filter(None, (daily or monthly, provider_class.conditions)))


def format_tools(provider_class):
    names = list(provider_class.tools)
    if has_override(provider_class, "official_server"):
        names.append("MCP")
    return ", ".join(names)


def build_row(name, provider_class):
    return (
        f"`{name}`",
        format_operations(provider_class),
        format_priorities(provider_class),
        " and ".join(provider_class.keyless) + (", if configured" if provider_class.opt_in else ""),
        f"`{provider_class.key_env}`" if provider_class.key_env else "",
        format_allowance(provider_class),
        f"{provider_class.price * 1000:g}" if provider_class.price else "",
        format_tools(provider_class),
        VERIFICATION_BY_PROVIDER.get(name, "documentation only"),
    )


def replace_table(page_text):
    """Return `page_text` with a current table between its marker comments."""
    import polysearch

    classes = polysearch.load_classes(str(PAGE_PATH.parent))[0]
    rows = [build_row(name, classes[name]) for name in sorted(classes)]
    table = "".join(
        f"| {' | '.join(cells)} |\n" for cells in (COLUMNS, ["---"] * len(COLUMNS), *rows)
    )
    return re.sub(
        r"(<!-- generated .*?-->\n).*?(<!-- end -->)",
        lambda match: match[1] + table + match[2],
        page_text,
        flags=re.S,
    )


if __name__ == "__main__":
    sys.path.insert(0, str(PAGE_PATH.parents[1]))
    PAGE_PATH.write_text(replace_table(PAGE_PATH.read_text(encoding="utf-8")), encoding="utf-8")
