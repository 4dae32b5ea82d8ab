// The fields of one block in the report's editor. They write into the block as the user types.
import { debounced, html } from "./dom.js";
import { figureAddress, labelFields, panelFields } from "./figure_options.js";
import { getJson, send } from "./requests.js";

const SIZES = { "one-column": "One column, 3.4 in", "two-column": "Two columns, 7 in", slide: "Slide, 16:9" };
const TYPING_MS = 400;
const EXPERIMENTS_HELP = "Give the numbers of one or more experiments, such as 3, 4.";

/** A labelled control for `block[key]`. `parse` turns its text into the value. */
function bound(block, key, label, control, parse = String) {
  control.value = block[key] ?? "";
  control.addEventListener("input", () => (block[key] = parse(control.value)));
  return html("label", { class: "field" }, html("span", {}, label), control);
}

const picker = (labels) => html("select", {}, ...Object.entries(labels).map(([value, label]) => new Option(label, value)));

function textFields(block, { maxText }) {
  const area = html("textarea", { rows: 7 });
  const field = bound(block, "text", "Text, in Markdown", area);
  // `maxlength` would cut a long paste short without a word.
  function check() {
    const length = [...area.value].length;
    const message = `A block holds ${maxText.toLocaleString()} characters, and this has ${length.toLocaleString()}. Move some into another.`;
    area.setCustomValidity(length > maxText ? message : "");
  }
  area.addEventListener("input", check);
  check();
  return [field];
}

function experimentsField(block) {
  const input = html("input", { required: "", placeholder: "3, 4", pattern: "[\\s,#]*(\\d{1,9}[\\s,#]+)*\\d{1,9}[\\s,#]*", title: EXPERIMENTS_HELP });
  const parse = (text) => (input.validity.valid ? text.match(/\d+/g).map(Number) : []);
  const field = bound(block, "experiments", "Experiments, by number", input, parse);
  input.value = block.experiments.join(", ");
  return field;
}

/** A setting whose values come from the experiments. It shows only where there is a choice, or one has been made. */
function choiceField(block, key, label, parse = String) {
  const select = html("select");
  const field = bound(block, key, label, select, (text) => (text === "" ? null : parse(text)));
  field.hidden = true;

  function offer(values, labels) {
    const chosen = block[key] ?? "";
    const options = values.map((value) => new Option(labels.get(value) ?? value, value));
    if (chosen !== "" && !values.includes(chosen)) options.push(new Option(`${chosen} (not among these)`, chosen));
    select.replaceChildren(new Option("The first", ""), ...options);
    select.value = chosen;
    field.hidden = !values.length || (values.length < 2 && chosen === "");
  }

  return { field, offer };
}

/** The folded part with a figure's panels, labels and preview. It loads only while it is open. */
function lookFields(block) {
  const panels = html("div");
  const labels = html("div");
  const image = html("img", { alt: "Preview of the figure" });
  const fieldsets = [html("fieldset", {}, html("legend", {}, "Panels"), panels), html("fieldset", {}, html("legend", {}, "Labels"), labels)];
  const look = html("details", { class: "look", hidden: "" }, html("summary", {}, "Panels, labels and preview"), html("div", {}, html("div", {}, ...fieldsets), image));
  const preview = () => (image.src = figureAddress(block, "svg"));
  let latestRequest = 0;

  async function load() {
    if (!look.open || look.hidden) return;
    const request = ++latestRequest;
    const description = await getJson(figureAddress({ ...block, labels: null, panels: null }, "json"));
    if (request !== latestRequest) return;
    panels.replaceChildren(...panelFields(block, description));
    labels.replaceChildren(...labelFields(block, description));
    preview();
  }

  look.addEventListener("toggle", load);
  look.addEventListener("input", debounced(preview, TYPING_MS));
  return { look, load };
}

function resultFields(block, { names }) {
  const isFigure = block.kind === "figure";
  const name = html("select", {}, ...names[block.kind].map((value) => new Option(value)));
  const experiments = experimentsField(block);
  const choices = isFigure
    ? { seeds: choiceField(block, "seed", "Training seed", Number), conditions: choiceField(block, "condition", "Condition") }
    : { baselines: choiceField(block, "baseline", "Baseline") };
  const fields = html("div", { class: "fields" }, bound(block, "name", isFigure ? "Figure" : "Table", name), experiments);
  if (isFigure) fields.append(bound(block, "size", "Size", picker(SIZES)));
  fields.append(...Object.values(choices).map(({ field }) => field));
  const reason = html("p", { class: "notice", role: "status", hidden: "" });
  const { look, load } = isFigure ? lookFields(block) : {};
  let latestRequest = 0;

  async function check() {
    const request = ++latestRequest;
    let offered = { reason: EXPERIMENTS_HELP };
    if (block.experiments.length) offered = await send("POST", "/api/v1/reports/choices", block).catch(({ message }) => ({ reason: message }));
    if (request !== latestRequest) return;
    const labels = new Map(Object.entries(offered.labels ?? {}));
    for (const [key, { offer }] of Object.entries(choices)) offer(offered[key] ?? [], labels);
    reason.textContent = offered.reason;
    reason.hidden = !offered.reason;
    if (!isFigure) return;
    look.hidden = !offered.has_data;
    await load();
  }

  // Panels are counted within one figure.
  if (isFigure) name.addEventListener("input", () => (block.panels = []));
  fields.addEventListener("input", debounced(check, TYPING_MS));
  check();
  const caption = bound(block, "caption", "Caption", html("input", { maxlength: 300 }));
  return isFigure ? [fields, reason, caption, look] : [fields, reason, caption];
}

/** `settings` holds the names of figures and tables, and the limits. */
export const blockFields = (block, settings) => (block.kind === "text" ? textFields(block, settings) : resultFields(block, settings));
