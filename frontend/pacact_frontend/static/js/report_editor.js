// The report's editor. The draft lives in `blocks` until it is saved, and no failed save touches it.
import { html, showProblem } from "./dom.js";
import { getJson, send } from "./requests.js";

const editor = document.getElementById("editor");
const report = JSON.parse(editor.dataset.report);
const names = JSON.parse(editor.dataset.names);
const path = `/api/v1/reports/${report.id}`;
const byId = (id) => document.getElementById(id);
const { blocks } = report;
const draft = () => ({ title: byId("title").value, blocks });
let saved = JSON.stringify(draft());

function bound(block, key, label, control) {
  control.value = block[key] ?? "";
  control.addEventListener("input", () => (block[key] = control.value));
  return html("label", { class: "field" }, html("span", {}, label), control);
}

const picker = (values) => html("select", {}, ...values.map((value) => new Option(value)));

function fields(block) {
  if (block.kind === "text") return [bound(block, "text", "Text, in Markdown", html("textarea", { rows: 7 }))];
  const name = picker(names[block.kind]);
  if (block.kind === "figure") name.addEventListener("input", () => (block.panels = []));
  return [
    html(
      "div",
      { class: "fields" },
      bound(block, "name", block.kind === "figure" ? "Figure" : "Table", name),
      bound(block, "experiments", "Experiments, by number", html("input", { required: "", placeholder: "3, 4" })),
      block.kind === "figure" ? bound(block, "size", "Size", picker(["one-column", "two-column", "slide"])) : bound(block, "baseline", "Baseline, if paired", html("input")),
    ),
    bound(block, "caption", "Caption", html("input", { maxlength: 300 })),
  ];
}

function show() {
  const cards = blocks.map((block, index) => {
    const tools = [["Move up", index - 1], ["Move down", index + 1], ["Remove", null]].map(([label, to]) => {
      const button = html("button", { type: "button", class: "quiet" }, label);
      button.disabled = to === -1 || to === blocks.length;
      button.addEventListener("click", () => {
        if (to === null && block.text && !confirm("Remove this text?")) return;
        blocks.splice(index, 1);
        if (to !== null) blocks.splice(to, 0, block);
        show();
      });
      return button;
    });
    return html("section", { class: "card padded stack block" }, ...fields(block), html("div", { class: "actions" }, ...tools));
  });
  byId("blocks").replaceChildren(...cards);
}

async function save(request) {
  try {
    const { id } = await request();
    saved = JSON.stringify(draft());
    location.assign(`/reports/${id}`);
  } catch (error) {
    const conflict = error.status === 409 || (error.status === 404 && error.message.includes("report"));
    byId("conflict").hidden = !conflict;
    byId("conflict").querySelector("b").textContent = error.message;
    showProblem(editor.querySelector(".heading"), conflict ? null : error);
    scrollTo(0, 0);
  }
}

editor.addEventListener("submit", (event) => {
  event.preventDefault();
  save(() => send("PUT", path, { ...draft(), version: report.version }));
});
byId("copy").addEventListener("click", () => save(() => send("POST", "/api/v1/reports", draft())));
byId("overwrite").addEventListener("click", () => save(async () => send("PUT", path, { ...draft(), version: (await getJson(path)).version })));
for (const button of editor.querySelectorAll("[data-add]")) {
  button.addEventListener("click", () => {
    const kind = button.dataset.add;
    const experiments = blocks.findLast((block) => block.experiments)?.experiments ?? "";
    blocks.push(kind === "text" ? { kind, text: "" } : { kind, name: names[kind][0], experiments, ...(kind === "figure" && { size: "two-column" }) });
    show();
    byId("blocks").lastChild.querySelector("textarea, select").focus();
  });
}
addEventListener("beforeunload", (event) => JSON.stringify(draft()) === saved || event.preventDefault());
show();
