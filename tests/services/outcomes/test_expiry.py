import polars as pl

from app.domain import times
from app.domain.events import EVENTS_SCHEMA
from app.domain.times import DAY, MINUTE
from app.services.outcomes import expiry
from app.services.watching import events
from tests.services.watching.test_watcher import Shop


def test_news_of_an_order_that_never_comes_is_kept_30_days_from_its_arrival(
    new_business, clock, model_folder
):
    clock.freeze()
    shop, long_ago = Shop(new_business().adopt(model_folder), clock), times.now() - 400 * DAY
    business = shop.business

    def post_events(*order_ids):
        rows = [(order_id, "packed", long_ago) for order_id in order_ids]
        events.record(business.database, pl.DataFrame(rows, EVENTS_SCHEMA, orient="row"))

    def kept_after(time):
        clock.advance(time)
        expiry.delete_unmatched(business.database)
        queries = ("orders WHERE known_through IS NULL", "tracking_events")
        return [sorted(r[0] for r in business.sql(f"SELECT order_id FROM {q}")) for q in queries]

    shop.place("first")
    post_events("first", "comes", "never", "no outcome")
    shop.post_outcomes(*((order_id, long_ago, None) for order_id in ("comes", "never", "no event")))
    shop.place("comes")
    assert kept_after(30 * DAY) == [
        ["comes", "first", "never", "no event"],
        ["comes", "first", "never", "no outcome"],
    ]
    post_events("recent")
    assert kept_after(MINUTE) == [["comes", "first"], ["comes", "first", "recent"]]
    assert business.sql("SELECT order_id FROM unmatched") == [("recent",)]
