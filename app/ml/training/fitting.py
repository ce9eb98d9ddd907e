"""Training: tries the candidates on the latest orders, then fits the chosen one on all of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from app.domain.costs import Costs
from app.domain.progress import Progress, silent
from app.errors import BadInput
from app.ml.data.history import History
from app.ml.data.plain import Floats
from app.ml.features.timeline import as_past
from app.ml.scoring.scorer import TrainedScorer
from app.ml.steps import as_pipeline
from app.ml.training.comparison import compare
from app.ml.training.examples import Examples, examples_of
from app.ml.training.learning import Candidate, learn
from app.ml.training.logistic_baseline import logistic_baseline
from app.ml.training.outlook_fitting import fit_outlook

FEWEST_ORDERS = 100
FEWEST_OF_A_CLASS = 10
_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 200_000


@dataclass(frozen=True)
class Fitted:
    pipeline: Pipeline
    held_out: pl.DataFrame
    """`ordered_at`, `y_true`, `y_score` and `y_textbook`, from models that had not seen them."""
    recipe: str
    candidates: dict[str, float]
    """Each one's cost on the held-out orders."""
    _fit_trial: Callable[[], Pipeline]

    @cached_property
    def trial(self) -> TrainedScorer:
        """The model from before the held-out period. Its outlook is fitted on first use."""
        return TrainedScorer(self._fit_trial())


def fit(history: History, costs: Costs, progress: Progress = silent) -> Fitted:
    _require_enough(history)
    progress("Trying models on the earlier orders", 0)
    earlier, held_out = _split(history)
    trials = learn(trial_examples := examples_of(earlier))
    progress("Scoring the held-out orders", 0.25)
    scores = _scores(trials, held_out.frame, history)
    textbook = logistic_baseline(earlier, held_out.frame)

    progress("Fitting on every order", 0.4)
    final = learn(examples := examples_of(history))
    recipe, candidates = _choose({n: s for n, s in scores.items() if n in final}, held_out, costs)
    progress("Learning when open orders arrive", 0.75)
    pipeline = _pipeline(examples, final[recipe], history)
    progress("Done", 1)
    return Fitted(
        pipeline=pipeline,
        held_out=held_out.frame.select(
            "ordered_at", y_true=held_out.labels(), y_score=scores[recipe], y_textbook=textbook
        ),
        recipe=recipe,
        candidates=candidates,
        _fit_trial=partial(_pipeline, trial_examples, trials[recipe], earlier),
    )


def _pipeline(examples: Examples, checkout: Candidate, history: History) -> Pipeline:
    outlook = fit_outlook(examples, checkout, history.events)
    return as_pipeline(checkout.features, checkout.classifier, outlook)


def _require_enough(history: History) -> None:
    labels = history.labels().drop_nulls()
    late = int(labels.sum())
    if len(labels) < FEWEST_ORDERS or min(late, len(labels) - late) < FEWEST_OF_A_CLASS:
        raise BadInput(
            f"Training needs at least {FEWEST_ORDERS} orders whose outcome is known and whose "
            f"promise has passed, with {FEWEST_OF_A_CLASS} late and {FEWEST_OF_A_CLASS} on time "
            f"among them. This history has {len(labels):,}: {late:,} late and "
            f"{len(labels) - late:,} on time."
        )
    usable = any(field.kind != "time" for field in history.fields)
    if not usable and not history.has("ordered_at"):
        raise BadInput("Training needs something to learn from: ordered_at, or another column.")


def _split(history: History) -> tuple[History, History]:
    """What was known when the held-out period began, and that period's labelled orders."""
    labelled = history.labels().is_not_null().arg_true()
    count = min(int(_HELD_OUT_SHARE * len(labelled)), _MOST_HELD_OUT)
    held_out = replace(history, frame=history.frame[labelled[-count:]])
    before = replace(history, frame=history.frame[: labelled[-count]])
    if history.has("ordered_at"):
        known = history.known_at(held_out.frame["ordered_at"][0])
        # A history that is short beside its promises had hardly any outcomes by then.
        if known.labels().count() >= FEWEST_ORDERS / 2 and _has_both_classes(known):
            return known, held_out
    if not _has_both_classes(before):
        raise BadInput(
            "Training holds the last fifth of the orders out, and needs both late and on-time "
            "orders before it. Add earlier orders or, if the file is sorted by outcome, put it in "
            "the order that they were placed."
        )
    return before, held_out


def _has_both_classes(history: History) -> bool:
    return history.labels().drop_nulls().n_unique() == 2


def _scores(
    trials: dict[str, Candidate], orders: pl.DataFrame, history: History
) -> dict[str, Floats]:
    """The first candidate's feature rows hold all that the others need."""
    scores = {name: np.empty(orders.height) for name in trials}
    richest = next(iter(trials.values())).features
    for part in richest.in_bulk(orders, as_past(history), history.watermark):
        for name, trial in trials.items():
            scores[name][part.places] = trial.classifier.probabilities(part.rows)
    return scores


def _choose(
    scores: dict[str, Floats], held_out: History, costs: Costs
) -> tuple[str, dict[str, float]]:
    """The first candidate, unless another is cheaper by more than chance would make it."""
    first, threshold = next(iter(scores)), costs.cost_optimal_threshold
    against_first = {
        name: compare(
            held_out, scores_a=scores[first], scores_b=each, costs=costs, threshold=threshold
        )
        for name, each in scores.items()
    }
    cost = {name: comparison.cost_b for name, comparison in against_first.items()}
    cheaper = [name for name, comparison in against_first.items() if comparison.cheaper == "b"]
    return min(cheaper, key=cost.__getitem__, default=first), cost
