"""Why an order is at risk, in words that an agent can say aloud."""

from pydantic import BaseModel, computed_field

# The console translates these, so each is a whole sentence with named places for its values.
SENTENCES = {
    "field_value": "Orders with {field} {value} are late more often",
    "overdue_share": "{share} of open orders with {field} {value} are overdue",
}


class Reason(BaseModel, frozen=True):
    code: str
    values: dict[str, str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        return SENTENCES[self.code].format_map(self.values)
