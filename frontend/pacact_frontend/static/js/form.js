// Shows the values of the chosen task and preset in the empty fields, and counts the changes in each folded group.
const form = document.querySelector(".experiment-form");

function update() {
  const values = new FormData(form);
  const chosen = `${values.get("task")}-${values.get("preset")}`;
  form.elements.name.placeholder = chosen;
  for (const field of form.querySelectorAll("[data-defaults]")) {
    const value = JSON.parse(field.dataset.defaults)[chosen];
    if (field.options) field.options[0].textContent = `${value} (preset)`;
    else field.placeholder = value;
  }
  for (const group of form.querySelectorAll("details")) {
    const changed = [...group.querySelectorAll("[name]")].filter((field) => values.get(field.name)?.trim()).length;
    group.querySelector(".changed").textContent = changed ? `${changed} changed` : "";
  }
}

form.addEventListener("input", update);
addEventListener("pageshow", update);
update();
form.querySelector("[aria-invalid]")?.focus();
