// Building elements. Text only ever goes in as text.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const legendItem = (label, colour, style) => html("li", {}, html("i", { class: style, style: `color: ${colour}` }), label);

export const cssColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export function toast(text, href) {
  const item = html("p", { class: "card" }, href ? html("a", { href }, text) : text);
  document.getElementById("toasts").append(item);
  setTimeout(() => item.remove(), 8000);
}

/** Shows a failed call inside `place`, until the next one. */
export function showProblem(place, error) {
  place.querySelector(":scope > .problem")?.remove();
  if (error) place.append(html("p", { class: "problem", role: "alert" }, error.message));
}

const dateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const localTime = (moment) => dateFormat.format(new Date(moment));

export function localiseTimes() {
  for (const time of document.querySelectorAll("time")) time.textContent = localTime(time.dateTime);
}

export function debounced(action, delayMs) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, delayMs);
  };
}
