import orjson
import polars as pl

from app.files.options import FileOptions
from app.files.table import read_table
from app.ml.reading.histories import read_history
from tests.support.orders import ZONE, risky, safe


def test_fields_that_few_orders_carry_share_one_column_and_lose_no_value(api):
    orders = [safe(order_id=f"A{n}", lane=n % 3, **{f"qty_sku{n}": n}) for n in range(100)]
    orders[7]["threshold"] = "mine"
    api.post("/predict/batch", json={"orders": orders}).raise_for_status()
    rows = pl.read_parquet(api.get("/orders?format=parquet").content)
    assert [name for name in rows.columns if name.startswith("qty")] == []
    assert rows["lane"].dtype == pl.Int64
    others = dict(zip(rows["order_id"], map(orjson.loads, rows["other_fields"]), strict=True))
    assert (others["A3"], others["A7"]) == ({"qty_sku3": 3}, {"qty_sku7": 7, "threshold": "mine"})


def test_an_export_has_each_orders_prices_and_our_own_columns_are_never_learnt_from(api, tmp_path):
    orders = [risky(order_id="A", costs={"cost_fn": 500_000}), safe(order_id="B")]
    api.post("/predict/batch", json={"orders": orders}).raise_for_status()
    (file := tmp_path / "orders.csv").write_bytes(api.get("/orders").content)
    history = read_history(read_table(file, FileOptions(ZONE)), FileOptions(ZONE))
    assert history.frame.sort("order_id")["cost_fn"].to_list() == [500_000, None]
    assert history.fields
    assert {field.name for field in history.fields} <= set(orders[1])
