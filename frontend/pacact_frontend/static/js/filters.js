// Filters live in the page's address. A change opens the new address, and the focus returns to the same control.
import { address } from "./requests.js";

const FOCUSED = "focused-filter";

export function watchFilters(form) {
  // Otherwise Back shows the value that led away from the page, not the one that the page was made with.
  form.setAttribute("autocomplete", "off");
  addEventListener("pageshow", ({ persisted }) => persisted && form.reset());

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    // Tab commits a text field before the focus has arrived at the next one.
    setTimeout(() => {
      if (form.contains(document.activeElement)) sessionStorage.setItem(FOCUSED, document.activeElement.name);
      location.assign(address(location.pathname, Object.fromEntries(new FormData(form))));
    });
  });
  form.addEventListener("change", () => form.requestSubmit());

  const field = form.elements.namedItem(sessionStorage.getItem(FOCUSED) ?? "");
  sessionStorage.removeItem(FOCUSED);
  field?.focus();
  if (field?.type === "search") field.setSelectionRange(field.value.length, field.value.length);
}
