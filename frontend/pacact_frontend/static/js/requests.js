// The page's address as its state, and calls to the API.
export const query = (name) => new URLSearchParams(location.search).get(name);

export const present = (values) => Object.entries(values).filter(([, value]) => value !== null && value !== undefined && value !== "");

export function setQuery(changes) {
  const values = { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes };
  history.replaceState(null, "", `?${new URLSearchParams(present(values))}${location.hash}`);
}

export const address = (path, values) => `${path}?${new URLSearchParams(present(values))}`;

export async function answer(response) {
  const body = response.headers.get("content-type")?.includes("json") ? await response.json().catch(() => null) : null;
  if (response.ok) return body;
  const detail = body?.detail ?? (response.status === 413 ? "That is too long to save." : `The server answered ${response.status}.`);
  const message = Array.isArray(detail) ? detail.map(({ field, msg }) => `${field}: ${msg}`).join("\n") : detail;
  throw Object.assign(new Error(message), { status: response.status });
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
