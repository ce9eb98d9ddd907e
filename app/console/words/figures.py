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
    "calls": N_("Calls made"),
    "late_unwarned": N_("Late, and nobody was reached"),
    "realised_cost": N_("Cost as the calls really went"),
}
RULES = {
    "max_alerts_per_day": N_("A limit on calls a day needs the number of days in the file."),
    "to": N_("The last day must not be before the first."),
}
