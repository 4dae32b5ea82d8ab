// The new-experiment form: the preset's values in empty fields, the sweep's rows, and a preview of the jobs.
import { debounced } from "./dom.js";

const form = document.querySelector(".experiment-form");
const preview = document.getElementById("preview");
let latest = 0;

function update() {
  const values = new FormData(form);
  const chosen = `${values.get("task")}-${values.get("preset")}`;
  form.elements.name.placeholder = chosen;
  for (const field of form.querySelectorAll("[data-defaults]")) {
    const value = JSON.parse(field.dataset.defaults)[chosen];
    if (field.options) field.options[0].textContent = `${value} (preset)`;
    else field.placeholder = value;
  }
  for (const group of form.querySelectorAll(".groups details")) {
    const changed = [...group.querySelectorAll("[name]")].filter((field) => values.get(field.name)?.trim()).length;
    group.querySelector(".changed").textContent = changed ? `${changed} changed` : "";
  }
}

async function showPreview() {
  const request = ++latest;
  const options = { method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "error" };
  const response = await fetch("/experiments/new/preview", options).catch(() => null);
  const markup = response?.ok ? await response.text() : "";
  if (request === latest) preview.innerHTML = markup; // The server's own template, which has escaped the users' text.
}

document.getElementById("add-axis").addEventListener("click", () => {
  const last = [...form.querySelectorAll(".axis")].at(-1);
  const row = last.cloneNode(true);
  for (const field of row.querySelectorAll("[name]")) field.value = "";
  last.after(row);
  row.querySelector("select").focus();
});
form.addEventListener("input", update);
form.addEventListener("input", debounced(showPreview, 350));
addEventListener("pageshow", update);
update();
showPreview();
form.querySelector("[aria-invalid]")?.focus();
