"""Why an order is at risk, in words that an agent can say aloud."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, computed_field

# The console translates these, so each is a whole sentence with named places for its values.
SENTENCES = {
    "overdue_share": "{share} of open orders with {field} {value} are overdue",
    "late_share": "{share} of recent orders with {field} {value} were late",
    "slow_share": "{share} of recent orders with {field} {value} are taking longer than usual",
    "slow": "Recent orders with {field} {value} are taking longer than usual",
    "overdue_share_overall": "{share} of all open orders are overdue",
    "late_share_overall": "{share} of all recent orders were late",
    "slow_share_overall": "{share} of all recent orders are taking longer than usual",
    "slow_overall": "Recent orders are taking longer than usual",
    "tight_minutes": "The promise allows {allowed} minutes, and such orders usually take {usual}",
    "tight_hours": "The promise allows {allowed} hours, and such orders usually take {usual}",
    "tight_days": "The promise allows {allowed} days, and such orders usually take {usual}",
    "field_value": "Orders whose {field} is {value} are late more often",
    "field_number": "{field} is {value}, where {usual} is usual",
    "field_unknown": "Orders with no {field} are late more often",
    "time_of_day": "Orders placed around {time} are late more often",
    "day_of_week": "Orders placed on this day of the week are late more often",
    "usual_risk": "Nothing stands out: about {share} of such orders are late",
}


class Reason(BaseModel, frozen=True):
    code: str
    values: dict[str, str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        return SENTENCES[self.code].format_map(self.values)

    def spelt(self, as_sent: Mapping[str, str]) -> Self:
        """With categories as the order had them, "RJ", where the model knows only "rj"."""
        if "value" not in self.values:
            return self
        value = " / ".join(as_sent.get(part, part) for part in self.values["value"].split(" / "))
        return self.model_copy(update={"values": self.values | {"value": value}})
