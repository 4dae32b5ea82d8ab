// The drafts of the new-experiment form. Each starting point, such as a template, has its own, under its address.
import { dropDraft, keepForm, readDraft, writeDraft } from "./drafts.js";

const LAST_EDITED = "last-edited-form";

export function keepDraft(form) {
  keepForm(form);
  writeDraft(LAST_EDITED, form.dataset.draft);
}

/** Says when the form holds a draft, and leads back to one that was left for another starting point. */
export function offerDrafts(form) {
  const address = form.dataset.draft;
  const own = document.getElementById("own-draft");
  form.addEventListener("draft-restored", () => {
    own.hidden = document.getElementById("refused") !== null;
  });
  own.querySelector("button").addEventListener("click", () => {
    dropDraft(address);
    location.replace(address);
  });

  const last = readDraft(LAST_EDITED);
  const other = document.getElementById("other-draft");
  if (last && last !== address && readDraft(last)) {
    other.querySelector("a").href = last;
    other.hidden = false;
  }
}
