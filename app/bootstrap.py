"""The objects of a serving process, built once from the settings."""

from app.services.checkout.checkout import Checkout
from app.services.checkout.snapshot_cache import SnapshotCache
from app.services.housekeeping import Housekeeping
from app.services.shared.installation import Installation
from app.services.shared.workers import Workers
from app.settings import Settings


class Service:
    def __init__(self, settings: Settings) -> None:
        self.site = Installation(settings)
        self.workers = Workers(settings, processes=2)
        # Its own, so that an order from the past never waits behind a report.
        self._snapshot_worker = Workers(settings, processes=1)
        self.checkout = Checkout(self.site, SnapshotCache(self.site, self._snapshot_worker))
        self._housekeeping = Housekeeping(self.site, self.checkout, self.workers)

    def start(self) -> None:
        self.checkout.follow_active_model()
        self._housekeeping.start()

    def catch_up(self) -> None:
        """After a change made here, so that the very next request sees it."""
        self.site.refresh()
        self.checkout.follow_active_model()

    def stop(self) -> None:
        self._housekeeping.stop()
        self.workers.close()
        self._snapshot_worker.close()
        self.site.database.close()
