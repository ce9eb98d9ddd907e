// Changing language loads the page again. What was typed, and a secret that is shown once, come along.

const KEPT = "kept-for-the-other-language";
const fields = () => document.querySelectorAll("main :is(input, select, textarea)[name]:not([type=hidden], [type=file], [type=password])");
const isTick = (field) => field.type === "checkbox" || field.type === "radio";
const nameOf = (field) => [field.form?.getAttribute("action"), field.name, isTick(field) && field.value].join();

/** Other fields are left as the new page draws them, so that they show a colleague's change too. */
function isChanged(field) {
  // A refused form comes back with what was typed as its defaults, which the new page will lack.
  if (field.form?.method === "post" && document.querySelector("main [role=alert]:not([hidden])")) return true;
  if (field.options) return field.selectedIndex !== Math.max([...field.options].findIndex((option) => option.defaultSelected), 0);
  return isTick(field) ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

/** A language's thousands mark and decimal mark. */
function marks(language) {
  return Intl.NumberFormat(language).format(11111.1).replaceAll("1", "");
}

function keep() {
  const values = [...fields()].filter(isChanged).map((field) => [nameOf(field), isTick(field) ? field.checked : field.value]);
  const secrets = [...document.querySelectorAll("[data-secret]")].map((code) => [code.id, code.textContent]);
  sessionStorage.setItem(KEPT, JSON.stringify({ language: document.documentElement.lang, values, secrets }));
}

function restore({ language, values, secrets }) {
  const [before, after] = [language, document.documentElement.lang].map(marks);
  const kept = new Map(values);
  for (const field of fields()) {
    const value = kept.get(nameOf(field));
    const isNumber = field.type === "text" && ["decimal", "numeric"].includes(field.inputMode);
    if (value === undefined) continue;
    if (isTick(field)) field.checked = value;
    else field.value = isNumber ? value.replace(/[.,]/g, (mark) => after[before.indexOf(mark)]) : value;
  }
  for (const [id, text] of secrets) {
    const code = document.getElementById(id);
    if (!code || !text) continue;
    code.textContent = text;
    code.closest("section").hidden = false;
  }
}

const kept = sessionStorage.getItem(KEPT);
sessionStorage.removeItem(KEPT);
if (kept) restore(JSON.parse(kept));

for (const link of document.querySelectorAll("a[hreflang]")) {
  // A click that opens another tab leaves this page as it is.
  link.addEventListener("click", (event) => event.ctrlKey || event.metaKey || event.shiftKey || keep());
}
