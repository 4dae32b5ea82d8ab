// What an open page does when its sign-in ends: by expiry, by signing out, or because another user signed in.
import { dropAllDrafts, ownsBrowser, releaseBrowser } from "./drafts.js";

const banner = document.getElementById("signed-out");
let hasTyped = false;

const signInAddress = () => `/sign-in?${new URLSearchParams({ next: location.pathname + location.search })}${location.hash}`;

/** Call it on a 401. A page on which the user has typed stays, with a way to sign in; any other leads to the sign-in. */
export function signInEnded() {
  if (!banner) return;
  banner.querySelector("a").href = signInAddress();
  banner.hidden = false;
  if (!hasTyped) location.replace(signInAddress());
}

/** The user may have signed in again in another tab. */
export function signInHolds() {
  if (banner) banner.hidden = true;
}

function leaveIfReplaced() {
  if (!banner || ownsBrowser()) return;
  document.body.hidden = true;
  location.reload();
}

addEventListener("input", () => (hasTyped = true));
addEventListener("storage", leaveIfReplaced);
addEventListener("pageshow", leaveIfReplaced);
// The drafts go at once, also if the server cannot be told.
document.getElementById("sign-out")?.addEventListener("submit", dropAllDrafts);
addEventListener("signed-out", () => {
  releaseBrowser();
  sessionStorage.clear();
  location.replace("/sign-in");
});
