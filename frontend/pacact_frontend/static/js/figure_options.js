// A figure's address, and the fields that pick its panels and rename its labels: in the export dialog and in a report.
import { html } from "./dom.js";
import { address } from "./requests.js";

export function figureAddress({ name, experiments, labels, panels, kind: _kind, caption: _caption, ...view }, extension) {
  const single = experiments.length === 1;
  const values = { ...view, experiments: single ? null : experiments.join(), panels: panels?.join(), labels: labels && JSON.stringify(labels) };
  return address(`/api/v1/${single ? `experiments/${experiments[0]}` : "compare"}/figures/${name}.${extension}`, values);
}

/** The names come first, since renaming one reaches every text that holds it. */
function textsOf({ title, names, panels }) {
  const own = panels.flatMap(({ title, x, y }) => [title, x.label, y.label, ...[...x.ticks, ...y.ticks].map(([, name]) => name)]);
  return [...new Set([title, ...names, ...panels.flatMap(({ series }) => series.map(({ label }) => label)), ...own])].filter(Boolean);
}

/** A tick box for each panel, which keeps `block.panels` current. An empty list there means all of them. */
export function panelFields(block, description) {
  const kept = (block.panels ?? []).filter((index) => index < description.panels.length);
  const boxes = description.panels.map((_, index) => {
    const box = html("input", { type: "checkbox", value: index });
    box.checked = !kept.length || kept.includes(index);
    return box;
  });
  const ticked = () => boxes.filter((box) => box.checked);

  function holdLast() {
    for (const box of boxes) {
      box.disabled = box.checked && ticked().length === 1;
      box.title = box.disabled ? "A figure needs at least one panel." : "";
    }
  }

  function read() {
    block.panels = ticked().length === boxes.length ? [] : ticked().map((box) => Number(box.value));
    holdLast();
  }

  holdLast();
  for (const box of boxes) box.addEventListener("input", read);
  return boxes.map((box, index) => html("label", { class: "check" }, box, description.panels[index].title));
}

/** A text field for each label, which keeps `block.labels` current. */
export function labelFields(block, description) {
  const renames = new Map(Object.entries(block.labels ?? {}));
  return textsOf(description).map((text) => {
    const field = html("input", { value: renames.get(text) ?? text, maxlength: 300, autocomplete: "off", "aria-label": `Rename ${text}` });
    field.addEventListener("input", () => {
      if (field.value === text) renames.delete(text);
      else renames.set(text, field.value);
      block.labels = Object.fromEntries(renames);
    });
    return field;
  });
}
