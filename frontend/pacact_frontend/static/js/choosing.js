// The experiments ticked for comparing. The choice lasts across pages and filters, in this tab.
import { live } from "./live.js";

const chosen = new Set(JSON.parse(sessionStorage.getItem("chosen") ?? "[]"));
const [link, clear] = ["compare", "unchoose"].map((id) => document.getElementById(id));

function show() {
  sessionStorage.setItem("chosen", JSON.stringify([...chosen]));
  for (const box of live.querySelectorAll("[data-choose]")) box.checked = chosen.has(box.dataset.choose);
  link.hidden = clear.hidden = !chosen.size;
  link.textContent = `Compare ${chosen.size}`;
  link.href = `/compare?experiments=${[...chosen].sort((a, b) => a - b)}`;
}

live.addEventListener("change", ({ target }) => {
  chosen[target.checked ? "add" : "delete"](target.dataset.choose);
  show();
});
clear.addEventListener("click", () => {
  chosen.clear();
  show();
});
live.addEventListener("updated", show);
show();
