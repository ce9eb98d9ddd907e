import polars as pl
import pytest

from app.client.replay import orders_of
from app.demo import simulation
from app.domain import times
from app.errors import BadInput
from app.services.admin import policy
from app.services.checkout import deciding
from app.services.checkout.scoring import ServingModel
from app.services.models import comparison
from app.services.outcomes import recording
from tests.support.installations import Business
from tests.support.orders import ZONE, recent_orders


@pytest.fixture(scope="session")
def without_distance(made_once, history_file):
    def train(folder):
        Business(folder).run("train", history_file, "--drop", "distance_km")

    [manifest] = made_once("without-distance", train).glob("models/*/manifest.json")
    return manifest.parent


@pytest.fixture
def business(business, without_distance, model_folder):
    return business.adopt(without_distance).adopt(model_folder, activate=False)


def live(business, orders, *, leave_out=None, **more):
    sent = [order | more for order in orders_of(orders, simulation.FIELDS)]
    sent = [{name: value for name, value in each.items() if name != leave_out} for each in sent]
    installation = business.installation
    serving = ServingModel.of(installation.active_model())
    read = serving.read(sent, installation.policy, times.now())
    deciding.store(installation, serving.score(read, [None] * len(read), ZONE))
    ended = orders.filter(pl.col("delivered_at") < times.now())
    outcomes = ended.select("order_id", "delivered_at", cancelled_at=pl.lit(None, pl.Int64))
    recording.record(installation, outcomes, times.now())


def test_a_model_is_not_judged_on_orders_that_lack_its_field(business, model_folder):
    orders = recent_orders(4, ending_days_ago=1)
    older, newer = orders.head(orders.height // 2), orders.slice(orders.height // 2)
    live(business, older, leave_out="distance_km")
    with pytest.raises(BadInput, match="needs distance_km, which the stored orders lack"):
        comparison.compare(business.installation, "active", model_folder.name)
    live(business, newer)
    compared = comparison.compare(business.installation, "active", model_folder.name)
    assert compared.orders == newer.height
    assert compared.warnings == ["Earlier orders are left out, because they have no distance_km."]


def test_models_are_compared_under_the_whole_policy(business, model_folder):
    orders = recent_orders(3, ending_days_ago=1)
    # In shadow no order is helped, so the outcomes need no correction.
    policy.change(business.database, {"shadow": True}, by="test")
    live(business, orders, costs={"cost_fn": 100_000})
    late = orders.filter(pl.col("delivered_at") > pl.col("promised_at")).height

    def cost(**changes):
        policy.change(business.database, changes, by="test")
        return comparison.compare(business.installation, "active", model_folder.name).cost_b

    at_checkout = cost()
    # A minute before its promise, nearly every order that is still open will be late.
    assert cost(notice_minutes=1) < 0.1 * at_checkout
    assert cost(daily_capacity=0) == late * 100_000
