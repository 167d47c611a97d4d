"""Measures polysearch beside its peers, on loopback: `python3 bench/run.py [SECTION ...]`.

It installs the peers into .venv-bench on first use. It needs Linux, and Node for the npm peers.
`tasks` also needs apt-get and dpkg, to unpack Debian 12's documentation into bench/.web.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv-bench"
PIP_PEERS = ("duckduckgo-mcp-server", "trafilatura", "pypdf", "reportlab", "trustme")
NPM_PEERS = ("mcp-searxng", "tavily-mcp", "defuddle", "linkedom")


def install_peers():
    subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    subprocess.run([VENV / "bin/pip", "install", "-q", *PIP_PEERS], check=True)
    subprocess.run(["npm", "install", "--silent", "--prefix", VENV, *NPM_PEERS], check=True)


def main():
    if not all((VENV / "node_modules" / peer).exists() for peer in NPM_PEERS):
        install_peers()
    if Path(sys.prefix) != VENV:
        os.execv(VENV / "bin/python", [VENV / "bin/python", *sys.argv])
    sys.path[:0] = [str(ROOT), str(ROOT / "tests/support/sitecustomize")]
    import entrances
    import footprint
    import network_guard
    import quality
    import resilience
    import tasks

    from tests.support.environment import TestEnvironment, isolate_environment

    network_guard.install()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as on a user's machine
    sections = {
        **footprint.SECTIONS,
        **quality.SECTIONS,
        **entrances.SECTIONS,
        **resilience.SECTIONS,
        **tasks.SECTIONS,
    }
    print(f"Python {sys.version.split()[0]}, {os.cpu_count()} cores")
    for name in sys.argv[1:] or sections:
        folder = tempfile.mkdtemp()
        isolate_environment(folder, os.environ.__setitem__, os.environ.pop)
        print(f"\n## {name}\n", flush=True)
        with TestEnvironment(folder) as env:
            sections[name](env)
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
