"""The words of the settings pages, and of failures on any page."""

from app.console.language import N_

POLICY = {
    "cost_fp": N_("A needless call"),
    "cost_fn": N_("A missed late order"),
    "cost_tp": N_("A late order with a warning"),
    "currency": N_("Currency"),
    "threshold": N_("Threshold"),
    "daily_capacity": N_("Most calls a day"),
    "control_share": N_("Control group"),
    "timezone": N_("Time zone"),
    "lease_minutes": N_("Minutes an agent holds a call"),
    "retry_minutes": N_("Minutes before trying again"),
    "max_attempts": N_("Most attempts"),
    "contact_retention_days": N_("Days to keep contact details"),
    "notice_minutes": N_("Notice"),
    "calling_hours": N_("Calling hours"),
    "country": N_("Country of phone numbers"),
    "shadow": N_("Shadow"),
}
UNSET = {
    "threshold": N_("From the prices"),
    "daily_capacity": N_("No limit"),
    "calling_hours": N_("Always"),
    "country": N_("By the time zone"),
}
UNITS = {"minutes": N_("minutes"), "hours": N_("hours"), "days": N_("days")}
RULES = {
    "cost_fp": N_("An agent's time and a worried customer. Zero or more."),
    "cost_fn": N_("Must be more than a late order with a warning costs."),
    "cost_tp": N_("What is still lost after the call. Zero or more."),
    "currency": N_("A three-letter code such as VND or USD."),
    "threshold": N_("From 0 to 100. Leave it empty to follow the prices."),
    "daily_capacity": N_("A whole number. Leave it empty for no limit."),
    "control_share": N_("From 0 to 100: alerts left alone, to measure what alerts change."),
    "timezone": N_("A name such as Asia/Ho_Chi_Minh."),
    "lease_minutes": N_("More than 0, and at most 1,440."),
    "retry_minutes": N_("From 0 to 10,080."),
    "max_attempts": N_("A whole number from 1 to 100."),
    "contact_retention_days": N_("From 0 to 3,650, counted from the outcome."),
    "notice_minutes": N_(
        "How long before the promise a customer must be warned: more than 0, and at most 366 days. "
        "Leave it empty to decide at checkout."
    ),
    "calling_hours": N_(
        "Give both times for each open day, and leave a closed day empty. With every day empty, "
        "calls are made at any time."
    ),
    "country": N_("For numbers that are written without a country code."),
    "shadow": N_("While it is on, orders are decided and judged, but nobody is called."),
    "url": N_("Give a full http or https address that is not link-local."),
    "events": N_("Choose at least one event."),
}
WHY_HELD_BACK = {
    "capacity": N_("The day's calls are kept for orders with more at stake."),
    "control": N_("It would be in the control group."),
    "shadow": N_("Shadow is on."),
    "closed": N_("The call centre is closed until after the promise."),
    "waiting": N_("It would be decided later, at the notice before its promise."),
}
ROLES = {
    "agent": N_("Agent"),
    "ops": N_("Operations"),
    "checkout": N_("Checkout"),
    "monitor": N_("Monitoring"),
}
TOPICS = {
    "alert.created": N_("An alert is raised"),
    "alert.updated": N_("An alert changes"),
    "health.changed": N_("The monitor's state changes"),
}
WEBHOOK_STATES = {
    "untried": N_("Nothing sent yet"),
    "ok": N_("Delivering"),
    "failing": N_("Failing"),
    "stopped": N_("Stopped by the receiver"),
}
DONE = {
    "tested": N_("The test message arrived."),
    "resumed": N_("Sending is resumed."),
    "policy": N_("The new policy is in force."),
    "activated": N_("The model is now active."),
    "discarded": N_("It is discarded, and its files are deleted."),
    "revoked": N_("The key is revoked, and everyone who used it is signed out."),
    "unsubscribed": N_("The webhook is deleted."),
}
FAILURES: dict[int | str, tuple[str, str]] = {
    403: (N_("This is not open to you"), N_("Your key's role does not include this page.")),
    404: (N_("Nothing is here"), N_("Check the address, or search for the order.")),
    409: (N_("That cannot be done now"), N_("Nothing was changed.")),
    413: (N_("That is too large"), N_("Choose a smaller file or a shorter period.")),
    422: (N_("Something needs correcting"), N_("Nothing was changed.")),
    503: (N_("The service is busy or away"), N_("Nothing was recorded. Try again in a moment.")),
    "no-model": (N_("No model is active"), N_("Train or activate one on the Models page.")),
    500: (N_("Something went wrong"), N_("Try again. The server's log has the cause.")),
}
