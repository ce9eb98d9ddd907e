import asyncio

import pytest

from app.services.checkout.checkout import Checkout
from app.services.shared.workers import Workers


class CountedWorkers(Workers):
    calls = 0

    def submit(self, *args, **kwargs):
        self.calls += 1
        return super().submit(*args, **kwargs)


@pytest.fixture
def worker(business):
    yield (worker := CountedWorkers(business.installation.settings, processes=1))
    worker.close()


@pytest.fixture
def checkout(business, model_folder, worker):
    """Checkout in this process, where a test can act between two of its steps."""
    business.adopt(model_folder).live.refresh()
    checkout = Checkout(business.live, worker)
    checkout.follow_active_model()
    return checkout


@pytest.fixture
def run():
    """One event loop for the whole test, as a server has."""
    with asyncio.Runner() as runner:
        yield runner.run
