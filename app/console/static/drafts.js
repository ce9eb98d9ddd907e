// A note that is being typed outlives a reload and a sign-in. It stays in this tab, and goes with it.

const KEY = "drafts";
const FIELDS = ["note", "retry_at", "retry_day"];
const unsaved = document.getElementById("unsaved");
const form = document.querySelector("[data-draft]");
const drafts = JSON.parse(sessionStorage.getItem(KEY)) ?? [];

const store = () => sessionStorage.setItem(KEY, JSON.stringify(drafts));

function forget(isOver) {
  drafts.splice(0, Infinity, ...drafts.filter((draft) => !isOver(draft)));
  store();
}

function keep(agent) {
  const order = form.dataset.draft;
  const fields = FIELDS.map((name) => form.elements[name]).filter(Boolean);
  const isThis = (draft) => draft.order === order && draft.agent === agent;
  function remember(event) {
    const values = Object.fromEntries(fields.map((field) => [field.name, field.value]));
    forget(isThis);
    if (fields.some((field) => field.value)) drafts.push({ order, agent, values, sent: event.type === "submit" });
    store();
  }
  for (const field of fields) field.value ||= drafts.find(isThis)?.values[field.name] ?? "";
  for (const type of ["input", "submit"]) form.addEventListener(type, remember);
}

function listOthers(agent) {
  for (const { order, values, agent: author } of drafts) {
    if (author !== agent || order === form?.dataset.draft || !values.note) continue;
    const href = `${unsaved.dataset.page}?${new URLSearchParams({ id: order })}`;
    unsaved.append(" ", Object.assign(document.createElement("a"), { href, textContent: order }));
    unsaved.hidden = false;
  }
}

// Only the server's confirmation ends a draft: the form may have met an expired session.
const saved = document.querySelector("[data-saved]")?.dataset.saved;
forget((draft) => draft.sent && draft.order === saved);
if (form) keep(unsaved.dataset.agent);
if (unsaved) listOthers(unsaved.dataset.agent);
document.querySelector("form[action$='/sign-out']")?.addEventListener("submit", () => forget(() => true));
