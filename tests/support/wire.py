"""Requests written by hand, for what an HTTP client will not do: stall, or stop half-way."""

import json
import selectors
import socket
from contextlib import suppress
from http.client import HTTPResponse

import httpx


class Wire:
    def __init__(self, server):
        url = httpx.URL(server.url)
        self._key = server.business.admin_key
        self._socket = socket.create_connection((url.host, url.port), timeout=120)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.close()

    def send(self, data):
        self._socket.sendall(data)
        return self

    def head(self, path, *headers, length=None):
        """The start of a POST. With no length, its body is chunked."""
        lines = [
            f"POST {path} HTTP/1.1",
            "host: latecall",
            f"authorization: Bearer {self._key}",
            "transfer-encoding: chunked" if length is None else f"content-length: {length}",
            *headers,
        ]
        return self.send("\r\n".join([*lines, "", ""]).encode())

    def post(self, path, body):
        content = json.dumps(body).encode()
        return self.head(path, length=len(content)).send(content)

    def begin(self, path, length):
        """Returns once the server has taken the request up, and is waiting for its body."""
        self.head(path, "expect: 100-continue", length=length)
        assert self._socket.recv(100).startswith(b"HTTP/1.1 100")
        return self

    def chunk(self, data):
        return self.send(b"%x\r\n%s\r\n" % (len(data), data))

    def answer(self):
        with HTTPResponse(self._socket) as answer:
            answer.begin()
            return httpx.Response(answer.status, headers=answer.getheaders(), content=answer.read())

    def is_closed(self):
        with suppress(ConnectionError):
            while self.first_to_answer([self], 0):
                if not self._socket.recv(2**16):
                    break
            else:
                return False
        return True

    @staticmethod
    def first_to_answer(wires, seconds=120):
        """Or to hang up. None if all stay silent for that long."""
        with selectors.DefaultSelector() as selector:
            for wire in wires:
                selector.register(wire._socket, selectors.EVENT_READ, wire)
            return next((key.data for key, _ in selector.select(seconds)), None)


def problem(answer):
    """The type of an error, checked to be a problem document that a client can act on."""
    assert answer.headers["content-type"] == "application/problem+json", answer.text
    assert (answer.status_code == 503) == ("retry-after" in answer.headers)
    return answer.json()["type"].removeprefix("urn:latecall:")
