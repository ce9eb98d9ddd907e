"""What `evaluate` and `models compare` print."""

from app.cli.show import ROW_NAMES, document, money, print_rows, print_table, say, warnings
from app.domain.evaluation import Evaluation, Row
from app.services.models.comparison import Compared


def evaluation(result: Evaluation) -> None:
    warnings(result.warnings)
    say(f"{result.orders:,} orders, {result.late:,} late; {result.pending:,} not yet due or known.")
    rows: dict[str, Row] = {
        "as decided" if result.threshold is None else f"at {result.threshold:.4g}": result
    }
    for row in result.candidates:
        if row.threshold != result.threshold:
            rows[f"at {row.threshold:.4g}"] = row
    if result.optimum:
        rows[f"optimum, {result.optimum.threshold:.4g}"] = result.optimum
    rows |= {ROW_NAMES[name]: row for name, row in result.baselines if row}
    print_rows(rows, result.costs.currency)
    if result.cost_at_random is not None:
        say(
            "Not every order can be called. With no model, calling as many as possible at random "
            f"costs {money(result.cost_at_random)}, so saving is against "
            f"{money(result.cost_with_no_model)}."
        )
    if result.max_alerts is not None:
        each_day = ", applied day by day" if result.daily_capacity is not None else ""
        say(f"The limit is {result.max_alerts:,} alerts in all{each_day}.")
    if best := result.recommended:
        cost = f"{money(best.cost)} {result.costs.currency}"
        say(f"Recommended: {best.threshold:.4g}, the cheapest of the candidates, at {cost}.")
    elif result.candidates:
        say(f"No candidate stays within {result.max_alerts:,} alerts.")
    if result.optimum:
        say("The optimum was found on this same batch, so it is optimistic.")


def comparison_as_json(result: Compared, *, active: str | None) -> None:
    figures = {name: value for name, value in vars(result).items() if name != "notes"}
    document(figures | {"active": active})


def comparison(result: Compared, *, active: str | None) -> None:
    warnings(result.warnings)
    say(f"On {result.orders:,} orders from {result.since}, which neither was trained on:")
    costs = [("A", result.a, money(result.cost_a)), ("B", result.b, money(result.cost_b))]
    print_table(["", "version", f"cost, {result.currency}"], costs, numbers_from=2)
    low, high = map(money, result.interval)
    say(f"B less A: {money(result.difference)} (95% interval: {low} to {high}).")
    say(f"{result.cheaper} is cheaper." if result.cheaper else "The data cannot tell them apart.")
    say(f"Model {active} is active.")
