"""What people read in place of the codes that the services use."""

from app.console.language import N_

STATES = {
    "open": N_("Waiting"),
    "claimed": N_("Being called"),
    "resolved": N_("Done"),
    "closed": N_("Closed"),
    "reached": N_("Reached"),
    "no_answer": N_("No answer"),
    "dismissed": N_("No call needed"),
    "delivered": N_("Delivered"),
    "cancelled": N_("Cancelled"),
    "attempts_exhausted": N_("Never answered"),
    "expired": N_("Promise passed"),
}

EVENTS = STATES | {
    "created": N_("Alert raised"),
    "claimed": N_("Call taken"),
    "renewed": N_("Kept for longer"),
    "released": N_("Given back"),
    "lease_expired": N_("Returned to the queue"),
    "outcome_retracted": N_("Outcome taken back"),
    "promise_moved": N_("Promise moved"),
    "contact_changed": N_("Contact details changed"),
}

COLUMNS = {
    "order_id": N_("Order"),
    "name": N_("Customer"),
    "phone": N_("Phone"),
    "email": N_("E-mail"),
    "address": N_("Address"),
    "ordered_at": N_("Ordered"),
    "promised_at": N_("Promised by"),
    "late_probability": N_("Risk"),
    "expected_saving": N_("Expected saving"),
    "status": N_("Status"),
    "result": N_("Result"),
    "closed_reason": N_("Why it closed"),
    "attempts": N_("Attempts"),
    "agent": N_("Agent"),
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
}

RULES = {
    "cost_fp": N_("An agent's time and a worried customer. Zero or more."),
    "cost_fn": N_("Must be more than a late order with a warning costs."),
    "cost_tp": N_("What is still lost after the call. Zero or more."),
    "currency": N_("A code such as VND or USD."),
    "threshold": N_("From 0 to 100. Leave it empty to follow the prices."),
    "daily_capacity": N_("A whole number. Leave it empty for no limit."),
    "control_share": N_("From 0 to 100: alerts left alone, to measure what alerts change."),
    "timezone": N_("A name such as Asia/Ho_Chi_Minh."),
    "lease_minutes": N_("More than 0, and at most 1,440."),
    "retry_minutes": N_("From 0 to 10,080."),
    "max_attempts": N_("A whole number from 1 to 100."),
    "contact_retention_days": N_("From 0 to 3,650, counted from the outcome."),
    "max_alerts_per_day": N_("A limit on calls a day needs the number of days in the file."),
    "to": N_("The last day must not be before the first."),
    "url": N_("Give a full http or https address that is not link-local."),
    "events": N_("Choose at least one event."),
    "retry_at": N_("Choose a date and a time to call back."),
    "note": N_("A note holds at most 2,000 characters."),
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

CLOCK_FIELDS = {"hour": N_("hour"), "weekday": N_("weekday")}

DONE = {
    "reached": N_("Recorded: the customer was reached."),
    "no_answer": N_("Recorded: no answer."),
    "dismissed": N_("Recorded: no call was needed."),
    "released": N_("The call is back in the queue."),
    "nothing": N_("No call is ready just now."),
    "policy": N_("The new policy is in force."),
    "activated": N_("The model is now active."),
    "revoked": N_("The key is revoked, and everyone who used it is signed out."),
    "unsubscribed": N_("The webhook is deleted."),
}

FAILURES = {
    403: (N_("This is not open to you"), N_("Your key's role does not include this page.")),
    404: (N_("Nothing is here"), N_("Check the address, or search for the order.")),
    409: (N_("That cannot be done now"), N_("Nothing was changed.")),
    413: (N_("That is too large"), N_("Choose a smaller file or a shorter period.")),
    422: (N_("Something needs correcting"), N_("Nothing was changed.")),
    503: (N_("The service is busy or away"), N_("Nothing was recorded. Try again in a moment.")),
    500: (N_("Something went wrong"), N_("Try again. The server's log has the cause.")),
}
