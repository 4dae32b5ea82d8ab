// The page that compares a selection of experiments.
import { openExport } from "./exporting.js";
import { FigureCard } from "./figure.js";
import { query } from "./requests.js";

const experiments = document.getElementById("selection").dataset.experiments.split(",").map(Number);

for (const card of document.querySelectorAll(".figure")) {
  new FigureCard(card, experiments, () => ({ seed: query("seed"), condition: query("condition") })).refresh();
}
for (const card of document.querySelectorAll(".table")) {
  const block = { kind: "table", name: card.dataset.name, experiments, baseline: query("baseline") };
  card.querySelector(".export")?.addEventListener("click", () => openExport(block));
}
