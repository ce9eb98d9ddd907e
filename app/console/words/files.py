"""The words for uploaded files: questions about them, and how they were read."""

from app.console.language import N_
from app.ml.data import column_reasons

COLUMN_REASONS = column_reasons.SENTENCES
QUESTIONS = {
    "date_order": N_("In a date such as 03/04/2026, which comes first?"),
    "decimal": N_("What does a number such as 8.000 mean?"),
    "encoding": N_("On what kind of computer was the file saved?"),
    "durations": N_("Are the promise and the delivery given as the time since the order?"),
    "skip_bad_rows": N_("Some rows cannot be read. Should they be left out?"),
    "drop": N_("Two columns give the outcome away. Which one is filled in after checkout?"),
}
ANSWERS = {
    "date_order": {"dmy": N_("The day: it is 3 April"), "mdy": N_("The month: it is 4 March")},
    "decimal": {
        "comma": N_("Eight thousand: the decimal mark is a comma"),
        "point": N_("Eight: the decimal mark is a point"),
    },
    "encoding": {
        "cp1258": N_("Windows in Vietnamese"),
        "cp1252": N_("Windows in English or another Western language"),
        "utf-16": N_("Any, as Unicode text (UTF-16)"),
    },
    "durations": {
        "minutes": N_("Yes, in minutes"),
        "hours": N_("Yes, in hours"),
        "days": N_("Yes, in days"),
    },
    "skip_bad_rows": {"true": N_("Yes, leave them out")},
}
READ_AS = {
    "number": N_("Number"),
    "category": N_("Category"),
    "time": N_("Time"),
    "event": N_("Tracking event"),
    "price": N_("Price"),
}
STAGES = {
    "reading": N_("Reading the orders…"),
    "learning": N_("Learning from them, and trying several notices…"),
    "storing": N_("Storing the orders…"),
}
MEANINGS = {
    "order_id": N_("The order's id"),
    "ordered_at": N_("When it was ordered"),
    "promised_at": N_("When it was promised for"),
    "delivered_at": N_("When it was delivered"),
    "cancelled_at": N_("When it was cancelled"),
    "is_late": N_("Whether it was late"),
    "event": N_("What happened"),
    "at": N_("When it happened"),
}
