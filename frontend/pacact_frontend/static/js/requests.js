// The page's address as its state, and calls to the API.
export const query = (name) => new URLSearchParams(location.search).get(name);

const present = (values) => Object.entries(values).filter(([, value]) => value !== null && value !== undefined);

export function setQuery(changes) {
  const values = { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes };
  history.replaceState(null, "", `?${new URLSearchParams(present(values))}${location.hash}`);
}

export const address = (path, values) => `${path}?${new URLSearchParams(present(values))}`;

export async function getJson(path, values) {
  const response = await fetch(address(path, values));
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return response.json();
}
