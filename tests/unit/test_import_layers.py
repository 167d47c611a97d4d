"""Imports follow the layer order, and no modules import each other."""

import ast
import graphlib
import importlib.util
import sys

import pytest

from providers import _kit
from tests.support import ROOT

LAYERS = [
    *("util", "urls", "models", "config", "mcp", "accounting", "http_client", "security"),
    *("extractors", "ranking", "passages", "mcp_client", "_kit", "routing", "formatting", "tools"),
    *("http_server", "installer", "cli"),
]
PATH_BY_MODULE = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "providers").rglob("*.py"))
}


def find_imported_names(module):
    """Yield every dotted name that `module` imports, including lazily and for annotations."""
    path = PATH_BY_MODULE[module]
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


def find_imported_modules(module):
    """Return the modules outside the standard library that `module` imports."""
    return {
        name if name in PATH_BY_MODULE else name.rpartition(".")[0] or name
        for name in find_imported_names(module)
        if name.partition(".")[0] not in sys.stdlib_module_names
    }


def get_layer(module):
    return module.removeprefix("providers.").removeprefix("_lib.").partition(".")[0]


@pytest.mark.parametrize("module", PATH_BY_MODULE)
def test_module_imports_only_lower_layers(module):
    layer = get_layer(module)
    allowed_layers = LAYERS[: LAYERS.index(layer) + 1] if layer in LAYERS else ["_kit"]
    imported_modules = find_imported_modules(module)
    assert [name for name in imported_modules if get_layer(name) not in allowed_layers] == []


def test_import_graph_has_no_cycle():
    graph = {module: find_imported_modules(module) for module in PATH_BY_MODULE}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(PATH_BY_MODULE)


def test_providers_use_only_exported_kit_names():
    providers = [module for module in PATH_BY_MODULE if get_layer(module) not in LAYERS]
    names = {name for module in providers for name in find_imported_names(module)}
    used_names = {name.removeprefix("providers._kit.") for name in names if "._kit." in name}
    assert used_names - set(_kit.__all__) == {"Node"}
