// Sending a zip, with its progress; and the forms that import from the Hub or under other keys.
import { showProblem } from "./dom.js";
import { live } from "./live.js";
import { answer } from "./requests.js";
import { post } from "./sending.js";

const card = document.getElementById("upload");
const renaming = document.getElementById("rename");

function send(file, progress) {
  const pairs = renaming.value.split("\n").filter((line) => line.trim());
  const values = [["name", file.name.replace(/\.zip$/i, "")], ...pairs.map((pair) => ["rename", pair])];
  return post(`/api/v1/imports?${new URLSearchParams(values)}`, file, progress, "The upload was cut off. Nothing was imported. A folder has to be zipped first.");
}

async function upload(file) {
  const [input, sending] = [card.querySelector("input[type=file]"), card.querySelector(".sending")];
  if (!file || input.disabled) return;
  const [bar, words] = sending.children;
  const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
  showProblem(card, null);
  [input.disabled, sending.hidden] = [true, false];
  try {
    if (file.size > 1e9 * card.dataset.limit) throw new Error(`${file.name} is past the limit of ${Number(card.dataset.limit)} GB.`);
    const response = await send(file, ({ loaded, total }) => {
      bar.value = loaded / total;
      words.textContent = loaded < total ? `${megabytes(loaded)} of ${megabytes(total)} MB` : "Unpacking…";
    });
    const { kind, url } = await answer(response);
    renaming.value = "";
    if (kind === "run" || kind === "cell") location.assign(url);
    else live.dispatchEvent(new Event("refresh"));
  } catch (error) {
    showProblem(card, error);
  }
  [input.disabled, input.value, sending.hidden] = [false, "", true];
}

card?.querySelector("input[type=file]").addEventListener("change", ({ target }) => upload(target.files[0]));
card?.addEventListener("dragover", (event) => event.preventDefault());
card?.addEventListener("drop", (event) => {
  event.preventDefault();
  upload(event.dataTransfer.files[0]);
});

addEventListener("imported", ({ target }) => {
  target.reset();
  live.dispatchEvent(new Event("refresh"));
});

// One form serves every import. It lies outside the live region, whose refreshes would undo the typing.
live.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-keys]");
  if (!button) return;
  const form = document.querySelector("#renaming form");
  form.dataset.call = `POST /api/v1/imports/${button.dataset.import}/rename`;
  form.elements.rename.value = JSON.parse(button.dataset.keys).map((key) => `${key}=${key}`).join("\n");
  showProblem(form, null);
});
