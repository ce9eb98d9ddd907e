import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.visitors import signed_in

expect.set_options(timeout=60_000)


# Not for the whole run: while Playwright is up, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser(require):
    chromium = require(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


@pytest.fixture
def sign_in(browser):
    """Opens a signed-in page. The test fails if it errs, breaks the policy or leaves the server."""
    contexts, faults = [], []

    def sign_in(server, key, **options):
        context = browser.new_context(base_url=server.url, **options)
        context.set_default_timeout(60_000)
        contexts.append(context)
        ours = (f"{server.url}/", f"blob:{server.url}/", "data:")
        context.on("request", lambda r: r.url.startswith(ours) or faults.append(r.url))
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("dialog", lambda dialog: dialog.accept())
        if key:
            page.goto("/")
            page.fill("[name=key]", key)
            page.keyboard.press("Enter")
            page.wait_for_selector("nav")
            page.wait_for_load_state()
        return page

    yield sign_in
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def ops(server):
    return signed_in(server, server.business.admin_key)
