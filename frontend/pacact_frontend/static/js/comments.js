// An experiment's comments: keeps the list current, and ties a new one to a figure or a moment.
import { html, localiseTimes, toast } from "./dom.js";
import { keepForm, restoreForms } from "./drafts.js";
import { getMarkup, present, query } from "./requests.js";

const POLL_MS = 10000;
const list = document.getElementById("comments");
const form = document.getElementById("new-comment");
let latestRequest = 0;

const isBeingEdited = (item) => item.querySelector(".edit[open]");

/** Changes only the comments that differ, and never one whose editor is open. */
function showComments(fresh) {
  const revisions = new Set(fresh.map((item) => item.dataset.revision));
  for (const item of [...list.children]) {
    if (!revisions.has(item.dataset.revision) && !isBeingEdited(item)) item.remove();
  }
  let previous = null;
  for (const item of fresh) {
    const shown = document.getElementById(item.id);
    if (!shown && previous) previous.after(item);
    else if (!shown) list.prepend(item);
    previous = shown ?? item;
  }
  localiseTimes();
  restoreForms(list);
}

async function refresh() {
  const request = ++latestRequest;
  const fresh = await getMarkup(`${location.pathname}/comments`).catch(() => null);
  if (fresh && request === latestRequest) showComments([...fresh.body.children]);
}

function showAnchor() {
  const anchor = JSON.parse(form.elements.anchor.value);
  form.querySelector(".about").hidden = !anchor;
  if (anchor) form.querySelector(".about .tag").textContent = anchor.figure ?? `episode ${anchor.episode}, step ${anchor.step}`;
}

function tie(anchor) {
  form.elements.anchor.value = JSON.stringify(anchor && Object.fromEntries(present(anchor)));
  showAnchor();
  keepForm(form);
}

export function commentOn(anchor) {
  tie(anchor);
  form.elements.body.focus();
}

function linkedComment(id) {
  const comment = document.getElementById(id);
  if (!comment) toast("That comment has been deleted.");
  return comment;
}

/** A notice opens the figure or the moment that its comment is about. The comment is quoted there. */
function quoteAtAnchor() {
  const comment = query("comment") && linkedComment(`comment-${query("comment")}`);
  const card = document.getElementById(location.hash.slice(1));
  if (!comment || !card?.matches(".card")) return;
  const header = html("header", {}, comment.querySelector("b").cloneNode(true), html("a", { href: `#${comment.id}` }, "Go to the discussion"));
  card.firstElementChild.after(html("aside", { class: "comment quoted", "aria-label": "The comment" }, header, comment.querySelector(".markdown").cloneNode(true)));
}

const hashNamesComment = () => location.hash.startsWith("#comment-");

form?.querySelector(".about button").addEventListener("click", () => tie(null));
form?.addEventListener("draft-restored", showAnchor);
addEventListener("commented", ({ target }) => {
  if (target === form) {
    form.reset();
    tie(null);
  }
  target.closest(".edit")?.removeAttribute("open");
  refresh();
});
list.addEventListener("reset", ({ target }) => target.closest(".edit").removeAttribute("open"));
addEventListener("hashchange", async () => {
  if (!hashNamesComment() || document.querySelector(":target")) return;
  await refresh();
  linkedComment(location.hash.slice(1))?.scrollIntoView();
});
setInterval(() => document.hidden || refresh(), POLL_MS);
if (hashNamesComment()) linkedComment(location.hash.slice(1));
quoteAtAnchor();
