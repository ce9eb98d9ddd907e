"""A webhook receiver on loopback."""

import json
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

DRIBBLE = "an answer that comes a byte at a time, and never ends"


class Receiver:
    """`answer` gives the status and headers for the nth request, or else DRIBBLE."""

    def __init__(self, answer=lambda n: (204, {}), port=0, tls=None):
        self.requests = requests = []
        self.arrivals = arrivals = []
        self._closed = closed = Event()

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def handle(self):
                with suppress(ConnectionError):
                    super().handle()

            def do_POST(self):
                length = int(self.headers.get("content-length", 0))
                body = self.rfile.read(length)
                if not body or len(body) < length:
                    raise ConnectionAbortedError
                arrivals.append(time.time())
                requests.append((dict(self.headers), body))
                if (answered := answer(len(requests))) is DRIBBLE:
                    return self.dribble()
                status, headers = answered
                self.send_response(status)
                for name, value in (headers | {"content-length": "0"}).items():
                    self.send_header(name, value)
                return self.end_headers()

            def dribble(self):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nx-padding: ")
                while not closed.wait(0.2):
                    self.wfile.write(b".")
                raise ConnectionAbortedError

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hook"
        Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    @property
    def messages(self):
        return [json.loads(body) for _, body in self.requests]

    @property
    def ids(self):
        return [headers["webhook-id"] for headers, _ in self.requests]

    def by_order(self):
        """Each order's messages. One that came again under the same id counts once."""
        orders = defaultdict(list)
        for body in {headers["webhook-id"]: body for headers, body in self.requests}.values():
            message = json.loads(body)
            orders[message["data"].get("order_id")].append(message)
        return orders

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
