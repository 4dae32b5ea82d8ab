// The new-experiment form: keeps its parts in step, and has the server check it as it is filled in.
import { debounced, html, toast } from "./dom.js";
import { keepDraft, offerDrafts } from "./form_draft.js";
import { followTask, makeRowsFor, offerSettings, rowActions, showRows, tickMethod } from "./form_rows.js";
import { describeInputs, goToProblem, openGroups, showProblems, showSettings } from "./form_settings.js";
import { signInEnded } from "./session.js";

const form = document.querySelector(".experiment-form");
const inputs = document.getElementById("inputs");
const preview = document.getElementById("preview");

let hints;
let chosen;
/** Counts the edits, so that an answer about an earlier state of the form is not shown. */
let edits = 0;

function show() {
  showRows(hints.unavailable);
  showSettings(hints);
  offerSettings(hints);
  describeInputs();
}

/** Takes up the inputs as the server or a draft has filled them. */
function adopt() {
  hints = JSON.parse(inputs.querySelector("[data-hints]").dataset.hints);
  chosen = { task: form.elements.task.value, preset: form.elements.preset.value };
  show();
  goToProblem();
}

/** Sends the form as it stands. Returns the server's answer, or null once the foot says why there is none. */
async function post(path) {
  const options = { method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "manual" };
  const response = await fetch(`/experiments/new/${path}`, options).catch(() => null);
  if (response?.ok || response?.status === 422) return response;
  let reason = response ? `the server answered ${response.status}` : "the server is not answering";
  if (response?.type === "opaqueredirect") {
    reason = "your sign-in has ended";
    signInEnded();
  }
  preview.replaceChildren(html("p", { class: "bad" }, `The form could not be checked: ${reason}.`));
  return null;
}

async function check() {
  if (!document.body.dataset.writes) return;
  const edit = edits;
  const response = await post("preview");
  const answer = await response?.json();
  if (!answer || edit !== edits) return;
  hints = answer.hints;
  preview.innerHTML = answer.preview; // The server's own template, which has escaped the users' text.
  showProblems(answer.problems);
  show();
}
const checkSoon = debounced(check, 350);

function edited() {
  edits += 1;
  document.getElementById("refused")?.remove();
  show();
  keepDraft(form);
  checkSoon();
}

async function moveMoreIntoFields() {
  const edit = edits;
  const response = await post("fields");
  const markup = await response?.text();
  if (!markup || edit !== edits) return;
  inputs.innerHTML = markup;
  adopt();
  if (!response.ok) return;
  edited();
  document.getElementById("more").closest("details").querySelector("summary").focus({ preventScroll: true });
  toast("Moved into the fields.");
}

/** A name such as "contour-few-demos" follows its experiment to another task or preset. */
function followInName(before, after) {
  const field = form.elements.name;
  const word = before.replace(/[^\w]/g, "\\$&");
  if (before) field.value = field.value.replace(new RegExp(`(?<![a-z0-9])${word}(?![a-z0-9])`, "gi"), after);
}

form.addEventListener("input", ({ target }) => {
  if (target.id === "search") {
    openGroups();
    showSettings(hints);
    return;
  }
  if (target.matches("[data-method]")) tickMethod(target);
  if (target.name === "task") followTask(chosen.task, target.value);
  if (target.name === "task" || target.name === "preset") {
    followInName(chosen[target.name], target.value);
    chosen[target.name] = target.value;
  }
  edited();
});

form.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-action]");
  const action = button?.dataset.action;
  if (action === "show-problem") goToProblem();
  if (action === "move-more") moveMoreIntoFields();
  if (action in rowActions) {
    const next = rowActions[action](button);
    edited();
    next.focus();
  }
});

// Enter in the search box must not start the experiment.
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.id === "search") event.preventDefault();
});

form.addEventListener("draft-restoring", ({ detail }) => {
  makeRowsFor(detail);
  showRows(hints.unavailable);
});
form.addEventListener("draft-restored", () => {
  edits += 1;
  openGroups();
  adopt();
  check().then(() => document.getElementById("refused") && goToProblem());
});

offerDrafts(form);
adopt();
check();
