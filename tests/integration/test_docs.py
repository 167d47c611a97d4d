"""Checks that the documentation matches the code, and that its examples run."""

import json
import re
import runpy

import pytest

from providers._lib.cli.parser import COMMANDS
from providers._lib.config.settings import PROVIDER_FIELDS, SETTINGS
from providers._lib.installer.hosts import HOST_NAMES
from providers._lib.mcp.tool_arguments import FETCH_ARGUMENTS, SEARCH_ARGUMENTS
from tests.support import ROOT
from tests.support.clients import run_cli

SKILL_DIRECTORY = ROOT / "skills/polysearch"
REFERENCE_GENERATOR = ROOT / "docs/provider_reference.py"
RELATIVE_LINK = r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)"


def read_doc(filename):
    return (ROOT / "docs" / filename).read_text(encoding="utf-8")


def find_code_blocks(filename, language):
    return re.findall(rf"```{language}\n(.*?)```", read_doc(filename), re.S)


def find_heading_anchors(markdown):
    headings = re.findall("#+ (.+)", markdown)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def install_provider(env, name, source):
    (env.home / "providers").mkdir()
    (env.home / "providers" / f"{name}.py").write_text(source)


def test_provider_table_is_current():
    replace_table = runpy.run_path(ROOT / "docs/provider_table.py")["replace_table"]
    assert replace_table(read_doc("providers.md")) == read_doc("providers.md")


def test_provider_reference_is_current():
    render_reference = runpy.run_path(REFERENCE_GENERATOR)["render_reference"]
    assert render_reference() == read_doc("provider-reference.md"), f"run {REFERENCE_GENERATOR}"


def test_every_kit_name_has_a_description():
    assert runpy.run_path(REFERENCE_GENERATOR)["find_undocumented_names"]() == []


@pytest.mark.parametrize(
    ("filename", "names"),
    [
        ("configuration.md", [*list(SETTINGS)[1:], *PROVIDER_FIELDS]),
        ("tools.md", [*SEARCH_ARGUMENTS, *FETCH_ARGUMENTS, *COMMANDS]),
        ("hosts.md", HOST_NAMES),
    ],
)
def test_every_name_is_documented(filename, names):
    assert [name for name in names if f"`{name}" not in read_doc(filename)] == []


def test_documented_defaults_match_code():
    top_level_section = read_doc("configuration.md").split("## Under")[0]
    documented = dict(re.findall(r"^\| `(\w+)` \| `(\w+)` \|", top_level_section, re.M))
    assert len(documented) == 5
    for name, value in documented.items():
        assert json.loads(value) == SETTINGS[name][1], name


def test_provider_tools_example_is_valid(env):
    env.update_config(**json.loads(find_code_blocks("providers.md", "json")[0]))
    health = env.create_client().get_health()
    assert {"wiki", "notes"} <= set(health["providers"])
    assert not health["notices"]
    assert "misconfigured" not in {row["state"] for row in health["providers"].values()}


def test_search_provider_example_runs(env):
    def handle_request(request):
        hits = [{"title": "Tides", "link": "https://example.org/", "summary": request.params["q"]}]
        return {"hits": hits} if request.key == "demo-key-1" else (403, {})

    env.configure_provider("acme", baseUrl=env.start_fake_server(handle_request).url)
    install_provider(env, "acme", find_code_blocks("writing-a-provider.md", "python")[0])
    assert run_cli("key", "acme", input="demo-key-1").returncode == 0
    assert run_cli("probe", "acme").returncode == 0
    assert "1 result from acme" in run_cli("search", "high water").stdout


def test_fetch_provider_example_runs(env, monkeypatch):
    monkeypatch.setenv("TEST_DNS", "wiki.example.org=203.0.113.7")
    site = env.start_fake_server(lambda request: f"<p>High water, {request.params['action']}.</p>")
    env.update_config()
    install_provider(env, "wiki", find_code_blocks("writing-a-provider.md", "python")[-1])
    assert "High water, raw." in run_cli("fetch", f"http://wiki.example.org:{site.port}/a").stdout


def test_relative_links_resolve():
    for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")):
        for target, anchor in re.findall(RELATIVE_LINK, path.read_text(encoding="utf-8")):
            target_text = (path.parent / target if target else path).read_text(encoding="utf-8")
            if anchor:
                assert anchor in find_heading_anchors(target_text), path.name


def test_skill_is_valid():
    assert pytest.importorskip("skills_ref").validate(SKILL_DIRECTORY) == []
