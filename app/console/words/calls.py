"""The words of the call centre's pages."""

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
    "rescheduled": N_("Moved by the customer"),
    "withdrawn": N_("Raised too early, by a wrong clock"),
}
EVENTS = STATES | {
    "claimed": N_("Call taken"),
    "created": N_("Alert raised"),
    "renewed": N_("Kept for longer"),
    "released": N_("Given back"),
    "lease_expired": N_("Returned to the queue"),
    "outcome_retracted": N_("Outcome taken back"),
    "promise_moved": N_("Promise moved"),
    "contact_changed": N_("Contact details changed"),
    "note": N_("Note added"),
    "undone": N_("Result undone"),
    "raised_by_hand": N_("Alert raised by hand"),
    "raised_again": N_("Alert raised"),
    "agent_left": N_("Returned to the queue"),
    "waits_with_related": N_("Waits with the customer's other order"),
    "expiry_taken_back": N_("Expiry taken back, because the clock was wrong"),
}
NO_ALERT_BECAUSE = {
    "capacity": N_("The day's limit of calls"),
    "control": N_("The control group"),
    "shadow": N_("Shadow, in which nobody is called"),
    "closed": N_("No calling hour before the promise"),
    "waiting": N_("Waiting for its decision time"),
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
}
RULES = {
    "retry_at": N_(
        "A call-back needs a time that is still ahead, an order that has not ended, and the result "
        "“Reached” or “No answer”."
    ),
    "empty_note": N_("Write the note first."),
    "note": N_("A note holds at most 2,000 characters."),
}
CLOCK_FIELDS = {
    "hour": N_("hour"),
    "weekday": N_("weekday"),
}
DONE = {
    "labelled": N_("The labels are saved."),
    "nothing": N_("No call is ready just now."),
}
