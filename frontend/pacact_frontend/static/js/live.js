// Keeps the page's #live region current, and fires "updated" on it after each refresh.
import { localiseTimes } from "./dom.js";

const ACTIVE_MS = 2000;
const IDLE_MS = 15000;

export const live = document.getElementById("live");
export const status = () => document.getElementById("status").dataset;

function showOffline(offline) {
  document.getElementById("offline").hidden = !offline;
}

let timer;
function poll() {
  clearTimeout(timer);
  timer = setTimeout(() => {
    if (!document.hidden) live.dispatchEvent(new Event("refresh"));
    poll();
  }, status().active ? ACTIVE_MS : IDLE_MS);
}

live.addEventListener("htmx:after:request", (event) => showOffline(event.detail.ctx.response.status >= 500));
live.addEventListener("htmx:error", () => showOffline(true));
live.addEventListener("htmx:after:settle", () => {
  localiseTimes();
  poll();
  live.dispatchEvent(new Event("updated"));
});
document.addEventListener("visibilitychange", () => live.dispatchEvent(new Event("refresh")));
poll();
