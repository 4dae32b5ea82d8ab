// The report's editor. What is unsaved is a draft, with the version that it started from, so the server can merge it.
import { LEAVING, once } from "./acts.js";
import { html, showProblem } from "./dom.js";
import { dropDraft, readDraft, writeDraft } from "./drafts.js";
import { blockFields } from "./report_blocks.js";
import { send } from "./requests.js";

const byId = (id) => document.getElementById(id);
const editor = byId("editor");
const saved = JSON.parse(editor.dataset.report);
const settings = JSON.parse(editor.dataset.settings);
const draftKey = `report-${saved.id}`;
const restored = readDraft(draftKey);
const start = restored ?? saved;
/** Each card's block. The cards' order on the page is the blocks' order. */
const blockOf = new WeakMap();
/** The version that the conflict on show is with. */
let warnedOf = null;

const cards = () => [...byId("blocks").children];
const content = () => ({ title: byId("title").value, blocks: cards().map((card) => blockOf.get(card)) });

function keep() {
  const edited = content();
  const isUnchanged = start.version === saved.version && JSON.stringify(edited) === JSON.stringify({ title: saved.title, blocks: saved.blocks });
  if (isUnchanged) dropDraft(draftKey);
  else writeDraft(draftKey, { ...edited, version: start.version });
}

function numberCards() {
  for (const [index, card] of cards().entries()) {
    card.querySelector("h2").textContent = `Block ${index + 1}`;
    card.querySelector(".up").disabled = !card.previousElementSibling;
    card.querySelector(".down").disabled = !card.nextElementSibling;
  }
  const isFull = cards().length >= settings.maxBlocks;
  for (const button of editor.querySelectorAll("[data-add]")) button.disabled = isFull;
  byId("full").hidden = !isFull;
}

function tool(name, label, action) {
  const button = html("button", { type: "button", class: `quiet ${name}` }, label);
  button.addEventListener("click", () => {
    action();
    numberCards();
    keep();
  });
  return button;
}

function addCard(block) {
  const card = html("section", { class: "card padded stack block" });
  // A move shifts the neighbour, so that this card keeps the focus.
  const tools = [
    tool("up", "Move up", () => card.after(card.previousElementSibling)),
    tool("down", "Move down", () => card.before(card.nextElementSibling)),
    tool("remove", "Remove", () => {
      if (!block.text || confirm("Remove this text?")) card.remove();
    }),
  ];
  card.append(html("div", { class: "block-heading" }, html("h2"), html("div", { class: "actions" }, ...tools)), ...blockFields(block, settings));
  blockOf.set(card, block);
  byId("blocks").append(card);
  return card;
}

function newBlock(kind) {
  if (kind === "text") return { kind, text: "" };
  const experiments = content().blocks.findLast((block) => block.experiments)?.experiments ?? [];
  const block = { kind, name: settings.names[kind][0], experiments };
  return kind === "figure" ? { ...block, size: "two-column" } : block;
}

function showRefusal(error) {
  const isDeleted = error.status === 404 && error.message.startsWith("There is no report");
  warnedOf = error.body?.version ?? null;
  const isConflict = isDeleted || warnedOf !== null;
  byId("conflict").hidden = !isConflict;
  byId("conflict").querySelector("b").textContent = isDeleted ? "This report has been deleted." : error.message;
  for (const choice of byId("conflict").querySelectorAll(".theirs")) choice.hidden = isDeleted;
  byId("see-theirs").href = `/reports/${saved.id}?version=${warnedOf}`;
  showProblem(editor.querySelector(".heading"), isConflict ? null : error);
  scrollTo(0, 0);
}

async function save(request) {
  try {
    const { id } = await request();
    dropDraft(draftKey);
    location.assign(`/reports/${id}`);
    return LEAVING;
  } catch (error) {
    showRefusal(error);
  }
}

editor.addEventListener("submit", (event) => {
  event.preventDefault();
  const revise = (overrule) => send("PUT", `/api/v1/reports/${saved.id}`, { ...content(), version: start.version, overrule });
  const requests = { save: () => revise(null), overrule: () => revise(warnedOf), copy: () => send("POST", "/api/v1/reports", content()) };
  once(editor, () => save(requests[event.submitter?.value ?? "save"]));
});
editor.addEventListener("input", keep);
for (const button of editor.querySelectorAll("[data-add]")) {
  button.addEventListener("click", () => {
    addCard(newBlock(button.dataset.add)).querySelector("textarea, select").focus();
    numberCards();
    keep();
  });
}
byId("discard").addEventListener("click", () => {
  if (!confirm("Discard your unsaved changes?")) return;
  dropDraft(draftKey);
  location.reload();
});
// A page that Back brings out of memory would hold changes that have been saved since.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

byId("title").value = start.title;
byId("restored").hidden = !restored;
structuredClone(start.blocks).forEach(addCard);
numberCards();
