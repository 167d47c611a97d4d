"""Responses to API clients omit key suffixes."""

import json

from tests.support import services

TOKEN = "team-token-0123456789"


def test_api_client_sees_no_key_suffix(env):
    env.add_fake_provider("doubao", apiKey=f"{services.KEY}-0123-WXYZ")
    env.update_config(clients={"team": {"token": TOKEN}})
    client = env.start_http_server()
    arguments = {"query": "tides", "queries": ["dunes"]}

    def get_responses():
        return json.dumps([client.search(**arguments), client.send("/search", arguments).data])

    assert "WXYZ" in get_responses()
    client.token = TOKEN
    assert "doubao" in get_responses()
    assert "WXYZ" not in get_responses()
