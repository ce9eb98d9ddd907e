// Asks the server for a new exploration whenever the prices, the limit or the file change.

import { connect } from "./dial.js";
import { ask } from "./parts.js";

const form = document.getElementById("question");
const exploration = document.getElementById("exploration");
let chosen = null;
let underWay;

function send(pages, more, signal) {
  const fields = new FormData(form);
  for (const [name, value] of Object.entries(more)) fields.set(name, value);
  if (form.elements.file.files.length) {
    const headers = { "X-CSRF-Token": form.dataset.csrf };
    return ask(`${form.action}/${pages.file}`, { method: "POST", body: fields, headers, signal });
  }
  for (const name of ["file", "days", "date_order"]) fields.delete(name);
  return ask(`${form.action}/${pages.period}?${new URLSearchParams(fields)}`, { signal });
}

async function explore() {
  if (!form.reportValidity()) return;
  document.getElementById("file-options").hidden = !form.elements.file.files.length;
  underWay?.abort();
  underWay = new AbortController();
  exploration.ariaBusy = true;
  const response = await send({ file: "file", period: "period" }, {}, underWay.signal);
  const html = await response?.text().catch(() => undefined);
  if (html === undefined) return;
  const hadFocus = document.activeElement.id;
  exploration.innerHTML = html;
  exploration.ariaBusy = false;
  if (hadFocus) document.getElementById(hadFocus)?.focus();
  if (!exploration.querySelector("#rows")) return;
  connect(exploration, chosen, (threshold) => (chosen = threshold));
  exploration.querySelector("#report").addEventListener("click", downloadReport);
}

async function downloadReport(event) {
  const threshold = exploration.querySelector("#apply [name=threshold]").value;
  const response = await send({ file: "report", period: "report" }, { threshold });
  if (!response) return;
  if (!response.ok) return event.target.parentNode.insertAdjacentHTML("afterend", await response.text());
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: "report.html" }).click();
}

form.addEventListener("change", explore);
form.addEventListener("submit", (event) => event.preventDefault());
explore();
