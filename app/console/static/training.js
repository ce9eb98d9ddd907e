// Sends the files of a training, and follows its progress.

import { ask } from "./parts.js";

const form = document.getElementById("upload");
form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  // Other forms can be sent only once. This one may be sent again after a refusal.
  event.stopPropagation();
  const [answer, tooLarge, sending] = ["answer", "too-large", "sending"].map((id) => document.getElementById(id));
  const body = new FormData(form);
  const size = [...body.values()].reduce((sum, value) => sum + (value.size ?? 0), 0);
  answer.innerHTML = "";
  tooLarge.hidden = size < Number(form.dataset.mostBytes);
  if (!tooLarge.hidden || !sending.hidden) return;
  sending.hidden = false;
  // With the token in a header, the server can refuse a request before it reads the files.
  const response = await ask(form.action, { method: "POST", body, headers: { "X-CSRF-Token": body.get("csrf") } });
  if (response?.ok) return location.assign(response.headers.get("Location"));
  sending.hidden = true;
  answer.innerHTML = (await response?.text()) ?? "";
});

const progress = document.getElementById("progress");
async function follow() {
  const response = await ask(progress.dataset.from);
  if ([204, 404].includes(response?.status)) return location.reload();
  if (response?.ok) progress.innerHTML = await response.text().catch(() => progress.innerHTML);
  setTimeout(follow, 1000);
}
if (progress) follow();
