"""What the tests and benchmarks stand on: fake services, an MCP host and the fence."""

import gzip
import json
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = ROOT / "polysearch.py"
SHARED = ROOT.parent / "shared"
NETWORK_GUARD_DIRECTORY = Path(__file__).with_name("sitecustomize")


def read_shared_bytes(name):
    return gzip.decompress((SHARED / name).read_bytes())


def read_shared_json(name):
    return json.loads(read_shared_bytes(name))


def require_node_module(name):
    """A path in what tests/package.json installs. Without it, or without Node, the test skips."""
    import pytest

    path = ROOT / "tests/node_modules" / name
    if not (shutil.which("node") and path.exists()):
        pytest.skip(f"needs Node and {name}")
    return path
