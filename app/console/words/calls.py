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
    "retry_at": N_("Choose a date and a time to call back."),
    "note": N_("A note holds at most 2,000 characters."),
}
CLOCK_FIELDS = {
    "hour": N_("hour"),
    "weekday": N_("weekday"),
}
DONE = {
    "reached": N_("Recorded: the customer was reached."),
    "no_answer": N_("Recorded: no answer."),
    "dismissed": N_("Recorded: no call was needed."),
    "released": N_("The call is back in the queue."),
    "nothing": N_("No call is ready just now."),
}
