// What every page has: forms that call the API, filters that apply at once, local times and notices.
import { html, localiseTimes, showProblem, toast } from "./dom.js";
import { watchNotices } from "./notices.js";
import { address, send, whenReady } from "./requests.js";

function showSecret(form, { secret }) {
  const field = html("input", { readonly: "", value: secret, "aria-label": "Copy this now" });
  form.before(html("div", { class: "foot field secret" }, field, html("p", { class: "help" }, "Copy it now. It is not shown again.")));
  field.select();
}

async function call(form, submitter) {
  const [method, path] = form.dataset.call.split(" ");
  const then = form.dataset.then;
  const values = [...new FormData(form, submitter)].map(([name, value]) => [name, form.elements[name].dataset?.json === "" ? JSON.parse(value) : value]);
  const result = await send(method, path, Object.fromEntries(values));
  if (form.dataset.done) sessionStorage.setItem("done", form.dataset.done);
  form.closest(":popover-open")?.hidePopover();
  if (then === "reload") location.reload();
  else if (then === "secret") showSecret(form, result);
  else if (then.startsWith("/")) location.assign(then.replace("{id}", result?.id) + (form.matches(".narrow") ? location.hash : ""));
  else if (then === "refresh") document.getElementById("live").dispatchEvent(new Event(then));
  else form.dispatchEvent(new Event(then, { bubbles: true }));
}

const sending = new WeakSet();
addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.matches(".filters")) {
    event.preventDefault();
    location.assign(address(location.pathname, Object.fromEntries(new FormData(form))));
  }
  if (!form.dataset.call) return;
  event.preventDefault();
  if (sending.has(form) || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  sending.add(form);
  showProblem(form, null);
  try {
    await call(form, event.submitter);
  } catch (error) {
    if (form.closest("#live") || !form.children.length) toast(error.message);
    else showProblem(form, error);
  }
  // A form that leads to another page stays locked for the moment that takes, so a double click sends it once.
  setTimeout(() => sending.delete(form), form.dataset.then.startsWith("/") && !form.querySelector(".problem") ? 2000 : 0);
});

// A download that a worker has to make first.
addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-on-demand]");
  if (!link) return;
  event.preventDefault();
  let told;
  try {
    await whenReady(link.href, (detail) => void (told === detail || toast((told = detail))));
    html("a", { href: link.href, download: "" }).click();
  } catch (error) {
    toast(error.message);
  }
});

addEventListener("change", ({ target }) => target.form?.hasAttribute("data-auto") && target.form.requestSubmit());
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});

localiseTimes();
if (sessionStorage.getItem("done")) toast(sessionStorage.getItem("done"));
sessionStorage.removeItem("done");
if (document.getElementById("bell")) watchNotices();
