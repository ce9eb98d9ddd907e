"""What a reader must be told about a set of figures."""

from typing import Self

from pydantic import BaseModel

# By code. The console translates these, so each is a whole sentence with named places for values.
SENTENCES = {
    "alerts_change_outcomes": "An alert can make its order arrive on time, which then counts as a "
    "needless call. Set control_share in the policy to measure that.",
    "assumed_calls": "No call is recorded, and a webhook receives the alerts. So cost and saving "
    "assume that every alerted customer was warned.",
    "shadow": "Alerts decided in shadow: {count}. Nobody was called for them, and they are judged "
    "as if they had been raised.",
    "other_currency": "Orders decided in {value} are at the {currency} prices.",
    "own_prices": "Orders that are counted at their own prices: {count}.",
    "cap_in_hindsight": "At each threshold, a day's calls go to its best orders. The live service "
    "cannot know the rest of the day, so it saves less.",
    "cap_as_average": "The orders have no dates, so the daily limit is applied to their total. "
    "Busy days would exceed it.",
    "cap_needs_days": "The daily limit is not applied, because the orders have no dates. Give the "
    "number of days that they cover.",
    "too_many_to_pace": "The live pacing can be tried on at most {count} orders. Choose "
    "fewer days.",
    "over_cap": "Days on which these decisions exceed the daily limit: {count}.",
    "unused_columns": "Columns not used: {value}.",
    "scored_again": "The file's own late_probability is not used: model {version} has scored these "
    "orders again. To judge the file's own probabilities, rename that column y_score.",
    "scored_at_checkout": "These orders are scored as at checkout, although the policy has a "
    "notice. A backtest judges them at their decision times.",
    "seen_in_training": "A model flatters itself on orders that it was trained on, and {count} of "
    "these are from its training period.",
    "perhaps_seen_in_training": "A model flatters itself on orders that it was trained on, and "
    "without ordered_at there is no telling whether these are any.",
    "training_unknown": "What {version} was trained on is not known, so it may have seen these "
    "orders.",
    "field_is_recent": "Earlier orders are left out, because they have no {value}.",
    "of_the_file": "{value}",
}


class Note(BaseModel, frozen=True):
    code: str
    values: dict[str, str] = {}

    @classmethod
    def of(cls, code: str, **values: str | int) -> Self:
        written = {name: f"{v:,}" if isinstance(v, int) else v for name, v in values.items()}
        return cls(code=code, values=written)

    @property
    def message(self) -> str:
        return SENTENCES[self.code].format_map(self.values)
