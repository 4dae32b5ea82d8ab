// The export dialog: a figure's size, panels and labels, with a preview; and adding it, or a table, to a report.
// What is set for a figure is a draft, so it is there again the next time that the dialog opens.
import { once } from "./acts.js";
import { debounced, html, showProblem, toast } from "./dom.js";
import { dropDraft, readDraft, writeDraft } from "./drafts.js";
import { figureAddress, labelFields, panelFields } from "./figure_options.js";
import { getJson, present, send } from "./requests.js";

export { figureAddress };

const DEFAULT_SIZE = "two-column";
const dialog = document.getElementById("export");
const look = dialog.querySelector(".look");
const image = dialog.querySelector("img");
const toReport = dialog.querySelector(".to-report");
const startOver = html("button", { type: "button" }, "Reset");
let block;
let description;

export function pointDownloads(place, figure) {
  for (const link of place.querySelectorAll("[data-extension]")) link.href = figureAddress(figure, link.dataset.extension);
}

const draftKey = () => `export-${block.name}-${block.experiments}`;

function preview() {
  if (description) image.src = figureAddress(block, "svg");
}

/** Panels are kept by title, since a running experiment gains more of them. */
function keepLook() {
  block.size = look.elements.size.value;
  const panelTitles = block.panels.map((index) => description.panels[index].title);
  writeDraft(draftKey(), { size: block.size, labels: block.labels, panelTitles });
  pointDownloads(dialog, block);
}

function showLook() {
  const { size = DEFAULT_SIZE, labels = {}, panelTitles = [] } = readDraft(draftKey()) ?? {};
  const panels = description.panels.flatMap(({ title }, index) => (panelTitles.includes(title) ? [index] : []));
  Object.assign(block, { size, labels, panels });
  look.elements.size.value = size;
  look.querySelector(".kept div").replaceChildren(...panelFields(block, description));
  look.querySelector(".labels div").replaceChildren(...labelFields(block, description));
  pointDownloads(dialog, block);
  image.removeAttribute("src");
  preview();
}

function listReports() {
  return once(toReport, async () => {
    try {
      const reports = await getJson("/api/v1/reports");
      toReport.elements.report.replaceChildren(...reports.map(({ id, title }) => new Option(title, id)), new Option("A new report", ""));
      showProblem(toReport, null);
    } catch (error) {
      showProblem(toReport, error);
    }
  });
}

async function addToReport() {
  const id = toReport.elements.report.value;
  try {
    const report = await (id ? send("POST", `/api/v1/reports/${id}/blocks`, block) : send("POST", "/api/v1/reports", { title: "Untitled report", blocks: [block] }));
    dialog.close();
    toast(`Added to ${report.title}`, `/reports/${report.id}`);
  } catch (error) {
    showProblem(toReport, error);
  }
}

/** `chosen` is a report's block. A figure also comes with its description. */
export async function openExport(chosen, figureDescription) {
  block = Object.fromEntries(present(chosen));
  description = figureDescription;
  dialog.classList.toggle("plain", !description);
  if (description) showLook();
  dialog.showModal();
  if (toReport) await listReports();
}

look.append(html("div", {}, startOver));
startOver.addEventListener("click", () => {
  dropDraft(draftKey());
  showLook();
});
look.addEventListener("input", keepLook);
look.addEventListener("input", debounced(preview, 500));
look.addEventListener("submit", (event) => event.preventDefault());
toReport?.addEventListener("submit", (event) => {
  event.preventDefault();
  once(toReport, addToReport);
});
