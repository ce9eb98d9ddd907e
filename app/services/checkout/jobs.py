"""One request's orders on their way through checkout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from typing import Any, Self, cast

from app.domain import times
from app.domain.orders import Order
from app.domain.times import Instant
from app.errors import LatecallError
from app.ml.features.snapshot import Snapshot
from app.services.checkout.scoring import ServingModel
from app.services.shared.installation import Installation


@dataclass(slots=True, kw_only=True)
class Job:
    """It is read under one model and one view of the installation.

    `read`, `moments` and `snapshots` have one entry for each order that was sent.
    """

    serving: ServingModel
    installation: Installation
    needs_id: bool
    sent: Sequence[Any]
    read: list[Order | LatecallError]
    moments: list[Instant | None]
    """The time of each order's live conditions, if it has any."""
    snapshots: list[Snapshot | None]
    lacking: dict[int, Instant]
    """By position, the moments of the orders that have not got their conditions yet."""

    @classmethod
    def of(
        cls, serving: ServingModel, installation: Installation, sent: Sequence[Any], needs_id: bool
    ) -> Self:
        read = serving.read(sent, installation.policy, times.now(), needs_id=needs_id)
        moments = serving.moments(read, installation.state.conditions_watermark)
        wanted = set(filter(None, moments))
        at_hand: Mapping[Any, Snapshot] = installation.snapshots.get(serving.model.version, wanted)
        missing = wanted - at_hand.keys()
        return cls(
            serving=serving,
            installation=installation,
            needs_id=needs_id,
            sent=sent,
            read=read,
            moments=moments,
            snapshots=list(map(at_hand.get, moments)),
            lacking={n: at for n, at in enumerate(moments) if at and at in missing},
        )

    @staticmethod
    def grouped(jobs: list["Job"]) -> list[tuple[tuple[ServingModel, str], list["Job"]]]:
        """Runs of jobs with the same model and time zone, which can be scored together."""
        runs = groupby(jobs, lambda job: (job.serving, job.installation.policy.timezone))
        return [(shared, list(alike)) for shared, alike in runs]

    def supply(self, snapshots: Mapping[Instant, Snapshot]) -> None:
        for n, at in self.lacking.items():
            self.snapshots[n] = snapshots.get(at)
        self.lacking = {n: at for n, at in self.lacking.items() if at not in snapshots}

    def from_the_past(self) -> set[int]:
        """The positions of the orders that lack another snapshot than the one for new orders."""
        if not self.lacking:
            return set()
        plan, watermark = self.serving.model.plan, self.installation.state.conditions_watermark
        newest = plan and watermark and plan.as_of(watermark, watermark)
        return {n for n, at in self.lacking.items() if at != newest}

    def part(self, positions: Sequence[int]) -> Self:
        return replace(
            self,
            sent=[self.sent[n] for n in positions],
            read=[self.read[n] for n in positions],
            moments=[self.moments[n] for n in positions],
            snapshots=[self.snapshots[n] for n in positions],
            lacking={new: self.lacking[n] for new, n in enumerate(positions) if n in self.lacking},
        )

    def holds_under(self, installation: Installation) -> bool:
        """Whether reading the orders again under this view would give the same."""
        before, now = self.installation.state, installation.state
        return before.policy_version == now.policy_version and (
            before.conditions_watermark == now.conditions_watermark
            or self.moments == self.serving.moments(self.read, now.conditions_watermark)
        )

    @staticmethod
    def valid_orders(jobs: list["Job"]) -> tuple[list[Order], list[Snapshot | None]]:
        """Those that were not refused, and their snapshots."""
        read = [order for job in jobs for order in job.read]
        snapshots = (snapshot for job in jobs for snapshot in job.snapshots)
        is_valid = [type(order) is Order for order in read]
        return cast(list[Order], list(compress(read, is_valid))), list(
            compress(snapshots, is_valid)
        )
