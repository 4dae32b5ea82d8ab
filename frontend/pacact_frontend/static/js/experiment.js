// The page of one experiment: ties the figures, the replay and the logs to the live status.
import { commentOn } from "./comments.js";
import { FigureCard } from "./figure.js";
import { live, status } from "./live.js";
import { Replay } from "./replay.js";
import { query, setQuery } from "./requests.js";

const viewPicker = document.getElementById("view");
const views = () => JSON.parse(status().views);

/** The training seed and condition whose test episodes are shown: those in the address, else the first. */
function selection() {
  const [seed, condition] = views().find(([s, c]) => `${s}` === (query("seed") ?? `${s}`) && c === (query("condition") ?? c)) ?? views()[0] ?? [];
  return { seed, condition };
}

const cards = [...document.querySelectorAll(".figure")].map(
  (card) => new FigureCard(card, [Number(live.dataset.experiment)], card.dataset.source === "tests" ? selection : () => ({})),
);
const replay = new Replay(`/api/v1/experiments/${live.dataset.experiment}`, selection);
const cardsOf = (source) => cards.filter((card) => card.source === source);

function refreshTests() {
  const chosen = selection();
  viewPicker.closest(".view").hidden = views().length < 2;
  viewPicker.replaceChildren(
    ...views().map(([seed, condition], i) => new Option(`seed ${seed}, ${condition}`, i, false, seed === chosen.seed && condition === chosen.condition)),
  );
  for (const name of JSON.parse(status().unmeasured)) document.getElementById(name)?.setAttribute("hidden", "");
  for (const card of cardsOf("tests")) card.refresh();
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
  let curves = Promise.resolve();
  if (now.active || seen.active || now.state !== seen.state) {
    curves = Promise.all(cardsOf("training").map((card) => (now.active ? card.follow() : card.refresh())));
    live.querySelectorAll(".stage[open]").forEach(refreshLog);
  }
  // The curves are highest on the page, so the heavier figures wait for them.
  if (now.tested !== seen.tested || (now.tested === "0" && now.active !== seen.active)) curves.then(refreshTests);
  else if (now.active || seen.active) replay.follow();
  seen = now;
}

viewPicker.addEventListener("change", () => {
  const [seed, condition] = views()[viewPicker.value];
  setQuery({ seed, condition });
  refreshTests();
});
live.addEventListener("toggle", ({ target }) => target.matches(".stage[open]") && refreshLog(target), true);
for (const button of document.querySelectorAll(".discuss")) {
  const figure = button.closest(".figure").id;
  button.addEventListener("click", () => commentOn({ figure, ...selection() }));
}
document.getElementById("moment")?.addEventListener("click", () => commentOn(replay.moment()));
live.addEventListener("updated", update);
update();

// Charts grow as they load, which would push a linked figure, moment or comment out of view.
const holding = new ResizeObserver(() => document.getElementById(location.hash.slice(1))?.scrollIntoView());
holding.observe(document.body);
for (const name of ["wheel", "pointerdown", "keydown"]) addEventListener(name, () => holding.disconnect(), { once: true });
setTimeout(() => holding.disconnect(), 10000);
