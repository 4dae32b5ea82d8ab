// Recording real trials: a stopwatch, one trial's form, and a folder's zip.
import { once } from "./acts.js";
import { localiseTimes, showProblem, toast } from "./dom.js";
import { dropDraft, keepForm, readDraft, writeDraft } from "./drafts.js";
import { address, answer, getMarkup } from "./requests.js";
import { post } from "./sending.js";

const record = document.getElementById("record");
const folder = document.querySelector("#folder form");
const stopwatch = document.getElementById("stopwatch");
// A phone may lock or reload the page while the robot runs, so both of these are drafts.
const STARTED = `${record.dataset.draft}-started`;
const KEY = `${record.dataset.draft}-key`;
let startedAt = readDraft(STARTED);

const elapsed = () => ((Date.now() - startedAt) / 1000).toFixed(1);

function showStopwatch() {
  stopwatch.classList.toggle("running", Boolean(startedAt));
  stopwatch.textContent = startedAt ? `Stop at ${elapsed()} s` : "Start timing";
  if (startedAt) setTimeout(showStopwatch, 100);
}

function stopTiming() {
  if (!startedAt) return;
  record.elements.duration_s.value = elapsed();
  keepForm(record);
  startedAt = null;
  dropDraft(STARTED);
}

function startTiming() {
  startedAt = Date.now();
  writeDraft(STARTED, startedAt);
  showStopwatch();
}

/** Stays the same until the server has answered, so that a trial whose answer was lost is not recorded twice. */
function trialKey() {
  const key = readDraft(KEY) ?? crypto.getRandomValues(new Uint32Array(3)).join("-");
  writeDraft(KEY, key);
  return key;
}

async function showRecorded() {
  const page = await getMarkup(location.pathname);
  document.getElementById("recorded").replaceWith(page.getElementById("recorded"));
  localiseTimes();
}

async function upload(form, path, body) {
  const bytes = [...form.querySelectorAll("[type=file]")].reduce((sum, { files }) => sum + (files[0]?.size ?? 0), 0);
  if (bytes > 1e9 * form.dataset.limit) throw new Error(`That is past the limit of ${Number(form.dataset.limit)} GB.`);
  const bar = form.querySelector("progress");
  bar.hidden = !bytes;
  const cutOff = "The server did not answer. Send it again: nothing is recorded twice.";
  const response = await post(path, body, ({ loaded, total }) => (bar.value = loaded / total), cutOff).finally(() => (bar.hidden = true));
  return answer(response);
}

async function saveTrial() {
  stopTiming();
  const body = new FormData(record);
  body.append("key", trialKey());
  try {
    const trial = await upload(record, record.dataset.api, body);
    dropDraft(KEY);
    return [`Saved: ${trial.outcome}.`, ...trial.remarks].join(" ");
  } catch (error) {
    if (error.status === 409) dropDraft(KEY);
    throw error;
  }
}

async function addFolder() {
  const [zip] = document.getElementById("zip").files;
  const { added, known } = await upload(folder, address(folder.dataset.api, { name: zip.name.replace(/\.zip$/i, "") }), zip);
  return `Trials added: ${added}.${known ? ` Recorded already: ${known}.` : ""}`;
}

/** `send` returns what to tell the user. Until it has, the form keeps all that was entered. */
function sendWith(form, send) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    once(form, async () => {
      showProblem(form, null);
      try {
        toast(await send());
        form.reset();
        await showRecorded();
      } catch (error) {
        showProblem(form, error);
      }
    });
  });
}

stopwatch.addEventListener("click", () => (startedAt ? stopTiming() : startTiming()));
record.querySelector(".outcomes").addEventListener("change", stopTiming);
sendWith(record, saveTrial);
sendWith(folder, addFolder);
showStopwatch();
