// A cell's page: waits for its import, and then draws its demonstration.
import { html } from "./dom.js";
import { drawPanel } from "./plot.js";
import { getJson } from "./requests.js";

const POLL_MS = 1000;
const { api, waiting } = document.getElementById("cell").dataset;
const card = document.getElementById("demonstration");

async function reloadOnceImported() {
  // The server may be restarting, so a failed request is only tried again.
  const cell = await getJson(api).catch(() => null);
  if (cell && (cell.report || cell.error)) location.reload();
  else setTimeout(reloadOnceImported, POLL_MS);
}

async function showDemonstration() {
  const { panels } = await getJson(`${api}/demonstration`);
  const plots = panels.map(() => html("div", { class: "plot" }));
  const frames = panels.map((panel, index) => html("div", { class: "panel" }, html("h3", {}, panel.title), plots[index]));
  card.querySelector(".panels").replaceChildren(...frames);
  const draw = () => panels.forEach((panel, index) => drawPanel(plots[index], panel));
  addEventListener("themechange", draw);
  draw();
}

if (waiting) setTimeout(reloadOnceImported, POLL_MS);
if (card) showDemonstration().catch((error) => (card.querySelector("[role=status]").textContent = error.message));
