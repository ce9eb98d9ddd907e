"""The objects of a serving process, built once from the settings."""

from app.services.checkout.checkout import Checkout
from app.services.housekeeping import Housekeeping
from app.services.shared.installation import LiveInstallation
from app.services.shared.workers import Workers
from app.settings import Settings


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.live = LiveInstallation(settings)
        self.workers = Workers(settings, processes=2)
        # Old orders and the watcher have their own workers, so that they never wait for a report.
        self._watcher_worker = Workers(settings, processes=1)
        self._backlog_worker = Workers(settings, processes=1)
        self.checkout = Checkout(self.live, self._backlog_worker)
        self._housekeeping = Housekeeping(
            self.live, self.checkout, self.workers, self._watcher_worker
        )

    def start(self) -> None:
        self.checkout.follow_active_model()
        self._housekeeping.start()

    def catch_up(self) -> None:
        """Call this after a change that the very next request must see."""
        self.live.refresh()
        self.checkout.follow_active_model()

    def stop(self) -> None:
        self._housekeeping.stop()
        self.workers.close()
        self._backlog_worker.close()
        self._watcher_worker.close()
        self.live.database.close()
