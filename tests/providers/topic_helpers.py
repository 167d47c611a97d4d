"""Helpers for the tests of the topic providers."""

import json

from tests.support.clients import run_cli

TOPICS = {
    "openalex": "scholar",
    "crossref": "scholar",
    "arxiv": "scholar",
    "stackexchange": "code",
    "github": "code",
    "commons": "images",
    "bingnews": "news",
}


def add_keyless_provider(env, name, handler=None, **settings):
    return env.add_fake_provider(name, handler, keyless=True, **settings)


def search_topic(env, name, query="tide tables", **arguments):
    return env.create_client().search(query, providers=[name], topic=TOPICS[name], **arguments)


def run_cli_search(names, *flags, query="tide tables"):
    process = run_cli(
        "search", query, "--providers", ",".join(names), "--topic", TOPICS[names[0]], *flags
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def search_with_cli(*names, query="tide tables"):
    return json.loads(run_cli_search(names, "--json", query=query))["results"]
