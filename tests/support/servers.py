"""Loopback stand-ins for the servers that the bot calls. Each follows its vendor's documented protocol."""

import asyncio
import json
import re
import threading
import zlib
from collections import deque
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from remem.runtime.web import listen, local_url, serve


@contextmanager
def served(app):
    """Serves in a thread, and gives the URL."""
    loop = asyncio.new_event_loop()

    def run():
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(task)

    with listen("127.0.0.1", 0) as listener:
        task = loop.create_task(serve(app, listener))
        (thread := threading.Thread(target=run, daemon=True)).start()
        try:
            yield local_url(listener)
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.join(10)


def any_route(handler):
    return Starlette(routes=[Route("/{path:path}", handler, methods=["GET", "POST", "PUT", "DELETE"])])


def candidate(text, finish="STOP"):
    parts = [{"text": "Let me think.", "thought": True}, {"text": text}]
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "thoughtsTokenCount": 100}
    content = {"role": "model", "parts": parts}
    return JSONResponse(
        {"candidates": [{"finishReason": finish, "content": content}], "usageMetadata": usage}
    )


def google_error(code, status, details=None, message="Refused."):
    error = {"code": code, "status": status, "message": message} | ({"details": details} if details else {})
    return JSONResponse({"error": error}, code)


def quota_error(period, delay="0.01s"):
    violation = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}
    details = [
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]},
    ]
    return google_error(429, "RESOURCE_EXHAUSTED", details)


async def dropped(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"999")]})


async def hanging(scope, receive, send):
    await receive()  # returns when the client gives up


def openai_error(status, message, **fields):
    return JSONResponse({"error": {"message": message, **fields}}, status)


def completion(text, finish="stop", message=None, **usage):
    choice = {"message": {"content": text} | (message or {}), "finish_reason": finish}
    return JSONResponse({"choices": [choice], "usage": usage or None})


def prompt_in(chat):
    """The user's message of a request, in either protocol."""
    return chat["messages"][-1]["content"] if "messages" in chat else chat["contents"][0]["parts"][0]["text"]


def position(weight, stop_loss=0.05, take_profit=0.1, rationale="The trend looks steady."):
    return {"weight": weight, "stop_loss": stop_loss, "take_profit": take_profit, "rationale": rationale}


class LanguageModel:
    """Gemini's routes and an OpenAI-compatible server's. `script` holds the next replies; then it behaves.

    `refuse` may answer a request's body with an error. `action` may be a function of the body and the asset.
    So is `forecast`, which gives a score and a reason in the trial.
    `turn` gives the reply of `model`, from the body and the assets that it may trade.
    `usage` goes into each answer of the OpenAI-compatible routes.
    """

    def __init__(self):
        self.script, self.always, self.refuse = deque(), None, lambda body: None
        self.chats, self.embeddings, self.keys = [], [], set()
        self.action, self.rationale = "increase", "The trend looks steady."
        self.offered, self.usage = ["m", "stand-in"], {}
        self.forecast = lambda body, name: (zlib.crc32(f"{name}{body}".encode()) % 9 / 10, "It looks calm.")
        self.turn = lambda body, assets: {"positions": {assets[0]: position(0.3)}, "note": "Mind the fees."}
        self.app = any_route(self._answer)

    def opinions(self, body):
        prompt = prompt_in(body)
        rows = re.findall(r"^(\w+) \| [-+?]", prompt, re.M)
        if traded := re.findall(r"^Give your positions in (.*) as JSON", prompt, re.M):
            scores = {name: self.forecast(body, name)[0] for name in rows}
            return json.dumps({"scores": scores} | self.turn(body, traded[-1].split(", ")))
        if rows:
            scores, reasons = zip(*(self.forecast(body, name) for name in rows), strict=True)
            said = {"reasons": reasons, "scores": scores}
            return json.dumps({key: dict(zip(rows, each, strict=True)) for key, each in said.items()})
        asked = re.findall(r"^Give your opinions on (.*) as JSON", prompt, re.M)
        cited = [int(number) for number in re.findall(r"^\[(\d+)\]", prompt, re.M)[:2]] + [987654321]
        view = {"confidence": 1, "rationale": self.rationale, "feedback": "", "cited": cited}
        opinions = {
            name: view | {"action": self.action(body, name) if callable(self.action) else self.action}
            for name in (asked[-1].split(", ") if asked else re.findall(r"asset_\d+", prompt))
        }
        lesson = "Mind the fees." if "# Outcomes of your past calls" in prompt else ""
        return json.dumps({"opinions": opinions, "lesson": lesson})

    async def _answer(self, request):
        path = request.url.path
        self.keys.add(request.headers.get("x-goog-api-key") or request.headers.get("authorization"))
        if request.method == "GET":
            listing = {"name": path, "data": [{"id": name} for name in self.offered]}
            return self.script.popleft() if self.script else JSONResponse(listing)
        body = await request.json()
        if path.endswith((":batchEmbedContents", "/embeddings")):
            self.embeddings.append(body)
            return self.script.popleft() if self.script else self.refuse(body) or self._embed(body)
        self.chats.append(body)
        if self.script or self.always:
            return self.script.popleft() if self.script else self.always
        reply = candidate if path.endswith(":generateContent") else partial(completion, **self.usage)
        return self.refuse(body) or reply(self.opinions(body))

    def _embed(self, body):
        def vector(text, model, width):  # not of unit length, like gemini-embedding-001's
            return np.random.default_rng(zlib.crc32(f"{model}{text}".encode())).normal(size=width).tolist()

        if "input" in body:
            rows = [
                {"index": n, "embedding": vector(t, body["model"], 48)} for n, t in enumerate(body["input"])
            ]
            return JSONResponse({"data": rows[::-1], "usage": self.usage})
        if len(body["requests"]) > 100:
            return google_error(400, "INVALID_ARGUMENT")
        vectors = (
            vector(r["content"]["parts"], r["model"], r["outputDimensionality"]) for r in body["requests"]
        )
        return JSONResponse({"embeddings": [{"values": values} for values in vectors]})


class Qdrant:
    """The REST routes that the memory service uses, with Euclidean distance."""

    def __init__(self):
        self.collections, self.down = {}, False
        self.app = any_route(self._answer)

    async def _answer(self, request):
        _, name, *rest = [*request.path_params["path"].split("/"), ""]
        action, body = "/".join(rest).strip("/"), json.loads(await request.body() or "{}")
        points, result = self.collections.get(name), {"operation_id": 0, "status": "completed"}
        if self.down:
            return Response("unavailable", 503)
        if not action:
            self.collections.pop(name, None)
            self.collections |= {name: {}} if request.method == "PUT" else {}
            result = True
        elif points is None:
            return JSONResponse({"status": {"error": f"Not found: Collection `{name}` doesn't exist!"}}, 404)
        elif action == "points":
            batch = body["batch"]
            times = (payload["known_at"] for payload in batch["payloads"])
            points.update(
                zip(batch["ids"], zip(map(np.array, batch["vectors"]), times, strict=True), strict=True)
            )
        elif action == "points/delete":
            for key in body["points"]:
                points.pop(key, None)
        elif action == "points/count":
            result = {"count": len(points)}
        elif action != "index":
            result = [{"points": _nearest(points, search)} for search in body["searches"]]
        return JSONResponse({"result": result, "status": "ok", "time": 0.0})


def _nearest(points, search):
    latest = search["filter"]["must"][0]["range"]["lte"] if search.get("filter") else np.inf
    ids = [key for key, (_, known_at) in points.items() if known_at <= latest][::-1]  # ties fall its own way
    query = search["query"]["nearest"] if isinstance(search["query"], dict) else search["query"]
    distances = np.linalg.norm(np.array([points[key][0] for key in ids]) - query, axis=1) if ids else []
    order = np.argsort(distances, kind="stable")[: search["limit"]]
    return [{"id": ids[at], "version": 0, "score": float(distances[at])} for at in order]


class Site:
    """Serves `pages` by path, and keeps what is posted to it."""

    def __init__(self):
        self.pages, self.posts = {}, []
        self.app = any_route(self._answer)

    async def _answer(self, request):
        if request.method == "POST":
            self.posts.append((request.url.path, await request.json()))
        page = self.pages.get(request.url.path, Response("{}", 200 if request.method == "POST" else 404))
        return Response(page) if isinstance(page, str | bytes) else page


def rss(*titles):
    items = "".join(f"<item><title><![CDATA[{title}]]></title></item>" for title in titles)
    return f'<?xml version="1.0"?><rss version="2.0"><channel><title>News</title>{items}</channel></rss>'
