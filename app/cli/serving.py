"""The commands that serve."""

import os
import signal
import socket
import sys
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from app.cli import options as o
from app.errors import BadInput

Port = Annotated[int, typer.Option(min=1, max=65535)]

_SERVER: dict[str, Any] = {
    "log_config": None,
    "access_log": False,
    "server_header": False,
    "proxy_headers": False,
    "http": "app.api.server.express:ExpressConnection",
    "ws": "none",
    "lifespan": "on",
    # Longer than a load balancer's, which would otherwise reuse a connection as it closes.
    "timeout_keep_alive": 75,
    "timeout_graceful_shutdown": 60,
    "timeout_worker_healthcheck": 60,
}


def serve(
    host: Annotated[str, typer.Option(help="0.0.0.0 listens on every address.")] = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Serving processes; one a core.")] = 1,
) -> None:
    """Serve the API and the console."""
    _prepare_to_serve(host, port)
    import uvicorn

    from app.services.admin import access

    installation = o.installation()
    if key := access.create_first_key(installation):
        typer.echo(f"Your first ops key, shown only now: {key}")
    installation.database.close()
    typer.echo(f"Serving on http://{host}:{port} (console at /, API reference at /docs)")
    with TemporaryDirectory(prefix="latecall-metrics-") as shared_metrics:
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared_metrics
        uvicorn.run(
            "app.main:create_app", factory=True, host=host, port=port, workers=workers, **_SERVER
        )


def demo(port: Port = 8000) -> None:
    """Try latecall on a simulated business. It touches no real installation."""
    _prepare_to_serve("127.0.0.1", port)
    typer.echo("Simulating a same-day delivery business in Ho Chi Minh City, and training on it…")
    import logging
    from pathlib import Path
    from threading import Event, Thread

    import uvicorn

    from app.cli import show
    from app.client.order_system import OrderSystem
    from app.demo import business, sign_in_links
    from app.domain.access import Role
    from app.main import create_app
    from app.services.admin import access
    from app.services.shared.installation import Installation
    from app.settings import Settings

    with TemporaryDirectory(prefix="latecall-demo-") as folder:
        settings = Settings(
            database_url=f"sqlite:///{folder}/demo.db",
            models_dir=Path(folder, "models"),
            admin_key=None,
            simulated=True,
        )
        installation, url, stopping = (
            Installation.open(settings),
            f"http://127.0.0.1:{port}",
            Event(),
        )
        history = business.set_up(installation)
        key = access.create_key(installation, name="demo", role=Role.OPS)
        installation = installation.refreshed()
        server = uvicorn.Server(uvicorn.Config(create_app(settings), port=port, **_SERVER))
        logging.getLogger("app").setLevel(logging.WARNING)

        def open_for_business() -> None:
            while not server.started:
                stopping.wait(0.02)
            show.demo(installation, url, key, sign_in_links.issue(installation, key))
            business.keep_busy(OrderSystem(url, key), history, stopping)

        Thread(target=open_for_business, daemon=True).start()
        try:
            server.run()
        finally:
            stopping.set()


def _prepare_to_serve(host: str, port: int) -> None:
    """A port that is in use fails before the slow start."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise BadInput(f"Cannot listen on {host}:{port}: {error}. Choose another --port.") from None
    # An ordinary exit lets temporary folders be removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
