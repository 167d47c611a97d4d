"""Runs the official MCP conformance suites against `serve`: `python3 tests/conformance.py`.

It needs Node 22 or newer, and installs the suites into .venv-conformance on first use.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support import ROOT
from tests.support.environment import TestEnvironment, isolate_environment

FOLDER = ROOT / ".venv-conformance"
SUITES = {
    "legacy": (
        "0.1.16",
        [],
        "server-initialize ping tools-list resources-list dns-rebinding-protection",
    ),
    "modern": (
        "0.2.0-alpha.12",
        ["--spec-version", "2026-07-28"],
        "tools-list resources-list sep-2164-resource-not-found http-header-validation "
        "dns-rebinding-protection "
        "server-sse-multiple-streams server-stateless caching",
    ),
}
# Checks that call the suite's own test_* tools or need prompts, which a search server does not
# have.
INAPPLICABLE = {"server-stateless": 4, "caching": 1}


def checks(era, flags, scenario, url, folder):
    program, output = FOLDER / "node_modules" / era / "dist/index.js", Path(folder, era, scenario)
    command = [
        "node",
        program,
        "server",
        "--url",
        url,
        "--scenario",
        scenario,
        "-o",
        output,
        *flags,
    ]
    subprocess.run(command, capture_output=True, cwd=folder)
    return json.loads(next(output.rglob("checks.json")).read_bytes())


def main():
    if not FOLDER.exists():
        packages = [
            f"{era}@npm:@modelcontextprotocol/conformance@{version}"
            for era, (version, _, _) in SUITES.items()
        ]
        subprocess.run(["npm", "install", "--silent", "--prefix", FOLDER, *packages], check=True)
    passed = True
    with tempfile.TemporaryDirectory() as folder, TestEnvironment(folder) as env:
        isolate_environment(folder, os.environ.__setitem__, os.environ.pop)
        env.update_config()
        url = env.start_http_server("--no-auth").url
        for era, (_, flags, scenarios) in SUITES.items():
            for scenario in scenarios.split():
                found = checks(era, flags, scenario, url, folder)
                failures = [check for check in found if check["status"] == "FAILURE"]
                print(era, scenario, dict(Counter(check["status"] for check in found)))
                for check in failures:
                    print("   ", check["id"], check.get("errorMessage", "")[:150])
                passed &= len(failures) <= INAPPLICABLE.get(scenario, 0)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
