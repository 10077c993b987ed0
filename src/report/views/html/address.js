// The page's state lives in its address, so that a link, a reload and Back all lead to the same view.

/** @typedef {Record<string, string | number | null>} Changes A key without a value is removed. */

/** The keys that say which dialog is open. */
const DIALOG_KEYS = ["suite", "runner", "case", "arm", "of", "trial", "label"];
/** @type {(() => void)[]} */
const views = [];

export const address = () => new URLSearchParams(location.hash.slice(1));

function redraw() {
  for (const view of views) view();
}
window.addEventListener("popstate", redraw);

/** Has `view` drawn now, and whenever the address changes. @param {() => void} view */
export function follow(view) {
  views.push(view);
  view();
}

/** @param {Changes} changes */
function addressWith(changes) {
  const parameters = address();
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === "") parameters.delete(key);
    else parameters.set(key, String(value));
  }
  return `#${parameters}`;
}

/** Changes the view without adding a step for Back. @param {Changes} changes */
export function amend(changes) {
  history.replaceState(history.state, "", addressWith(changes));
  redraw();
}

/** Opens a dialog, which Back then closes. Moving within one adds no step. @param {Changes} changes */
export function openDialog(changes) {
  if (document.querySelector("dialog[open]")) {
    amend(changes);
    return;
  }
  history.pushState("opened here", "", addressWith(changes));
  redraw();
}

/** A dialog that a link led to has no step of ours behind it. */
function closeDialog() {
  if (history.state === "opened here") history.back();
  else amend(Object.fromEntries(DIALOG_KEYS.map((key) => [key, null])));
}

/** A dialog that only the address opens and closes. @param {string} name @param {string} classes */
export function addressedDialog(name, classes) {
  const element = Object.assign(document.createElement("dialog"), { ariaLabel: name, className: classes });
  let isWanted = false;
  element.addEventListener("close", () => isWanted && !element.open && closeDialog());
  document.body.append(element);
  return {
    element,
    /** @param {HTMLElement} content */
    present(content) {
      isWanted = true;
      element.replaceChildren(content);
      if (!element.open) element.showModal();
      element.scrollTop = 0;
    },
    dismiss() {
      isWanted = false;
      element.close();
    },
  };
}
