// An experiment's comments: keeps the list current, and ties a new one to a figure or a moment.
import { localiseTimes } from "./dom.js";
import { present } from "./requests.js";

const POLL_MS = 10000;
const list = document.getElementById("comments");
const form = document.getElementById("new-comment");
let shown = null;

async function refresh() {
  const response = await fetch(`${location.pathname}/comments`, { redirect: "error" }).catch(() => null);
  const markup = response?.ok ? await response.text() : shown;
  if (markup === shown) return;
  list.innerHTML = shown = markup; // The server's own template, which has escaped the users' text.
  localiseTimes();
}

function tie(anchor, label) {
  form.elements.anchor.value = JSON.stringify(anchor && Object.fromEntries(present(anchor)));
  form.querySelector(".about").hidden = !anchor;
  form.querySelector(".about .tag").textContent = label;
}

export function commentOn(anchor, label) {
  tie(anchor, label);
  form.elements.body.focus();
}

form?.querySelector(".about button").addEventListener("click", () => tie(null));
addEventListener("commented", ({ target }) => {
  if (target === form) {
    form.reset();
    tie(null);
  }
  shown = null;
  refresh();
});
addEventListener("hashchange", async () => {
  if (!location.hash.startsWith("#comment-") || document.querySelector(":target")) return;
  await refresh();
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
});
setInterval(() => document.hidden || list.querySelector("[open]") || refresh(), POLL_MS);
