"""The words of the overview, the explorer and their reports."""

from app.console.language import N_

COLUMNS = {
    "day": N_("Day"),
    "orders": N_("Orders"),
    "late": N_("Late"),
    "pending": N_("Pending"),
    "alerts": N_("Alerts"),
    "tp": N_("Caught"),
    "fp": N_("Needless calls"),
    "fn": N_("Missed"),
    "tn": N_("Rightly left alone"),
    "precision": N_("Precision"),
    "recall": N_("Recall"),
    "cost": N_("Cost"),
    "cost_with_no_model": N_("Cost with no model"),
    "cost_if_worked": N_("Cost if every alert had been worked"),
    "cancelled_after_call": N_("Cancelled after a call"),
    "calls": N_("Calls made"),
    "late_unwarned": N_("Late, and nobody was reached"),
    "realised_cost": N_("Cost as the calls really went"),
}
RULES = {
    "days": N_("The days in the file must be a number above zero."),
    "to": N_("The last day must not be before the first."),
}
HELD_BACK_COUNTS = {
    "capacity": N_("Alerts held back by the daily limit"),
    "control": N_("Risky orders left alone in the control group"),
    "closed": N_("Risky orders with no calling hour before their promise"),
    "waiting": N_("Orders risky at checkout that ended before their decision time, or still wait"),
}
MEANINGS = {
    "y_true": N_("Whether the order was late"),
    "y_score": N_("Its probability of being late"),
}
