"""Names, certificates and proxies. A stand-in resolver keeps every connection on loopback."""

import socket
import ssl
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from shutil import which
from threading import Thread

import pytest
from pydantic import HttpUrl

from app.errors import BadInput
from app.services.webhooks import subscriptions
from app.services.webhooks.subscriptions import Subscription
from tests.support.receivers import Receiver
from tests.support.relays import pipe

NAME = "dispatch.test"


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """What each name resolves to. No other name does."""
    names, real = {"127.0.0.1": "127.0.0.1"}, socket.getaddrinfo

    def resolve(host, *arguments, **options):
        if (host := host.decode() if isinstance(host, bytes) else host) not in names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(names[host], *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@pytest.fixture(scope="module")
def certificate(tmp_path_factory, require):
    folder = tmp_path_factory.mktemp("tls")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem"
    request = f"req -x509 {key} -out cert.pem -subj /CN={NAME} -addext subjectAltName=DNS:{NAME}"
    command = [require(which("openssl"), "OpenSSL"), *request.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"


@pytest.fixture
def secure(certificate, monkeypatch):
    """An HTTPS receiver whose certificate is trusted."""
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, certificate.with_name("key.pem"))
    with Receiver(tls=tls) as receiver:
        yield receiver


@contextmanager
def tunnelling_proxy(to_port):
    """Gives its URL, and the places that it was asked for. Each tunnel leads to `to_port`."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append(self.path)
            with socket.create_connection(("127.0.0.1", to_port)) as onward:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                pipe(self.connection, onward)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def sender(business, url, proxy=None):
    """Subscribes, and returns a function that sends a test message."""
    settings = business.installation.settings.model_copy(
        update={"webhook_proxy": proxy and HttpUrl(proxy)}
    )
    installation = replace(business.installation, settings=settings)
    webhook = subscriptions.subscribe(business.database, Subscription(url=url))
    return lambda: subscriptions.send_test(installation, webhook.id)


def test_https_needs_a_trusted_certificate_for_the_very_name(business, names, secure, monkeypatch):
    names |= {NAME: "127.0.0.1", "other.test": "127.0.0.1"}
    send = sender(business, f"https://{NAME}:{secure.port}/hook")
    assert send().status_code == 204
    assert "mismatch" in sender(business, f"https://other.test:{secure.port}/hook")().error
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "CERTIFICATE_VERIFY_FAILED" in send().error
    assert [headers["host"] for headers, _ in secure.requests] == [f"{NAME}:{secure.port}"]


def test_a_name_that_does_not_resolve_is_failing_until_it_does(business, names):
    with Receiver() as receiver:
        send = sender(business, f"http://{NAME}:{receiver.port}/hook")
        assert f"{NAME} does not resolve" in send().error
        assert subscriptions.listing(business.database)[0].status == "failing"
        names[NAME] = "127.0.0.1"
        assert send().error is None


def test_https_goes_through_the_proxy_by_name(business, secure):
    with tunnelling_proxy(secure.port) as (proxy, asked):
        assert sender(business, f"https://{NAME}/hook", proxy)().status_code == 204
    assert (asked, len(secure.requests)) == ([f"{NAME}:443"], 1)


def test_with_a_proxy_destinations_are_still_checked(business, names):
    with Receiver() as proxy:
        send = sender(business, f"http://{NAME}/hook", f"http://127.0.0.1:{proxy.port}")
        assert send().status_code == 204
        names[NAME] = "169.254.0.1"
        assert "not allowed" in send().error
        with pytest.raises(BadInput, match="not allowed"):
            sender(business, f"http://{NAME}/another")
    assert [headers["host"] for headers, _ in proxy.requests] == [NAME]


def test_a_receiver_on_loopback_is_reached_without_any_proxy(business, monkeypatch):
    with Receiver() as proxy, Receiver() as receiver:
        monkeypatch.setenv("HTTP_PROXY", url := f"http://127.0.0.1:{proxy.port}")
        assert sender(business, receiver.url, url)().error is None
    assert (len(proxy.requests), len(receiver.requests)) == (0, 1)
