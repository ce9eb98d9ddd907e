"""The command that shows and corrects the watermarks."""

from typing import Annotated

from app.cli import options as o
from app.cli.options import option


def watermarks(
    outcomes: Annotated[
        str | None, option("Set the outcomes' watermark to a time, or to null.", metavar="TIME")
    ] = None,
    events: Annotated[
        str | None, option("Set the events' watermark to a time, or to null.", metavar="TIME")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Show how far outcomes and events are complete, or correct that."""
    from app.cli import show
    from app.services.shared.bodies import validated
    from app.services.shared.watermarks import WatermarkCorrection, correct

    given = {"outcomes": outcomes, "events": events}
    wanted = {feed: None if to == "null" else to for feed, to in given.items() if to is not None}
    standing = correct(o.installation(create=False), validated(WatermarkCorrection, wanted))
    if as_json:
        return show.document(standing)
    for feed, at in standing.model_dump(mode="json").items():
        state = f"are complete through {at}" if at else "have no watermark"
        show.say(f"{feed.capitalize()} {state}.")
    return None
