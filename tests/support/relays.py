"""Things that stand between latecall and its PostgreSQL, on loopback."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Event, Thread

from tests.support.installations import eventually, free_port


def pipe(one, other, flowing=None):
    """Copies bytes both ways until either socket closes. It holds them while `flowing` is clear."""

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                if flowing:
                    flowing.wait()
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    for each in (one, other):
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    Thread(target=copy, args=[other, one], daemon=True).start()
    copy(one, other)


@contextmanager
def relay(port):
    """Gives its own port and an event. While that is clear, TCP works but nothing is answered."""
    (flowing := Event()).set()

    class Handler(BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as onward:
                pipe(self.request, onward, flowing)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.block_on_close = True, False
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_address[1], flowing
        finally:
            flowing.set()
            server.shutdown()


def pgbouncer_program():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@contextmanager
def pgbouncer(postgresql):
    """Gives the port of a PgBouncer in transaction mode, which otherwise has its defaults."""
    port, folder = free_port(), postgresql.folder
    (folder / "users").write_text('"latecall" ""\n')
    (settings := folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgresql.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = trust\nauth_file = {folder / 'users'}\npool_mode = transaction\n"
        # Each transaction then gets another server connection than the one before.
        "server_round_robin = 1\n"
    )

    def is_listening():
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    command = [pgbouncer_program(), "--quiet", settings]
    with subprocess.Popen(command, user=postgresql.user, cwd=folder) as process:
        try:
            eventually(is_listening)
            yield port
        finally:
            process.kill()
