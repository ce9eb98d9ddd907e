"""What a serving process does besides answering."""

import logging
import multiprocessing
import signal
from collections.abc import Callable
from threading import Event, Thread

from app.errors import Unavailable
from app.services.admin.timekeeping import Timekeeper
from app.services.calls import erasing, upkeep
from app.services.checkout.capacity import Capacity
from app.services.checkout.checkout import Checkout
from app.services.evaluation import monitor
from app.services.models import trainings, versions
from app.services.outcomes import expiry
from app.services.shared import metrics
from app.services.shared.installation import LiveInstallation
from app.services.shared.workers import Workers
from app.services.watching import watcher
from app.services.webhooks.dispatcher import WebhookDispatcher

log = logging.getLogger(__name__)


class Housekeeping:
    def __init__(
        self, live: LiveInstallation, checkout: Checkout, workers: Workers, watcher_worker: Workers
    ) -> None:
        self._live = live
        self._checkout = checkout
        self._workers = workers
        self._watcher_worker = watcher_worker
        self._is_watcher_started = False
        self._timekeeper = Timekeeper()
        self._is_model_shared = False
        self._stopping = Event()
        self._webhooks = WebhookDispatcher(live, self._stopping)

    def start(self) -> None:
        live, checkout = self._live, self._checkout
        self._every(
            0.25, live.refresh, checkout.follow_active_model, self._webhooks.follow_webhooks
        )
        self._every(1, self._expire_alerts, checkout.store_refusals)
        self._every(1, lambda: upkeep.index_phones(live.database))
        self._every(
            5,
            lambda: upkeep.recover_from_a_fast_clock(live.latest),
            lambda: erasing.erase_expired_contacts(live.latest),
            lambda: Capacity.of(live.database).read_ahead(live.latest),
        )
        self._every(1, lambda: self._timekeeper.check(live.latest))
        self._every(5, lambda: expiry.delete_unmatched(live.database))
        self._every(0.25, self._watch)
        self._every(30, self._check_health)
        self._every(5, self._share_active_model, lambda: trainings.discard_abandoned(live.database))
        self._every(1, _stop_if_orphaned)
        Thread(target=self._warm_a_worker, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._webhooks.finish()

    def _warm_a_worker(self) -> None:
        """It takes a second to start, which the first report should not have to wait for."""
        if not self._stopping.wait(2):
            self._workers.submit(monitor.is_due)

    def _expire_alerts(self) -> None:
        if not self._timekeeper.is_outvoted:
            upkeep.catch_up(self._live.latest)

    def _share_active_model(self) -> None:
        """Once is enough, because every later activation shares its own model."""
        if not self._is_model_shared:
            versions.share_active(self._live.latest)
            self._is_model_shared = True

    def _watch(self) -> None:
        """With a notice, the worker is started before the first decision has to wait for it."""
        if self._timekeeper.is_outvoted:
            return
        installation = self._live.latest
        is_starting = installation.policy.notice and not self._is_watcher_started
        if is_starting or watcher.has_work(installation):
            self._is_watcher_started = True
            metrics.ALERTS.inc(self._watcher_worker.submit(watcher.look_at_due_orders).result())

    def _check_health(self) -> None:
        if self._live.latest.state.model_version and monitor.is_due(self._live.latest):
            self._workers.submit(monitor.check).result()

    def _every(self, seconds: float, *chores: Callable[[], object]) -> None:
        def repeat() -> None:
            was_away = False
            while not self._stopping.wait(seconds):
                try:
                    for chore in chores:
                        chore()
                    was_away = False
                except Unavailable as error:
                    if not was_away:
                        log.warning(error.detail)
                    was_away = True
                except Exception:
                    if not self._stopping.is_set():
                        log.exception("housekeeping failed")

        Thread(target=repeat, name="housekeeping", daemon=True).start()


def _stop_if_orphaned() -> None:
    """With --workers, a process that outlived its parent would keep the port in use."""
    if (parent := multiprocessing.parent_process()) and not parent.is_alive():
        signal.raise_signal(signal.SIGTERM)
