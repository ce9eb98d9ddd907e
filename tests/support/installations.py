"""Real installations, run through the real command, with real server processes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from threading import current_thread, main_thread

import httpx
from sqlalchemy import text

from app.domain.access import Role
from app.services.admin import access
from app.services.models import versions
from app.services.shared.installation import LiveInstallation
from app.settings import Settings
from tests.support.commands import run_here

PROGRAM = Path(sys.executable).with_name("latecall")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=30):
    """The first true value that `check` gives. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


class Business:
    """One installation in a folder of its own."""

    def __init__(self, folder, database_url=None):
        self.folder = folder
        self.database_url = database_url or f"sqlite:///{folder}/latecall.db"
        self.admin_key = f"admin-{token_hex(16)}"
        self.env = {
            "LATECALL_DATABASE_URL": self.database_url,
            "LATECALL_MODELS_DIR": str(folder / "models"),
            "LATECALL_ADMIN_KEY": self.admin_key,
        }

    @property
    def installation(self):
        """For calling the services in this process."""
        return self.live.refresh()

    @property
    def database(self):
        return self.live.database

    @cached_property
    def live(self):
        return LiveInstallation(
            Settings(database_url=self.database_url, models_dir=self.folder / "models")
        )

    def adopt(self, model_folder, *, activate=True):
        """Take a copy of a model that was trained elsewhere."""
        shutil.copytree(model_folder, self.folder / "models" / model_folder.name)
        if activate:
            versions.activate(self.installation, model_folder.name, by="test")
        return self

    def key(self, role):
        return access.create_key(self.installation, name=f"{role}-{token_hex(3)}", role=Role(role))

    def sql(self, statement, **values):
        with self.database.write() as connection:
            result = connection.execute(text(statement), values)
            return result.all() if result.returns_rows else None

    def run(self, *arguments, status=0, own_process=False):
        """Run a command in this process, unless it needs its own.

        It does if the test has set a variable that Python or a library reads at its start, or if
        it runs in a thread, because the folder and the environment belong to the whole process.
        """
        words = [str(PROGRAM), *map(str, arguments)]
        has_only_settings = all(name.startswith("LATECALL_") for name in self.env)
        if has_only_settings and current_thread() is main_thread() and not own_process:
            done = run_here(words, cwd=self.folder, env=self.env)
        else:
            env = os.environ | self.env
            done = subprocess.run(words, cwd=self.folder, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def start(self, *options, command="serve"):
        """A server that may not be listening yet."""
        return Server(self, command, options)

    @contextmanager
    def serve(self, *options, command="serve"):
        server = self.start(*options, command=command)
        try:
            yield server.wait()
        finally:
            server.stop()


class Server:
    def __init__(self, business, command, options):
        port = free_port()
        self.business = business
        self.url = f"http://127.0.0.1:{port}"
        self._log = business.folder / f"server-{port}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [PROGRAM, command, "--port", str(port), *options],
                cwd=business.folder,
                env=os.environ | business.env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.ops = self.client(business.admin_key)

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Loading the certificates takes 20 ms for each client, and these servers speak plain HTTP.
        return httpx.Client(
            base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False
        )

    def log(self):
        return self._log.read_text()

    def wait(self):
        def is_up():
            assert self.process.poll() is None, self.log()
            with suppress(httpx.TransportError):
                return self.ops.get("/health/live").is_success

        eventually(is_up, seconds=120)
        return self

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.kill()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
