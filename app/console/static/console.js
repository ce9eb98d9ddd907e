// What every page does: live parts, shortcuts and careful forms.

import "./drafts.js";
import "./shortcuts.js";
import { keepLoaded } from "./parts.js";

document.querySelectorAll("[data-load]").forEach(keepLoaded);
document.querySelector("nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });

for (const box of document.querySelectorAll("[data-remember]")) {
  box.checked = localStorage.getItem(box.dataset.remember) !== "false";
  box.addEventListener("change", () => localStorage.setItem(box.dataset.remember, box.checked));
}

document.addEventListener("submit", (event) => {
  const { dataset, method } = event.target;
  if (method !== "post") return;
  if ("sent" in dataset || (dataset.confirm && !confirm(dataset.confirm))) event.preventDefault();
  else dataset.sent = "";
});

addEventListener("pageshow", (event) => {
  // Brought back from memory, a page could show a customer after its agent has signed out.
  if (event.persisted) location.reload();
});

for (const button of document.querySelectorAll("[data-copy]")) {
  // A reload must not send the form again, and make a second secret.
  history.replaceState(null, "");
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source);
    // Plain http has no clipboard; the text is then left selected.
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = button.dataset.copied;
  });
}
