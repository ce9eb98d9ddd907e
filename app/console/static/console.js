// What every page does: live parts, shortcuts and careful forms.

import { keepLoaded } from "./parts.js";

const TYPING = "input:not([type=checkbox]), textarea, select";

document.querySelectorAll("[data-load]").forEach(keepLoaded);
document.querySelector("nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });

for (const box of document.querySelectorAll("[data-remember]")) {
  box.checked = localStorage.getItem(box.dataset.remember) !== "false";
  box.addEventListener("change", () => localStorage.setItem(box.dataset.remember, box.checked));
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return document.activeElement.blur();
  // A key held down must not record a result for the next customer too.
  const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
  const isWanted = localStorage.getItem("shortcuts") !== "false";
  if (!isPlain || !isWanted || !event.key || event.target.matches(TYPING)) return;
  const target = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!target) return;
  event.preventDefault();
  if (target.matches(TYPING)) target.focus();
  else target.click();
});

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
