"""How long the console's pages take to load in Chromium, and its slider to answer."""

import argparse
import shutil
from statistics import median, quantiles
from urllib.parse import quote

from playwright.sync_api import Page, sync_playwright

from benchmarks import servers, stored_orders
from benchmarks.servers import BenchmarkError

_PAGES = ("overview", "explorer", "calls", "alerts", "policy", "models", "keys", "webhooks")

# Milliseconds since the navigation began, once no part of the page is still loading.
_WHEN_COMPLETE = "() => !document.querySelector('[aria-busy=true]') && performance.now()"

# A drag from end to end, one step a frame. A step's work is its handler and the layout it causes.
_DRAG = """async () => {
  const slider = document.getElementById("threshold"), work = [], frames = [];
  let last = await new Promise(requestAnimationFrame);
  for (let step = 0; step <= 200; step++) {
    const start = performance.now();
    slider.value = step / 200;
    slider.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
    work.push(performance.now() - start);
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  return {"work for a step": work, "between frames": frames};
}"""


def load(page: Page, path: str) -> tuple[float, float]:
    """Milliseconds until the page has loaded, and until the parts that it fetches have too."""
    response = page.goto(f"/console/{path}")
    if response is None or not response.ok:
        raise BenchmarkError(f"/console/{path} did not load")
    complete = page.wait_for_function(_WHEN_COMPLETE).json_value()
    if page.locator("main [role=alert]").count():
        raise BenchmarkError(f"/console/{path} shows a failure")
    return page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart"), complete


def measure(page: Page, key: str, runs: int) -> None:
    page.goto("/console/sign-in?next=/console/calls")
    page.fill("[name=key]", key)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Take the next call").or_(page.locator("#call")).click()
    order_id, phone = (quote(page.inner_text(selector)) for selector in ("#order-id", ".phone"))
    paths = {name: name for name in _PAGES}
    paths |= {"search by order": f"search?q={order_id}", "search by phone": f"search?q={phone}"}

    print(f"\n| Page | First visit, ms | Loaded, median of {runs} | With all its parts | Slowest |")
    print("|---|---|---|---|---|")
    for name, path in paths.items():
        _, first = load(page, path)
        loads, wholes = zip(*(load(page, path) for _ in range(runs)), strict=True)
        figures = (first, median(loads), median(wholes), max(wholes))
        print(f"| {name} | {' | '.join(f'{ms:,.0f}' for ms in figures)} |", flush=True)

    load(page, "explorer")
    days = " to ".join(page.input_value(f".days [name={end}]") for end in ("from", "to"))
    print(f"\nThe overview and the explorer opened on {days}.")
    for name, spans in page.evaluate(_DRAG).items():
        p95 = quantiles(spans, n=20)[-1]
        print(f"Slider, {name}: median {median(spans):.1f} ms, 95th percentile {p95:.1f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.console", description=__doc__)
    stored_orders.add_options(parser, orders=1_000_000)
    parser.add_argument("--runs", type=int, default=5, help="of each page (default: %(default)s)")
    options = parser.parse_args()
    installation = stored_orders.filled(options.folder, options.database, options.orders)
    print(stored_orders.describe(installation))

    port = servers.free_port()
    serving = servers.serve(
        [installation.program, "serve", "--port", port],
        port=port,
        ready_path="/health/ready",
        folder=installation.folder,
        env=installation.env,
        cores=servers.ALL_CORES,
    )
    with serving as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(base_url=server.url, viewport={"width": 1360, "height": 900})
        page.set_default_timeout(120_000)
        measure(page, installation.admin_key, options.runs)


if __name__ == "__main__":
    main()
