// One gesture does one thing: no act runs twice, and no click lands on a button that has just moved under the pointer.
const SETTLE_MS = 600;

const running = new Set();
let pointer = null;
let aimedAct = null;
let firstClicked = null;

/** What a button would ask of the server, or null if it sends no form. */
function actOf(button) {
  const form = button?.type === "submit" ? button.form : null;
  return form && `${form.dataset.call ?? form.getAttribute("action")} ${button.value}`;
}

/** Marks a control as busy, or as free again. What is typed into a form that is being sent would be lost. */
function setBusy(control, busy) {
  for (const part of control.matches("form") ? control.elements : [control]) {
    if (part === control || part.type === "submit") part.ariaDisabled = busy ? "true" : null;
    if (part.matches("textarea")) part.readOnly = busy;
  }
}

function release(control) {
  running.delete(control);
  setBusy(control, false);
}

/** What an action returns when it has begun to open another page. Its control then stays locked. */
export const LEAVING = Symbol("leaving");

/** Runs `action`, unless an earlier action of this form, button or link has not ended. */
export async function once(control, action) {
  if (running.has(control)) return;
  running.add(control);
  setBusy(control, true);
  let outcome;
  try {
    outcome = await action();
  } finally {
    if (outcome !== LEAVING) release(control);
  }
}

function guardClick(event) {
  const control = event.target.closest?.("button, a");
  if (event.detail === 1) firstClicked = control;
  if (!control) return;
  // The second half of a double click counts only on the same harmless control, such as Play.
  const isRepeat = event.detail > 1 && (control !== firstClicked || actOf(control));
  if (isRepeat || control.ariaDisabled === "true") {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

function followPointer(event) {
  pointer = event;
  aimedAct = actOf(event.target.closest?.("button"));
}

function holdNewcomer() {
  if (!pointer) return;
  const button = document.elementFromPoint(pointer.clientX, pointer.clientY)?.closest("button");
  const act = actOf(button);
  if (act && act !== aimedAct) {
    button.setAttribute("aria-disabled", "true");
    setTimeout(() => running.has(button.form) || button.removeAttribute("aria-disabled"), SETTLE_MS);
  }
  aimedAct = act;
}

function guardHeldEnter(event) {
  if (event.key === "Enter" && event.repeat && event.target.matches("button, input")) event.preventDefault();
}

addEventListener("click", guardClick, true);
addEventListener("keydown", guardHeldEnter, true);
addEventListener("pointermove", followPointer, true);
addEventListener("pointerdown", followPointer, true);
addEventListener("pageshow", ({ persisted }) => persisted && running.forEach(release));
new MutationObserver(holdNewcomer).observe(document.getElementById("main"), { childList: true, characterData: true, subtree: true });
