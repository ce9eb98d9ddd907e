// A plain key only moves the focus. Whatever changes something needs Alt, so stray typing is harmless.

const TYPING = "input:not([type=checkbox]), textarea, select";
const DOUBLE_PRESS_MS = 700;

const marked = (key) => document.querySelector(`[data-key="${CSS.escape(key.toLowerCase())}"]`);

function withAlt(event) {
  // By the key's place, because on a Mac it types another character. In a field, that comes first.
  const key = event.code.replace(/^(Key|Digit)/, "");
  const isTyped = event.target.matches(TYPING) && event.key.toLowerCase() !== key.toLowerCase();
  const target = !isTyped && marked(key);
  if (!target) return;
  event.preventDefault();
  if (target.matches(TYPING)) target.focus();
  else target.click();
}

function alone(event) {
  // Someone who starts to type a number is looking for an order.
  const isNumber = /^[\d+#]$/.test(event.key);
  const target = marked(isNumber ? "/" : event.key);
  if (!target?.matches(TYPING)) return;
  if (!isNumber) event.preventDefault();
  target.focus();
  if (target.type === "search") target.select();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return document.activeElement.blur();
  const isOff = localStorage.getItem("shortcuts") === "false";
  if (isOff || !event.key || event.repeat || event.isComposing || event.ctrlKey || event.metaKey) return;
  if (event.altKey) withAlt(event);
  else if (!event.target.matches(TYPING)) alone(event);
});

// The second half of a double click must not record a result for the next customer.
for (const button of document.querySelectorAll("[data-not-at-once]")) {
  button.disabled = true;
  setTimeout(() => (button.disabled = false), DOUBLE_PRESS_MS);
}
