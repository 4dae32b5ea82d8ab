// What every page has: forms that call the API, drafts, filters, local times and notices.
import { LEAVING, once } from "./acts.js";
import { html, localiseTimes, showProblem, toast } from "./dom.js";
import { dropDraft, restoreForms } from "./drafts.js";
import { watchFilters } from "./filters.js";
import { watchNotices } from "./notices.js";
import { getMarkup, send, whenReady } from "./requests.js";

/** Shows a new token or invitation, and lists it with the others. */
async function showSecret(form, { secret }) {
  const field = html("input", { readonly: "", value: secret, autocomplete: "off", "aria-label": "Copy this now" });
  const help = html("p", { class: "help" }, "Copy it now. It is not shown again.");
  form.before(html("div", { class: "foot field secret" }, field, help));
  form.reset();
  field.select();
  const page = await getMarkup(location.pathname);
  document.getElementById("secrets").replaceWith(page.getElementById("secrets"));
  localiseTimes();
}

function bodyOf(form, submitter) {
  const body = {};
  for (const [name, value] of new FormData(form, submitter)) {
    const isJson = form.elements[name].dataset?.json === "";
    body[name] = isJson ? JSON.parse(value) : value;
  }
  return body;
}

async function call(form, submitter) {
  const [method, path] = form.dataset.call.split(" ");
  const { then, done, draft } = form.dataset;
  const result = await send(method, path, bodyOf(form, submitter));
  if (draft) dropDraft(draft);
  if (done) sessionStorage.setItem("done", done);
  form.closest(":popover-open")?.hidePopover();
  if (then === "reload") {
    location.reload();
    return LEAVING;
  }
  if (then.startsWith("/")) {
    // The sign-in page was given the fragment of the address that was asked for.
    const fragment = form.id === "sign-in" ? location.hash : "";
    location.assign(then.replace("{id}", result?.id) + fragment);
    return LEAVING;
  }
  if (then === "secret") await showSecret(form, result);
  else if (then === "refresh") document.getElementById("live").dispatchEvent(new Event(then));
  else form.dispatchEvent(new Event(then, { bubbles: true }));
}

addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.call) return;
  event.preventDefault();
  once(form, async () => {
    if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
    showProblem(form, null);
    try {
      return await call(form, event.submitter);
    } catch (error) {
      if (form.closest("#live") || !form.children.length) toast(error.message);
      else showProblem(form, error);
    }
  });
});

// A download that a worker has to make first.
addEventListener("click", (event) => {
  const link = event.target.closest("a[data-on-demand]");
  if (!link) return;
  event.preventDefault();
  let told;
  function tell(detail) {
    if (detail !== told) toast(detail);
    told = detail;
  }
  once(link, async () => {
    try {
      await whenReady(link.href, tell);
      html("a", { href: link.href, download: "" }).click();
    } catch (error) {
      toast(error.message);
    }
  });
});

addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) event.target.form?.requestSubmit();
});
// By then each page's own script is listening for its drafts.
addEventListener("DOMContentLoaded", () => restoreForms());

document.querySelectorAll("form.filters").forEach(watchFilters);
localiseTimes();
if (sessionStorage.getItem("done")) toast(sessionStorage.getItem("done"));
sessionStorage.removeItem("done");
if (document.getElementById("bell")) watchNotices();
