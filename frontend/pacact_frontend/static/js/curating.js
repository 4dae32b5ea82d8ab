// A dataset's flagged episodes, and the form that makes a new dataset without them.
import { LEAVING, once } from "./acts.js";
import { html, showProblem } from "./dom.js";
import { dropDraft, keepForm } from "./drafts.js";
import { getJson, send } from "./requests.js";

const card = document.getElementById("flags");
const [note, list, leaveAllOut] = ["[role=status]", "ul", "header button"].map((selector) => card.querySelector(selector));
const picker = document.querySelector("#episode-view select");
const form = document.getElementById("curating");
const ownLeaveOut = form?.querySelector(".leave-out");
const MAX_EPISODES = 250_000;
const MAX_SHOWN = 200;
const RETRY_MS = 1500;

/** The episodes that a text such as "7, 12, 30-34" names. */
function episodesIn(text) {
  const pieces = text.replace(/\s*[-–]\s*/g, "-").split(/[\s,;]+/).filter(Boolean);
  return pieces.flatMap((piece) => {
    const [, first, last = first] = piece.match(/^(\d+)(?:-(\d+))?$/) ?? [];
    if (!(Number(first) <= Number(last) && Number(last) < MAX_EPISODES)) throw new Error(`“${piece}” is no episode, and no range such as 30-34.`);
    return Array.from({ length: last - first + 1 }, (_, index) => Number(first) + index);
  });
}

/** While a range is half typed, the boxes stay as they are. */
function tickBoxes() {
  let leftOut;
  try {
    leftOut = new Set(episodesIn(ownLeaveOut.value));
  } catch {
    return;
  }
  for (const box of list.querySelectorAll("input")) box.checked = leftOut.has(Number(box.value));
}

function setLeftOut(episodes, isLeftOut) {
  const place = form.querySelector(".submit");
  showProblem(place, null);
  try {
    const others = episodesIn(ownLeaveOut.value).filter((episode) => !episodes.includes(episode));
    ownLeaveOut.value = [...others, ...(isLeftOut ? episodes : [])].sort((a, b) => a - b).join(", ");
    keepForm(form);
    tickBoxes();
  } catch (error) {
    showProblem(place, error);
    ownLeaveOut.focus();
  }
}

function showEpisode(event, episode) {
  event.preventDefault();
  picker.value = episode;
  picker.dispatchEvent(new Event("change"));
  picker.closest("section").scrollIntoView();
}

function flaggedRow(episode, flags) {
  const link = html("a", { href: `?episode=${episode}#episode-view` }, `Episode ${episode}`);
  link.addEventListener("click", (event) => showEpisode(event, episode));
  const reasons = flags.map(({ kind, reason }) => html("p", {}, html("span", { class: "badge unreliable" }, kind), ` ${reason}`));
  const row = html("li", {}, link, html("div", {}, ...reasons));
  if (form) {
    const box = html("input", { type: "checkbox", value: episode, "aria-label": `Leave out episode ${episode}` });
    box.addEventListener("change", () => setLeftOut([episode], box.checked));
    row.append(html("label", { class: "check" }, box, "Leave out"));
  }
  return row;
}

function summary(count, { is_too_small: isTooSmall, cameras_pending: pending }) {
  const sentences = [count ? `${count} of ${picker.length}. Look at each before you leave it out.` : "None does."];
  if (isTooSmall) sentences.splice(0, count ? 0 : 1, "There are too few episodes to tell what is usual.");
  if (count > MAX_SHOWN) sentences.push(`The first ${MAX_SHOWN} are listed.`);
  return [...sentences, pending ?? ""].join(" ");
}

async function showFlags(shown) {
  const answer = await getJson(card.dataset.api);
  const byEpisode = Map.groupBy(answer.flags, (flag) => flag.episode);
  note.textContent = summary(byEpisode.size, answer);
  if (answer.flags.length !== shown) list.replaceChildren(...[...byEpisode].slice(0, MAX_SHOWN).map((entry) => flaggedRow(...entry)));
  if (form) {
    leaveAllOut.hidden = !byEpisode.size;
    leaveAllOut.onclick = () => setLeftOut([...byEpisode.keys()], true);
    tickBoxes();
  }
  if (!answer.cameras_pending) return;
  await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  await showFlags(answer.flags.length);
}

function wantedDataset() {
  const values = new FormData(form);
  const added = [form.querySelector("[data-source]").dataset.source, ...values.getAll("add")];
  const sources = added.map((id) => ({
    id,
    leave_out: episodesIn(values.get(`leave-out-${id}`)),
    corrections_only: values.get(`frames-${id}`) === "all" ? false : null,
  }));
  const signals = [...form.querySelectorAll("[data-input]")].filter(({ value }) => value).map(({ name, value }) => [name, value]);
  const cameras = values.getAll("camera").map((camera) => [camera, camera]);
  return { name: values.get("name"), sources, inputs: Object.fromEntries([...signals, ...cameras]) };
}

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  const place = form.querySelector(".submit");
  once(form, async () => {
    showProblem(place, null);
    try {
      const { url } = await send("POST", "/api/v1/datasets", wantedDataset());
      dropDraft(form.dataset.draft);
      location.assign(url);
      return LEAVING;
    } catch (error) {
      showProblem(place, error);
    }
  });
});
ownLeaveOut?.addEventListener("input", tickBoxes);
form?.addEventListener("draft-restored", tickBoxes);
showFlags().catch((error) => (note.textContent = `They could not be checked. ${error.message}`));
