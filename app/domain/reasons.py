"""Why an order is at risk, in words for the agent."""

import re
from collections.abc import Callable, Mapping
from typing import Self

from pydantic import BaseModel, computed_field

# The console translates these, so each is a whole sentence with named places for its values.
SENTENCES = {
    "overdue_share": "{share} of open orders with {field} {value} are overdue",
    "late_share": "{share} of recent orders with {field} {value} were late",
    "slow_share": "{share} of recent orders with {field} {value} are taking longer than usual",
    "slow": "Recent orders with {field} {value} are taking longer than usual",
    "overdue_share_same": "{share} of open orders with the same {field} are overdue",
    "late_share_same": "{share} of recent orders with the same {field} were late",
    "slow_share_same": (
        "{share} of recent orders with the same {field} are taking longer than usual"
    ),
    "slow_same": "Recent orders with the same {field} are taking longer than usual",
    "overdue_share_overall": "{share} of all open orders are overdue",
    "late_share_overall": "{share} of all recent orders were late",
    "slow_share_overall": "{share} of all recent orders are taking longer than usual",
    "slow_overall": "Recent orders are taking longer than usual",
    "tight_minutes": (
        "The promise allows only {allowed} minutes, and such orders usually take {usual}"
    ),
    "tight_hours": "The promise allows only {allowed} hours, and such orders usually take {usual}",
    "tight_days": "The promise allows only {allowed} days, and such orders usually take {usual}",
    "little_slack": "The promise leaves less time to spare than most orders have",
    "field_value": "Orders whose {field} is {value} are late more often",
    "field_value_same": "Orders with the same {field} are late more often",
    "field_number": "Delays are likelier with {field} at {value} than at the usual {usual}",
    "field_unknown": "Orders with no {field} are late more often",
    "time_of_day": "Orders placed around {time} are late more often",
    "day_of_week": "Orders placed on this day of the week are late more often",
    "usual_risk": "Nothing stands out: about {share} of such orders are late",
    "postponed": "The business has postponed the promise",
    "still_open": "The order had still not arrived at {time}, with its promise near",
}

JOINER = " / "
"""Between the fields of a combination, and between their values."""

# A value that tells an agent nothing: a hash, a long number, a time, or no value at all.
_OPAQUE = re.compile(r"(?=.*\d)\S{12,}|\d{7,}|\?")
_ID_SUFFIX = re.compile(r" id$", re.IGNORECASE)


class Reason(BaseModel, frozen=True):
    code: str
    values: dict[str, str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        return SENTENCES[self.code].format_map(self.values)

    def for_agents(self, label: Callable[[str], str], as_sent: Mapping[str, str]) -> Self:
        """With fields by their labels, and categories as the order had them: "RJ", not "rj"."""
        if "field" not in self.values:
            return self
        code, values = self.code, dict(self.values)
        names = values["field"].split(JOINER)
        labels = [label(name) for name in names]
        if "value" in values and code != "field_number":
            parts = [as_sent.get(part, part) for part in values["value"].split(JOINER)]
            values["value"] = JOINER.join(parts)
            if "weekday" in names or any(map(_OPAQUE.fullmatch, parts)):
                code, labels = f"{code}_same", [_ID_SUFFIX.sub("", each) for each in labels]
        return type(self)(code=code, values=values | {"field": JOINER.join(labels)})
