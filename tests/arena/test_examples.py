"""The examples of the API page."""

import json

from tests.support.arena import arena
from tests.support.servers import LanguageModel, served

OLLAMA = "http://localhost:11434/v1"
FIRST = ("/api/v1/portfolios", "/api/v1/models", "/api/v1/memories")
"""Posting to these makes what the other examples name."""


def examples_of(operation):
    """As the page fills its form in: with each parameter's example, or else its default."""
    given = {"path": {}, "query": {}, "header": {}}
    for each in operation.get("parameters", []):
        value = each.get("example", each["schema"].get("default"))
        assert value is not None or not each["required"] or each["name"] == "id", each
        if value not in (None, ""):
            given[each["in"]][each["name"]] = value
    content = operation.get("requestBody", {}).get("content", {})
    return given, [(kind, each["example"]) for kind, each in content.items()] or [(None, None)]


async def test_a_running_bot_refuses_no_example(tmp_path):
    model, answers = LanguageModel(), {}
    with served(model.app) as model_url:
        async with arena(tmp_path) as bot:
            await bot.advance(9)
            document = (await bot.http.get(f"{bot.url}/openapi.json")).text
            paths = json.loads(document.replace(OLLAMA, model_url))["paths"]
            assert "localhost" not in json.dumps(paths)
            routes = [(method, path) for path in paths for method in paths[path] if "stream" not in path]
            routes.sort(key=lambda each: (each[0] == "delete", not (each[0] == "post" and each[1] in FIRST)))
            for method, path in routes:
                given, bodies = examples_of(paths[path][method])
                if "{id}" in path and method == "patch":
                    given["path"]["id"] = answers["post", "/api/v1/memories"].json()["items"][0]["id"]
                elif "{id}" in path:
                    continue  # it has no example
                for kind, body in bodies:
                    answers[method, path] = reply = await bot.http.request(
                        method,
                        bot.url + path.format(**given["path"]),
                        params=given["query"],
                        headers=given["header"] | ({"content-type": kind} if kind else {}),
                        content=json.dumps(body) if kind == "application/json" else body,
                    )
                    assert reply.is_success, (method, path, reply.text)
    assert len(answers) > 45
    assert answers["post", "/api/v1/models/test"].json()["works"]
    assert answers["post", "/api/v1/memories/import"].json() == {"added": 1}
    assert answers["get", "/api/v1/memories/search"].json()["items"]
