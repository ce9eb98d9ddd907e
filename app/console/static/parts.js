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

/** Fills the element from `data-load`: once, or `data-every` so many seconds. */
export function keepLoaded(element) {
  const pause = 1000 * element.dataset.every;
  let shown;
  async function load() {
    const html = await (await ask(element.dataset.load))?.text();
    // Replacing what has the focus would throw a keyboard user back to the top.
    if (html === undefined || html === shown || element.contains(document.activeElement)) return;
    element.innerHTML = shown = html;
    element.removeAttribute("aria-busy");
  }
  async function repeat() {
    if (!document.hidden) await load().catch(console.warn);
    setTimeout(repeat, pause);
  }
  // Its forms are sent from here, as leaving the page would lose a note that is being written.
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    document.activeElement.blur();
    await fetch(event.target.action, { method: "POST", body: new FormData(event.target) });
    shown = undefined;
    await load();
  });
  if (pause) setTimeout(repeat, pause);
  else load();
}
