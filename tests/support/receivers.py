"""Loopback stand-ins for the services that take notifications."""

import json
import socketserver
import threading
import time
from collections import deque
from contextlib import contextmanager
from email import message_from_bytes, policy

from starlette.responses import JSONResponse, Response

from tests.support.servers import any_route


class Chats:
    """Discord's and Slack's webhooks, ntfy, and any other path. `refusals` are answered first."""

    def __init__(self):
        self.posts, self.arrivals, self.refusals = [], [], deque()
        self.app = any_route(self._answer)

    async def _answer(self, request):
        if self.refusals:
            return JSONResponse({"message": "Refused"}, self.refusals.popleft())
        path, body = request.url.path, json.loads(await request.body())
        if path.startswith("/discord") and not (body.get("content") or body.get("embeds")):
            return JSONResponse({"message": "Cannot send an empty message", "code": 50006}, 400)
        self.arrivals.append(time.monotonic())
        self.posts.append((path, body))
        return Response("ok") if path.startswith("/slack") else JSONResponse({})

    def texts(self):
        return [body["text"] for _, body in self.posts]


class _SmtpSession(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 localhost\r\n")
        for line in self.rfile:
            verb = line[:4].upper()
            if verb == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mails.append(message_from_bytes(content, policy=policy.default))
            self.wfile.write(b"221 bye\r\n" if verb == b"QUIT" else b"250 ok\r\n")


@contextmanager
def mail_server():
    with socketserver.TCPServer(("127.0.0.1", 0), _SmtpSession) as server:
        server.mails, server.port = [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
