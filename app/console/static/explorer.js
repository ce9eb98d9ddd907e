// Asks the server for a new exploration whenever the prices, the limit or the file change.
// Whatever acts on an exploration first waits for the one that answers the form as it is now.

import { connect } from "./dial.js";
import { ask } from "./parts.js";

const form = document.getElementById("question");
const exploration = document.getElementById("exploration");
const kept = [...form.querySelectorAll("[data-kept]")];
const valueOf = (field) => (field.type === "checkbox" ? "checked" : "value");
const hasFile = () => form.elements.file.files.length > 0;
const threshold = () => exploration.querySelector("#apply [name=threshold]").value;

const isReturning = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
const memory = `explorer-${document.documentElement.lang}`;
const before = JSON.parse((isReturning && sessionStorage.getItem(memory)) || "{}");

let choice = before.choice ?? "in-force";
let underWay;
let latest;
let released;

function send(pages, more, signal) {
  const fields = new FormData(form);
  for (const [name, value] of Object.entries(more)) fields.set(name, value);
  if (hasFile()) {
    const headers = { "X-CSRF-Token": form.dataset.csrf };
    return ask(`${form.action}/${pages.file}`, { method: "POST", body: fields, headers, signal });
  }
  for (const name of ["file", "days"]) fields.delete(name);
  return ask(`${form.action}/${pages.period}?${new URLSearchParams(fields)}`, { signal });
}

/** Resolves to whether the page now shows figures for the form. */
async function load(more) {
  underWay?.abort();
  const { signal } = (underWay = new AbortController());
  document.getElementById("file-options").hidden = !hasFile();
  exploration.ariaBusy = true;
  if (!form.reportValidity()) return false;
  const response = await send({ file: "file", period: "period" }, more, signal);
  const html = await response?.text().catch(() => undefined);
  // A click is lost if its button is replaced between the press and the release.
  await released;
  if (html === undefined || signal.aborted) return false;
  const hadFocus = document.activeElement.id;
  exploration.innerHTML = html;
  exploration.ariaBusy = false;
  if (hadFocus) document.getElementById(hadFocus)?.focus();
  if (!exploration.querySelector("#rows")) return false;
  connect(exploration, choice, (chosen) => (choice = chosen));
  return true;
}

function explore(more = {}) {
  latest = load(more);
}

async function downloadReport() {
  const response = await send({ file: "report", period: "report" }, { threshold: threshold() });
  if (!response) return;
  if (!response.ok) return exploration.querySelector("#apply").insertAdjacentHTML("beforeend", await response.text());
  const download = response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1];
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download }).click();
}

// The questions about a file stand outside the form, so their changes do not pass through it.
document.addEventListener("change", ({ target }) => {
  if (target.form !== form) return;
  if (target === form.elements.file) {
    form.elements.days.value = "";
    exploration.querySelector(".questions")?.remove();
  }
  explore();
});
form.addEventListener("submit", (event) => event.preventDefault());

exploration.addEventListener("pointerdown", () => {
  released = new Promise((resolve) => {
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => setTimeout(resolve), { once: true });
  });
});
exploration.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (await latest) exploration.querySelector("#apply").submit();
});
exploration.addEventListener("click", async ({ target }) => {
  if (target.id === "report" && (await latest)) downloadReport();
  if (target.id === "pace" && (await latest)) explore({ threshold: threshold(), with_pacing: true });
});

// Back and reload bring the fields back. A file cannot be kept, so they show the stored orders.
addEventListener("pagehide", () => {
  const fields = Object.fromEntries(kept.map((field) => [field.name, field[valueOf(field)]]));
  sessionStorage.setItem(memory, JSON.stringify({ choice, fields, seen: form.elements.seen.value }));
});
if (before.seen === form.elements.seen.value) {
  for (const field of kept) field[valueOf(field)] = before.fields[field.name];
}
explore();
