// Pieces of pages, which the server renders and escapes.

/** The response, or null if there is none to show. */
export async function ask(url, { headers, ...options } = {}) {
  const offline = document.getElementById("offline");
  try {
    const response = await fetch(url, { ...options, headers: { "X-Part": "1", ...headers } });
    offline.hidden = true;
    if (!response.redirected) return response;
    // The session is over, and the page itself will lead to the sign-in.
    location.reload();
  } catch (error) {
    if (error.name !== "AbortError") offline.hidden = false;
  }
  return null;
}

const ABANDONED_MS = 60 * 60 * 1000;
let lastTouched = performance.now();
for (const type of ["keydown", "pointermove", "focus"]) addEventListener(type, () => (lastTouched = performance.now()));

/** Replaces what is in the element. A keyboard user stays on the same link, or near where it was. */
function fill(element, html) {
  const links = () => [...element.querySelectorAll("a[href]")];
  const focused = element.contains(document.activeElement) && document.activeElement;
  const place = links().indexOf(focused);
  element.innerHTML = html;
  element.removeAttribute("aria-busy");
  if (!focused) return;
  const again = links().find((link) => link.href === focused.href) ?? links()[place] ?? links().at(-1);
  again?.focus({ preventScroll: true });
}

/**
 * Fills the element from `data-load`: once, or `data-every` so many seconds.
 * With `data-token` it posts, and goes on while the tab is hidden, because it keeps a call held.
 */
export function keepLoaded(element) {
  const { load: url, every, token } = element.dataset;
  const options = token ? { method: "POST", headers: { "X-CSRF-Token": token } } : {};
  const isWanted = () => (token ? performance.now() - lastTouched < ABANDONED_MS : !document.hidden);
  let shown;
  async function load() {
    const response = await ask(url, options);
    // After a sign-in in another tab, this page's token is an old one.
    if (token && response?.status === 403) return location.reload();
    // What is on the screen is of more use during a call than the report of a short outage.
    if (token && response?.status >= 500) return (document.getElementById("offline").hidden = false);
    const html = await response?.text();
    if (html !== undefined && html !== shown) fill(element, (shown = html));
  }
  async function repeat() {
    if (isWanted()) await load().catch(console.warn);
    setTimeout(repeat, 1000 * every);
  }
  if (every) setTimeout(repeat, 1000 * every);
  else load();
}
