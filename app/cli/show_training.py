"""What `train` and `backtest` print."""

from collections.abc import Sequence

from app.cli.show import (
    ROW_NAMES,
    auc_text,
    document,
    is_active,
    money,
    next_step,
    percent,
    print_rows,
    print_table,
    say,
    warnings,
)
from app.domain import times
from app.domain.durations import duration_text
from app.domain.evaluation import Evaluation
from app.ml.registry.manifest import NoticeRow
from app.services.models.backtest import Backtest, Month, Warnings
from app.services.models.train import Trained
from app.services.shared.installation import Installation


def trained(installation: Installation, result: Trained, *, as_json: bool) -> None:
    manifest, notes = result.manifest, list(result.warnings)
    if manifest.timezone != installation.policy.timezone:
        notes.append(
            f"This model's time zone is {manifest.timezone}, but checkout's times with no offset "
            f"are read in the policy's, {installation.policy.timezone}. PATCH /policy changes that."
        )
    notice = manifest.notice_minutes
    is_serving = is_active(installation, manifest.version)
    if notice and is_serving and notice != installation.policy.notice_minutes:
        notes.append("A policy has been set, so --notice does not change it. PATCH /policy does.")
    warnings(notes)
    if as_json:
        told = {"orders", "late", "pending", "columns", "recipe", "timezone", "validation"}
        return document(
            {
                "model_version": manifest.version,
                "active": is_active(installation, manifest.version),
            }
            | manifest.model_dump(include=told)
            | {"notice_minutes": installation.policy.notice_minutes, "events": result.events}
            | {"cancelled": result.cancelled, "candidates": result.candidates, "warnings": notes}
        )
    print_table(
        ["column", "read as", "why"],
        [(column.name, column.read_as or "left out", column.why) for column in manifest.columns],
        numbers_from=3,
    )
    say(
        f"{manifest.orders:,} orders, {manifest.late:,} late. Left out: {manifest.pending:,} "
        f"pending, {result.cancelled:,} cancelled before their promise.\nModel: {manifest.recipe}."
    )
    if result.events:
        say(f"Events that it learns from: {', '.join(result.events)}.")
    if held_out := manifest.validation:
        since = f" from {_day(held_out.since, manifest.timezone)}" if held_out.since else ""
        say(f"\nOn the last {held_out.orders:,} orders{since}, held out from training:")
        print_rows({ROW_NAMES[name]: row for name, row in held_out.rows.items()}, held_out.currency)
        _notices(held_out.notices, held_out.rows["model"].saving)
    if notice := installation.policy.notice_minutes:
        say(f"The service watches orders, and alerts {_minutes(notice)} before the promise.")
    return next_step(installation, manifest.version)


def backtest(result: Backtest) -> None:
    warnings(result.warnings)
    rule = ["the rule"] if result.watching else []
    ours = ["orders", "late", "alerts", "cost", "saving", "AUC"]
    print_table(
        ["month", *ours, *rule, "textbook", "its AUC", "no model"],
        [*(_period(month.month, month) for month in result.months), _period("pooled", result)],
    )
    say(f"Costs in {result.costs.currency}. No model: the cheaper of never and always alerting.")
    if result.watching:
        say(f"The notice is {_minutes(result.notice_minutes)}. The textbook model has none.")
        _watching(result.watching)
    _notices(result.notices, result.checkout.saving)
    if every := result.outcomes_every_minutes:
        say(f"Outcomes and events were posted every {_minutes(every)}.")
    else:
        say("Outcomes and events were known at once. --outcomes-every tries a slower feed.")


def _period(name: str, figures: Month | Backtest) -> list[str]:
    rule, baselines = figures.baselines.alert_all_open, figures.baselines
    return [
        name,
        *(f"{count:,}" for count in (figures.orders, figures.late, figures.alerts)),
        money(figures.cost),
        *_saving_and_auc(figures),
        *([percent(rule.saving)] if rule else []),
        *_saving_and_auc(figures.logistic),
        money(min(baselines.never_alert.cost, baselines.always_alert.cost)),
    ]


def _saving_and_auc(figures: Evaluation) -> tuple[str, str]:
    return percent(figures.saving), auc_text(figures.roc_auc)


def _watching(found: Warnings) -> None:
    say(
        f"Warned customers got a median notice of {_minutes(found.median_notice_minutes)}. "
        f"{found.short_notice:,} more were warned too late, and count as missed.\n"
        "Without the alerts for orders that were all but certain to be late, the saving is "
        f"{percent(found.decision_time_only.saving)}."
    )
    if found.arrived_by_expected_by is not None:
        say(
            f"Of the alerted orders that arrived, {percent(found.arrived_by_expected_by)} did so "
            f"by expected_by. The median error is {_minutes(found.median_error_minutes)} for "
            f"expected_at, and {_minutes(found.promise_median_error_minutes)} for the promise."
        )


def _notices(rows: Sequence[NoticeRow], at_checkout: float | None) -> None:
    if not rows:
        return
    say("\nThe saving at each notice, which is how long before its promise an order alerts:")
    print_table(
        ["notice", "this model", "the rule"],
        [
            *(
                (_minutes(r.notice_minutes), percent(r.saving), percent(r.rule_saving))
                for r in rows
            ),
            ("at checkout", percent(at_checkout), percent(None)),
        ],
    )
    say(
        "The rule alerts on every order that is still open by then. A shorter notice always looks "
        "cheaper, so choose the one that your customers need: --notice, or the policy."
    )


def _minutes(minutes: float | None) -> str:
    return "–" if minutes is None else duration_text(minutes * times.MINUTE)


def _day(instant: times.Instant, zone: str) -> str:
    return times.local_day(instant, zone).isoformat()
