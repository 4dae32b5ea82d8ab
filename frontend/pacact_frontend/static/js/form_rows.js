// The rows of the new-experiment form: its variants, their overrides, and the sweep.
import { html } from "./dom.js";

const variantList = () => document.getElementById("variants");
const variants = () => [...variantList().children];
const part = (row, name) => row.querySelector(`[data-part="${name}"]`);
const input = (row, name) => part(row, name).querySelector("[name]");
const methodOf = (row) => input(row, "method").value;
const boxOf = (method) => [...document.querySelectorAll("[data-method]")].find((box) => box.value === method);
const copyOf = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

/** The rows of each method whose box was unticked, so that ticking it again brings them back as they were. */
const setAside = new Map();

function addVariant(method) {
  const row = copyOf("new-variant");
  input(row, "method").value = method;
  variantList().append(row);
  return row;
}

export function tickMethod(box) {
  if (!box.checked) {
    const rows = variants().filter((row) => methodOf(row) === box.value);
    setAside.set(box.value, rows);
    for (const row of rows) row.remove();
  } else if (setAside.has(box.value)) {
    variantList().append(...setAside.get(box.value));
    setAside.delete(box.value);
  } else {
    addVariant(box.value);
  }
}

const usualVariants = (task) =>
  [...document.querySelectorAll("[data-usual-variants]")].find((template) => template.dataset.usualVariants === task)?.content;
const contentOf = (rows) => JSON.stringify([...rows.querySelectorAll("[name]")].map((field) => field.value));

/** Rows that are still one task's usual methods become the next task's. */
export function followTask(before, after) {
  const usual = usualVariants(before);
  if (usual && contentOf(usual) === contentOf(variantList())) variantList().replaceChildren(usualVariants(after).cloneNode(true));
}

function addChange(list) {
  list.append(copyOf("new-change"));
  return list.lastElementChild.querySelector("select");
}

function makeChanges(list, paths = []) {
  list.replaceChildren();
  for (const path of paths) addChange(list).add(new Option(path, path, false, true));
}

/** Makes the rows that a draft needs. `values` holds each name's values, in order. */
export function makeRowsFor(values) {
  variantList().replaceChildren();
  (values.methods ?? []).forEach((method, index) => {
    makeChanges(addVariant(method).querySelector(".changes"), values[`methods.${index}.overrides.setting`]);
  });
  makeChanges(document.getElementById("sweep"), values["sweep.setting"]);
}

/** What the rows' buttons do, by their `data-action`. Each returns the element to focus. */
export const rowActions = {
  "add-variant"() {
    const method = variants().length ? methodOf(variants().at(-1)) : document.querySelector("[data-method]:enabled").value;
    return input(addVariant(method), "method");
  },
  "add-override": (button) => addChange(button.closest(".variant").querySelector(".changes")),
  "add-axis": () => addChange(document.getElementById("sweep")),
  remove(button) {
    const row = button.closest(".change, .variant");
    const holder = row.parentElement.closest(".variant, section");
    row.remove();
    return [...holder.querySelectorAll("[data-action^='add']")].at(-1);
  },
};

function numberChanges(list, prefix, [settingLabel, valueLabel]) {
  [...list.children].forEach((row, index) => {
    const [setting, value] = row.querySelectorAll("[name]");
    row.dataset.place = `${prefix}.${index}`;
    Object.assign(setting, { name: `${prefix}.setting`, ariaLabel: settingLabel });
    Object.assign(value, { name: `${prefix}.value`, ariaLabel: valueLabel });
  });
}

function showVariant(row, index) {
  const prefix = `methods.${index}`;
  row.dataset.place = prefix;
  row.ariaLabel = `Variant ${index + 1}`;
  for (const field of row.querySelectorAll("[data-part]")) {
    field.dataset.place = `${prefix}.${field.dataset.part}`;
    if (field.dataset.part !== "method") field.querySelector("[name]").name = field.dataset.place;
  }
  numberChanges(row.querySelector(".changes"), `${prefix}.overrides`, ["Setting to override", "Value in this variant"]);

  // A field that holds something is sent, and so it stays in sight.
  const served = boxOf(methodOf(row))?.hasAttribute("data-served");
  part(row, "server").hidden = !served && !input(row, "server").value;
  part(row, "checkpoint").hidden = served && !input(row, "checkpoint").value;
  input(row, "checkpoint").rows = input(row, "checkpoint").value.split("\n").length;
  input(row, "label").placeholder = input(row, "server").value || methodOf(row);
}

/** Gives each row's inputs the names of its position, and ticks the boxes of the methods that have a row. */
export function showRows(unavailable) {
  variants().forEach(showVariant);
  numberChanges(document.getElementById("sweep"), "sweep", ["Setting to sweep", "Values to sweep"]);
  const chosen = new Set(variants().map(methodOf));
  for (const box of document.querySelectorAll("[data-method]")) {
    box.checked = chosen.has(box.value);
    box.disabled = box.value in unavailable && !box.checked;
    box.parentElement.querySelector(".unread").textContent = unavailable[box.value] ?? "";
  }
  for (const option of variantList().querySelectorAll("[name='methods'] option")) {
    option.disabled = option.value in unavailable && !option.selected;
  }
}

/** Lets each row choose among the settings that are read, and shows what its value replaces. */
export function offerSettings({ defaults, unread, read_by_variant: readByVariant }) {
  const groups = [...document.querySelectorAll(".group")].map((group) => ({
    title: group.querySelector("summary b").textContent,
    paths: [...group.querySelectorAll("[name]")].map((field) => field.name),
  }));
  for (const row of document.querySelectorAll(".change")) {
    const [select, value] = row.querySelectorAll("[name]");
    const chosen = select.value;
    const usual = (chosen && document.getElementById(chosen)?.value) || defaults[chosen];
    const replaced = usual ? `, in place of ${usual}` : "";
    value.placeholder = (row.closest("#sweep") ? "Values with commas between them" : "A value") + replaced;

    const read = readByVariant[variants().indexOf(row.closest(".variant"))];
    const isOffered = (path) => path === chosen || (read ? read.includes(path) : !(path in unread));
    const offered = groups.map(({ title, paths }) => [title, paths.filter(isOffered)]);
    const signature = JSON.stringify(offered);
    if (select.offered === signature) continue; // Rebuilding would shut a list that is open.
    select.offered = signature;
    const lists = offered.filter(([, paths]) => paths.length).map(([label, paths]) => html("optgroup", { label }, ...paths.map((path) => new Option(path))));
    const known = !chosen || groups.some(({ paths }) => paths.includes(chosen));
    select.replaceChildren(select.options[0], ...(known ? [] : [new Option(chosen)]), ...lists);
    select.value = chosen;
  }
}
