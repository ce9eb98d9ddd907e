"""Why an order is at risk, in words that an agent can say aloud."""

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
    "field_value": "Orders with {field} {value} are late more often",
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
