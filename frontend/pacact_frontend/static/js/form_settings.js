// The settings of the new-experiment form: their defaults, which of them are in sight, and the refusals beside them.
import { html } from "./dom.js";

const holdsSomething = (field) => (field.type === "checkbox" ? field.checked : field.value.trim() !== "");

/** Says which rows give the setting another value than its field does. */
function replacedBy(path) {
  const rows = [...document.querySelectorAll(".change")].filter((row) => row.querySelector("select").value === path);
  if (rows.some((row) => row.closest("#sweep"))) return "The sweep sets this.";
  const labels = rows.map((row) => row.closest(".variant").querySelector("input")).map((label) => label.value || label.placeholder);
  return labels.length ? `Overridden in ${labels.join(", ")}.` : "";
}

function showSetting(setting, { defaults, unread }, words) {
  const field = setting.querySelector("[name]");
  const usual = defaults[field.name] ?? "";
  if (field.options) field.options[0].textContent = `${usual} (preset)`;
  else field.placeholder = usual;

  const text = `${setting.closest(".group").querySelector("b").textContent} ${setting.querySelector("label").textContent} ${setting.dataset.help}`;
  const matches = words.every((word) => text.toLowerCase().includes(word));
  const isRefused = setting.querySelector(".problem") !== null;
  // A field that holds something is sent, and so it stays in sight. So does one that is refused, or being edited.
  const needed = holdsSomething(field) || field === document.activeElement || isRefused;
  const reason = unread[field.name];
  setting.hidden = !needed && (words.length ? !matches : Boolean(reason));
  field.disabled = !needed && Boolean(reason);
  setting.querySelector(".unread").textContent = isRefused ? "" : (reason ?? replacedBy(field.name));
  return matches;
}

/** Shows the settings that are read. A search finds the others too, disabled and with the reason. */
export function showSettings(hints) {
  const words = document.getElementById("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  let anyMatch = false;
  for (const setting of document.querySelectorAll(".setting")) {
    setting.dataset.help ??= setting.querySelector(".help").textContent;
    if (showSetting(setting, hints, words)) anyMatch = true;
  }
  document.getElementById("no-match").hidden = anyMatch;
  document.getElementById("name").placeholder = hints.defaults.name ?? "";
  for (const group of document.querySelectorAll(".groups > details")) {
    const changed = [...group.querySelectorAll("[name]")].filter(holdsSomething).length;
    group.querySelector(".changed").textContent = changed ? `${changed} set` : "";
    group.hidden = !group.querySelector(".field:not([hidden])");
  }
}

/** A search opens every group. Without one, those that hold something are open. */
export function openGroups() {
  const searching = document.getElementById("search").value.trim() !== "";
  for (const group of document.querySelectorAll(".groups > details")) {
    group.open = (searching && group.matches(".group")) || [...group.querySelectorAll("[name]")].some(holdsSomething);
  }
}

/** Ties each input to its help and its refusal, for screen readers and for the red border. */
export function describeInputs() {
  for (const field of document.querySelectorAll("#inputs [name]")) {
    const place = field.closest("[data-place]");
    const notes = [...(place?.querySelectorAll(":scope > :is(.problem, .help)") ?? [])];
    field.setAttribute("aria-describedby", notes.map((note) => note.id).join(" "));
    field.ariaInvalid = notes.some((note) => note.matches(".problem")) ? "true" : null;
  }
}

/** `problems` holds messages by the `data-place` of the element in which they belong. */
export function showProblems(problems) {
  for (const old of document.querySelectorAll("#inputs .problem")) old.remove();
  for (const place of document.querySelectorAll("#inputs [data-place]")) {
    const messages = problems[place.dataset.place];
    if (!messages) continue;
    const note = html("div", { class: "problem", id: `${place.dataset.place}-error` }, ...messages.map((message) => html("p", {}, message)));
    place.insertBefore(note, place.querySelector(":scope > :is(.help, .foot)"));
  }
}

/** Brings every refusal into sight, and moves to the first. */
export function goToProblem() {
  const notes = [...document.querySelectorAll("#inputs .problem")];
  for (const note of notes) note.closest("details")?.setAttribute("open", "");
  const place = notes[0]?.parentElement;
  (place?.querySelector("input:enabled") ?? place?.querySelector("select, textarea"))?.focus({ preventScroll: true });
  notes[0]?.scrollIntoView({ block: "center" });
}
