// Editing an experiment's tags. Only what the user added and removed is sent, so another's change meanwhile holds.
import { once } from "./acts.js";
import { showProblem } from "./dom.js";
import { dropDraft, readDraft, writeDraft } from "./drafts.js";
import { live } from "./live.js";
import { getJson, send } from "./requests.js";

const popover = document.getElementById("tagging");
const form = popover.querySelector("form");
const field = form.elements.tags;
const path = `/api/v1/experiments/${live.dataset.experiment}`;
const draftKey = `tags-${live.dataset.experiment}`;
const draft = readDraft(draftKey);
/** The tags that the field was filled with. */
let shown = draft?.shown ?? [];
field.value = draft?.typed ?? "";

const isEdited = () => field.value !== shown.join(", ");

function show(tags) {
  if (isEdited() || tags.join() === shown.join()) return;
  shown = tags;
  field.value = tags.join(", ");
}

async function save() {
  const typed = field.value.split(",").map((tag) => tag.trim()).filter(Boolean);
  const change = { add: typed.filter((tag) => !shown.includes(tag)), remove: shown.filter((tag) => !typed.includes(tag)) };
  try {
    shown = await send("PATCH", `${path}/tags`, change);
    field.value = shown.join(", ");
    dropDraft(draftKey);
    showProblem(form, null);
    popover.hidePopover();
    live.dispatchEvent(new Event("refresh"));
  } catch (error) {
    showProblem(form, error);
  }
}

popover.addEventListener("beforetoggle", ({ newState }) => {
  if (newState !== "open") return;
  show([...live.querySelectorAll(".review .tag")].map((tag) => tag.textContent));
  // The page may be some seconds old.
  getJson(path).then(({ tags }) => show(tags), (error) => showProblem(form, error));
});
field.addEventListener("input", () => writeDraft(draftKey, { shown, typed: field.value }));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  once(form, save);
});
