"""Swapping models under load: how many requests fail, and how soon another process follows."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import traffic
from benchmarks.figures import expect
from benchmarks.servers import Deployment, scratch
from benchmarks.standings import hardware, table
from tests.support import orders

ACTIVATIONS = 20
SECONDS = 40


def main() -> None:
    with scratch() as folder:
        business = Deployment(folder)
        file = orders.as_file(orders.recent_orders(30), folder / "history.parquet")
        trained = [business.run("train", file, *more, "--json") for more in ([], ["--drop=hub"])]
        versions = [json.loads(each)["model_version"] for each in trained]
        key, delays = business.admin_key, []
        # Activations go through a second server, so that the loaded one has to notice them.
        with (
            business.serve() as loaded,
            business.serve(cores=1) as other,
            ThreadPoolExecutor() as pool,
        ):
            load = pool.submit(traffic.check_out, loaded, key, connections=32, seconds=SECONDS)
            time.sleep(2)
            with other.client(key) as operations, loaded.client() as probe:
                for turn in range(1, ACTIVATIONS + 1):
                    operations.post(f"/models/{versions[turn % 2]}/activate").raise_for_status()
                    activated = time.perf_counter()
                    while probe.get("/health/ready").json()["model_version"] != versions[turn % 2]:
                        time.sleep(0.01)
                    delays.append(time.perf_counter() - activated)
            expect(not load.done(), "The load ended before the activations did.")
            result = load.result()
    row = [ACTIVATIONS, f"{result.acknowledged:,}", result.bad, f"{max(delays):.2f} s"]
    print(table(["Activations", "Requests", "Failed", "Slowest to follow"], [row], labels=0))
    print(f"\n{hardware()}.")


if __name__ == "__main__":
    main()
