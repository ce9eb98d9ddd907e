"""Everything about a model that can be read without unpickling it."""

from typing import Any, Literal

from pydantic import BaseModel

from app.domain.evaluation import Row
from app.domain.times import Instant
from app.ml.data.schema import Column, Field
from app.ml.registry.drift import Usual
from app.ml.registry.inputs import Inputs


class Probe(BaseModel):
    """An order and the probability that it got when the model was saved."""

    order: dict[str, Any]
    probability: float
    outlook: list[float] = []
    """See `Model.look_alone`. Empty for a model that cannot look again."""


class NoticeRow(BaseModel):
    """Savings are shares of the cost of the cheaper of never and always alerting at checkout."""

    notice_minutes: float
    saving: float | None
    rule_saving: float | None
    """Of alerting on every order that is still open at its decision time."""


class Validation(BaseModel):
    """On the most recent period, scored by a model that had not seen it."""

    since: Instant | None
    orders: int
    late: int
    currency: str
    roc_auc: float | None
    textbook_roc_auc: float | None
    rows: dict[Literal["model", "textbook", "never_alert", "always_alert"], Row]
    notices: list[NoticeRow] = []


class RecentScores(BaseModel):
    """A sample of held-out scores, to pace the daily cap until it has days of its own."""

    ordered_at: list[Instant]
    probability: list[float]
    orders_a_day: float


class Manifest(BaseModel):
    format: Literal[1, 2] = 2
    version: str = ""
    created_at: Instant
    source: str
    recipe: str
    timezone: str
    date_promises: bool = False
    notice_minutes: float | None = None
    """As `--notice` gave it. The model itself serves every notice."""
    needs_promise: bool
    fields: list[Field]
    columns: list[Column] = []
    orders: int
    late: int | None = None
    pending: int | None = None
    first_order_at: Instant | None = None
    last_order_at: Instant | None = None
    watermark: Instant | None = None
    usual_window: int | None = None
    """The median time from order to promise."""
    usual: dict[str, Usual] = {}
    validation: Validation | None = None
    recent_scores: RecentScores | None = None
    inputs: Inputs | None = None
    """Set for a user's own pipeline."""
    libraries: dict[str, str] = {}
    sha256: str = ""
    probes: list[Probe] = []
