// The page of one experiment: ties the figures, the replay and the logs to the live status.
import { FigureCard } from "./figure.js";
import { live, status } from "./live.js";
import { Replay } from "./replay.js";
import { query, setQuery } from "./requests.js";

const viewPicker = document.getElementById("view");
const views = () => JSON.parse(status().views);

/** The training seed and condition whose test episodes are shown: those in the address, else the first. */
function selection() {
  const [seed, condition] = views().find(([s, c]) => `${s}` === query("seed") && c === query("condition")) ?? views()[0] ?? [];
  return { seed, condition };
}

const cards = [...document.querySelectorAll(".figure")].map(
  (card) => new FigureCard(card, live.dataset.api, card.dataset.source === "tests" ? selection : () => ({})),
);
const replay = new Replay(live.dataset.api, selection);
const refreshCards = (source) => cards.filter((card) => card.source === source).forEach((card) => card.refresh());

function refreshTests() {
  const chosen = selection();
  viewPicker.closest(".view").hidden = views().length < 2;
  viewPicker.replaceChildren(
    ...views().map(([seed, condition], i) => new Option(`seed ${seed}, ${condition}`, i, false, seed === chosen.seed && condition === chosen.condition)),
  );
  refreshCards("tests");
  replay.refresh(views().length > 0);
}

async function refreshLog(stage) {
  const log = stage.querySelector(".log");
  const response = await fetch(stage.dataset.log);
  const text = response.ok ? (await response.text()) || "Nothing logged yet." : "The log could not be loaded.";
  if (text === log.textContent) return;
  const following = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  log.textContent = text;
  if (following) log.scrollTop = log.scrollHeight;
}

let seen = {};
function update() {
  const now = { ...status() };
  if (now.active || seen.active || now.state !== seen.state) {
    refreshCards("training");
    live.querySelectorAll(".stage[open]").forEach(refreshLog);
  }
  if (now.tested !== seen.tested) refreshTests();
  seen = now;
}

viewPicker.addEventListener("change", () => {
  const [seed, condition] = views()[viewPicker.value];
  setQuery({ seed, condition });
  refreshTests();
});
live.addEventListener("toggle", ({ target }) => target.matches(".stage[open]") && refreshLog(target), true);
live.addEventListener("updated", update);
update();
