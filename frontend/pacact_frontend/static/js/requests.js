// The page's address as its state, and calls to the API.
import { signInEnded } from "./session.js";

export const query = (name) => new URLSearchParams(location.search).get(name);

export const present = (values) => Object.entries(values).filter(([, value]) => value !== null && value !== undefined && value !== "");

export function setQuery(changes) {
  const values = { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes };
  history.replaceState(null, "", `?${new URLSearchParams(present(values))}${location.hash}`);
}

export const address = (path, values) => `${path}?${new URLSearchParams(present(values))}`;

const FIELD_NAMES = { body: "text", new: "new password", current: "current password", add: "tags", remove: "tags" };

/** One problem of a 422 as a sentence, such as "Block 3: experiments must not be empty." */
function sentenceOf({ loc, msg }) {
  const path = loc.slice(1);
  const inBlock = path[0] === "blocks" && path.length > 1;
  // In a block, the field's name follows the block's index and its kind.
  const field = (inBlock ? path[3] : path.findLast((part) => /^[a-z]/.test(part))) ?? "";
  const name = (FIELD_NAMES[field] ?? field).replaceAll("_", " ");
  const phrase = /^(must|is|holds) /.test(msg) || !name ? `${name} ${msg}`.trim() : `${name}: ${msg}`;
  const sentence = inBlock ? `Block ${Number(path[1]) + 1}: ${phrase}` : phrase[0].toUpperCase() + phrase.slice(1);
  return /[.?]$/.test(sentence) ? sentence : `${sentence}.`;
}

function messageOf(status, detail) {
  if (Array.isArray(detail)) return detail.map(sentenceOf).join("\n");
  if (status === 401 && document.body.dataset.account) return "Your sign-in has ended. Sign in again, then try once more.";
  if (status === 413) return "That is too long to save.";
  return detail ?? `The server answered ${status}.`;
}

/** The answer's JSON. A refusal is thrown as an Error with its `status` and `body`. */
export async function answer(response) {
  const body = response.headers.get("content-type")?.includes("json") ? await response.json().catch(() => null) : null;
  if (response.ok) return body;
  if (response.status === 401) signInEnded();
  throw Object.assign(new Error(messageOf(response.status, body?.detail)), { status: response.status, body });
}

/** A page or a part of one, as a document. It comes from the server's own templates, which escape users' text. */
export async function getMarkup(path) {
  const response = await fetch(path, { redirect: "error" });
  if (!response.ok) await answer(response);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export const getJson = async (path, values) => answer(await fetch(values ? address(path, values) : path));

export async function send(method, path, body) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => Promise.reject(new Error("The server is not answering. Nothing was saved.")));
  return answer(response);
}

/** For what a worker makes on request: asks until the answer is no longer 202, or until `waiting` returns false. */
export async function whenReady(path, waiting) {
  for (;;) {
    const response = await fetch(path);
    if (response.status === 200 && !response.headers.get("content-type").includes("json")) return response.body.cancel().then(() => true);
    const body = await answer(response);
    if (response.status !== 202) return body;
    if (waiting(body.detail) === false) return null;
    await new Promise((resolve) => setTimeout(resolve, 700));
  }
}
