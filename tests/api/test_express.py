import asyncio

import httpx
from starlette.responses import Response

from app.api.express import Express
from app.bootstrap import Runtime
from tests.support.orders import safe


def test_an_order_that_cannot_be_stored_fails_no_other_caller(business, model_folder):
    business.adopt(model_folder).sql(
        "CREATE TRIGGER refuse BEFORE INSERT ON orders WHEN new.order_id = 'cursed' "
        "BEGIN SELECT RAISE(ABORT, 'a fault that lasts'); END"
    )
    headers = {"Authorization": f"Bearer {business.key('checkout')}"}
    runtime = Runtime(business.installation.settings)
    runtime.catch_up()
    orders = [safe(), safe(), safe(order_id="cursed"), safe()]

    async def post_together():
        transport = httpx.ASGITransport(Express(Response(status_code=404), runtime))
        async with httpx.AsyncClient(transport=transport, headers=headers) as client:
            calls = (client.post("http://latecall/predict", json=order) for order in orders)
            return await asyncio.gather(*calls)

    assert [answer.status_code for answer in asyncio.run(post_together())] == [200, 200, 500, 200]
    assert business.sql("SELECT count(decided_at) FROM orders") == [(3,)]
