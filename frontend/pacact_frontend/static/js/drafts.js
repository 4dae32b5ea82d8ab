// Drafts: what a user has written and not yet sent. They stay in this browser through reloads and an expired sign-in.
// They belong to one account, and are deleted when it signs out or another signs in.
import { toast } from "./dom.js";

const PREFIX = "draft:";
const OWNER = "account";
const SUBMITTED = "submitted-draft";
const account = document.body.dataset.account;
const untouched = new WeakMap();
/** The drafts that the browser had no room for. */
const unstored = new Set();

/** False once this page's user has signed out, or another has signed in, in any tab. */
export const ownsBrowser = () => localStorage.getItem(OWNER) === account;

export const readDraft = (key) => (ownsBrowser() ? JSON.parse(localStorage.getItem(PREFIX + key)) : null);

export function dropDraft(key) {
  unstored.delete(key);
  if (ownsBrowser()) localStorage.removeItem(PREFIX + key);
}

/** Keeps any value that JSON can hold. */
export function writeDraft(key, value) {
  if (!ownsBrowser()) return;
  try {
    localStorage.setItem(PREFIX + key, JSON.stringify(value));
    unstored.delete(key);
  } catch {
    if (!unstored.has(key)) toast("This browser has no room to keep your draft. Save it before you leave the page.");
    unstored.add(key);
  }
}

export function dropAllDrafts() {
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith(PREFIX)) localStorage.removeItem(key);
  }
}

export function releaseBrowser() {
  dropAllDrafts();
  localStorage.removeItem(OWNER);
}

const isDrafted = (field) => field.name && field.matches("input, select, textarea") && !["password", "file"].includes(field.type);
const isBox = (field) => field.type === "checkbox" || field.type === "radio";
const fieldsOf = (form) => [...form.elements].filter(isDrafted);

/** Each name's values, in order. A name whose boxes are all unticked has none. */
function valuesOf(form) {
  const values = {};
  for (const field of fieldsOf(form)) {
    values[field.name] ??= [];
    if (field.checked || !isBox(field)) values[field.name].push(field.value);
  }
  return values;
}

function fill(form, values) {
  const remaining = structuredClone(values);
  for (const field of fieldsOf(form).filter(({ name }) => name in values)) {
    if (isBox(field)) field.checked = values[field.name].includes(field.value);
    else field.value = remaining[field.name].shift() ?? "";
  }
}

/** Stores a `data-draft` form. Typing does this itself; call it after a script has changed a field. */
export function keepForm(form) {
  const values = valuesOf(form);
  if (JSON.stringify(values) === untouched.get(form)) dropDraft(form.dataset.draft);
  else writeDraft(form.dataset.draft, values);
}

/**
 * Puts the drafts back into the `data-draft` forms under `root`, once for each form.
 * Such a form gets "draft-restoring", whose `detail` holds the values, so that it can add rows, and then "draft-restored".
 */
export function restoreForms(root = document) {
  for (const form of root.querySelectorAll("form[data-draft]")) {
    if (untouched.has(form)) continue;
    // The browser's own memory of a form would refill it, on Back, for whoever has signed in since.
    form.setAttribute("autocomplete", "off");
    untouched.set(form, JSON.stringify(valuesOf(form)));
    const values = readDraft(form.dataset.draft);
    if (!values) continue;
    form.dispatchEvent(new CustomEvent("draft-restoring", { bubbles: true, detail: values }));
    fill(form, values);
    form.closest("details")?.setAttribute("open", "");
    form.dispatchEvent(new Event("draft-restored", { bubbles: true }));
  }
}

/** The server redirects a plain form that it has accepted. A refusal or an error comes without a redirect. */
function dropAcceptedDraft() {
  const key = sessionStorage.getItem(SUBMITTED);
  sessionStorage.removeItem(SUBMITTED);
  const [navigation] = performance.getEntriesByType("navigation");
  if (key && navigation.redirectCount > 0) dropDraft(key);
}

if (account && !ownsBrowser()) {
  dropAllDrafts();
  localStorage.setItem(OWNER, account);
}
dropAcceptedDraft();

addEventListener("input", ({ target }) => {
  if (untouched.has(target.form)) keepForm(target.form);
});
addEventListener("reset", ({ target }) => {
  if (untouched.has(target)) dropDraft(target.dataset.draft);
});
addEventListener("submit", ({ target, defaultPrevented }) => {
  const isPlain = !target.dataset.call && !defaultPrevented;
  if (isPlain && untouched.has(target)) sessionStorage.setItem(SUBMITTED, target.dataset.draft);
});
addEventListener("beforeunload", (event) => {
  if (unstored.size && ownsBrowser()) event.preventDefault();
});
