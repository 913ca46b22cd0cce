"""A Qdrant server in strict mode, which is how Qdrant Cloud runs."""

import json
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from starlette.responses import JSONResponse

from remem.errors import Unavailable
from remem.memory.collection import VectorCollection
from remem.settings.memory import QdrantSettings
from remem_cli.doctor.checks import _qdrant as examine_qdrant
from remem_memory.index.server import ServerIndex
from tests.support.bots import make_settings
from tests.support.servers import Qdrant, served

KEY = "the-clusters-key"
QUERY = np.zeros((1, 2), np.float32)


def refusal(status, text):
    return JSONResponse({"status": {"error": text}, "time": 0.0}, status)


class StrictQdrant(Qdrant):
    def __init__(self):
        super().__init__()
        self.indexed, self.created = {}, 0

    async def _answer(self, request):
        path, body = request.url.path, await request.body()
        if request.headers.get("api-key") != KEY:
            return refusal(403, "Forbidden")
        if path == "/collections":
            return JSONResponse({"result": {"collections": []}, "status": "ok", "time": 0.0})
        if path.endswith("/index"):
            self.indexed[json.loads(body)["field_name"]] = json.loads(body)["field_schema"]
        elif b'"range"' in body and self.indexed.get("known_at") != "integer":
            return refusal(400, 'Bad request: Index required but not found for "known_at"')
        elif request.method == "PUT" and path.count("/") == 2:
            self.indexed, self.created = {}, self.created + 1
        return await super()._answer(request)


@pytest.fixture
def cloud():
    with served((cloud := StrictQdrant()).app) as cloud.url:
        yield cloud


def test_the_time_filter_is_taken_and_a_refusal_rebuilds_nothing(cloud):
    with closing(ServerIndex.at(QdrantSettings(url=cloud.url, api_key=KEY))) as index:
        collection = VectorCollection(
            index, "notes", 2, lambda rows: np.array([[row.id, 0.0] for row in rows])
        )
        for number in (1, 2, 3):
            collection.include(SimpleNamespace(id=number, known_at=10 * number), True)
        assert collection.nearest(QUERY, 3, as_of=20).ids.tolist() == [[1, 2]]

        cloud.indexed = {}
        for _ in range(3):
            with pytest.raises(Unavailable, match=r"Qdrant refuses to search.*Index required"):
                collection.nearest(QUERY, 3, as_of=20)
        assert len(index.refusals()) == 1

        cloud.indexed = {"known_at": "integer"}
        collection.nearest(QUERY, 3, as_of=20)
        assert index.refusals() == []
    assert cloud.created == 1


@pytest.mark.parametrize(
    ("key", "level", "words"), [(KEY, "ok", "answers"), ("wrong", "FAULT", "qdrant.api_key")]
)
async def test_doctor_asks_with_the_client_and_the_key_that_memory_uses(cloud, key, level, words):
    found = await examine_qdrant(make_settings({"qdrant.url": cloud.url, "qdrant.api_key": key}), None)
    assert found[0] == level
    assert words in found[1]
