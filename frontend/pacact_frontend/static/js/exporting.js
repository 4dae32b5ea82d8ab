// The export dialog: a figure's size, panels and labels, with a preview; and adding it, or a table, to a report.
import { debounced, html, showProblem, toast } from "./dom.js";
import { address, getJson, present, send } from "./requests.js";

const dialog = document.getElementById("export");
const look = dialog.querySelector(".look");
const toReport = dialog.querySelector(".to-report");
let block;

export function figureAddress({ name, experiments, labels, panels, kind: _, ...view }, extension) {
  const single = experiments.length === 1;
  const values = { ...view, experiments: single ? null : experiments.join(), panels: panels?.join(), labels: labels && JSON.stringify(labels) };
  return address(`/api/v1/${single ? `experiments/${experiments[0]}` : "compare"}/figures/${name}.${extension}`, values);
}

export function pointDownloads(place, figure) {
  for (const link of place.querySelectorAll("[data-extension]")) link.href = figureAddress(figure, link.dataset.extension);
}

function readLook() {
  const renamed = [...look.querySelectorAll(".labels input")].filter((input) => input.value !== input.defaultValue);
  block.labels = Object.fromEntries(renamed.map((input) => [input.defaultValue, input.value]));
  block.panels = [...look.querySelectorAll(".kept :checked")].map((box) => Number(box.value));
  block.size = look.elements.size.value;
  pointDownloads(dialog, block);
}

const preview = () => (dialog.querySelector("img").src = figureAddress(block, "svg"));

function textsOf({ title, panels }) {
  const own = panels.flatMap(({ title, x, y }) => [title, x.label, y.label, ...[...x.ticks, ...y.ticks].map(([, name]) => name)]);
  return [...new Set([title, ...panels.flatMap(({ series }) => series.map(({ label }) => label)), ...own])].filter(Boolean);
}

/** `chosen` is a report's block. A figure also comes with its description. */
export async function openExport(chosen, description) {
  block = Object.fromEntries(present(chosen));
  dialog.classList.toggle("plain", !description);
  if (description) {
    const box = (index) => html("input", { type: "checkbox", value: index, checked: "" });
    look.querySelector(".kept div").replaceChildren(...description.panels.map(({ title }, i) => html("label", { class: "check" }, box(i), title)));
    look.querySelector(".labels div").replaceChildren(...textsOf(description).map((value) => html("input", { value, maxlength: 300, "aria-label": `Rename ${value}` })));
    dialog.querySelector("img").removeAttribute("src");
    readLook();
    preview();
  }
  dialog.showModal();
  if (!toReport) return;
  const reports = await getJson("/api/v1/reports");
  toReport.elements.report.replaceChildren(...reports.map(({ id, title }) => new Option(title, id)), new Option("A new report", ""));
}

look.addEventListener("input", readLook);
look.addEventListener("input", debounced(preview, 500));
look.addEventListener("submit", (event) => event.preventDefault());
toReport?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const id = toReport.elements.report.value;
  try {
    const report = await (id ? send("POST", `/api/v1/reports/${id}/blocks`, block) : send("POST", "/api/v1/reports", { title: "Untitled report", blocks: [block] }));
    showProblem(toReport, null);
    dialog.close();
    toast(`Added to ${report.title}`, `/reports/${report.id}`);
  } catch (error) {
    showProblem(toReport, error);
  }
});
