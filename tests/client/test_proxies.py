from contextlib import suppress

import pytest

from app.client.order_system import OrderSystem
from app.errors import BadInput
from tests.support.orders import safe
from tests.support.receivers import Receiver


@pytest.fixture
def proxy(monkeypatch):
    with Receiver(lambda n: (403, {})) as proxy:
        for name in ("no_proxy", "NO_PROXY", "http_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/hook"))
        yield proxy


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_service_on_this_machine_is_called_directly(sqlite_server, proxy, host):
    url = sqlite_server.url.replace("127.0.0.1", host)
    [decision] = OrderSystem(url, sqlite_server.business.admin_key).predict([safe()])
    assert decision["alert"] is False
    assert proxy.requests == []


def test_a_service_elsewhere_is_called_through_the_proxy(proxy):
    with suppress(BadInput):
        OrderSystem("http://latecall.invalid", "key").predict([safe()])
    assert [headers["Host"] for headers, _ in proxy.requests] == ["latecall.invalid"]
