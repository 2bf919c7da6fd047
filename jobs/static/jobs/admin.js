// Refreshes the queue's admin pages, and saves a few clicks. They also work without this script.
"use strict";
{
  const REFRESH_MS = 5000;
  const one = (selector, root = document) => root.querySelector(selector);
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];

  // Sending a form once. The server lets no form act twice, but a browser that sends a form again
  // drops the first answer, which may be the only one that shows a new API key.

  const RESEND_AFTER_MS = 20000; // The user may have stopped the request.
  const sending = new Map(); // For each form on its way, the value of the button that sent it.
  let sentFormId = null;

  // The second click of a double click may land on the next page, where Pause has become Resume.
  addEventListener("click", (event) => {
    const button = event.target.closest("button, [type=submit]");
    if (event.detail > 1 && button?.type === "submit" && button.form?.elements.form_id) {
      event.preventDefault();
    }
  });
  addEventListener("submit", (event) => {
    const form = event.target;
    const button = event.submitter?.value ?? "";
    if (!form.elements.form_id) return;
    if (sending.get(form) === button) return event.preventDefault();
    sending.set(form, button);
    setTimeout(() => sending.delete(form), RESEND_AFTER_MS);
    sentFormId = form.elements.form_id.value;
  });
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    sending.clear();
    sentFormId = null;
  });

  // Back loads a form afresh, and the browser fills in what was typed. It is then the same form.
  const typedForm = all("textarea, input:not([type=hidden], [type=checkbox], [type=submit])")
    .map((field) => field.form)
    .find((form) => form?.elements.form_id);
  if (typedForm) {
    const [key, input] = [`jobs.form_id ${location.href}`, typedForm.elements.form_id];
    const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
    input.value = (cameBack && sessionStorage.getItem(key)) || input.value;
    sessionStorage.setItem(key, input.value);
  }

  // Refreshing. The page is fetched again, and its [data-live] part is brought up to date for as
  // long as that part also has [data-refresh].

  const toggle = one("[data-refreshing]");
  const FOCUSABLE = "a, button, summary, input, [tabindex]";
  let pointerIsDown = false;
  addEventListener("pointerdown", () => (pointerIsDown = true));
  for (const name of ["pointerup", "pointercancel", "contextmenu"]) {
    addEventListener(name, () => (pointerIsDown = false));
  }

  // Identifies a control by what it does. After a refresh, the focus returns to the control with the
  // same identity, and never to another job's button that has moved into its place.
  const identity = (control) =>
    [
      control.getAttribute("href"),
      control.form?.getAttribute("action"),
      control.value,
      control.getAttribute("aria-label"),
      control.closest("details")?.dataset.key,
      control.closest("section")?.id,
    ].join(" ");

  // The pairs of nodes that differ. All others stay, with their focus, selection and scrolling.
  function differences(old, fresh) {
    if (old.isEqualNode(fresh)) return [];
    const isAlike =
      old.childNodes.length === fresh.childNodes.length &&
      old.cloneNode().isEqualNode(fresh.cloneNode());
    if (!isAlike) return [[old, fresh]];
    return [...old.childNodes].flatMap((child, at) => differences(child, fresh.childNodes[at]));
  }

  function isSelected(node) {
    const selection = getSelection();
    return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
  }

  // Keeps what the user has opened, scrolled, selected and focused.
  function update(old, fresh) {
    const keyOf = (details) => details.dataset.key ?? one("summary", details)?.textContent;
    const open = new Map(all("details", old).map((details) => [keyOf(details), details.open]));
    for (const details of all("details", fresh)) {
      details.open = open.get(keyOf(details)) ?? details.open;
    }
    // While the answer is awaited, a second press must still count as a repeat of the first.
    for (const input of all("[name=form_id]", fresh)) input.value = sentFormId ?? input.value;
    const changes = differences(old, fresh);
    // Changing the page now would swallow a click, or drop the text that the user has selected.
    if (pointerIsDown || changes.some(([node]) => isSelected(node))) return;

    const focused = old.contains(document.activeElement) && identity(document.activeElement);
    const scrolled = all(".jobs-panel", old).map((panel) => panel.scrollLeft);
    for (const [node, replacement] of changes) node.replaceWith(replacement);
    const live = one("[data-live]");
    all(".jobs-panel", live).forEach((panel, index) => (panel.scrollLeft = scrolled[index] ?? 0));
    if (focused && identity(document.activeElement) !== focused) {
      document.activeElement.blur();
      all(FOCUSABLE, live)
        .find((control) => identity(control) === focused)
        ?.focus({ preventScroll: true });
    }
  }

  async function refresh() {
    const old = one("[data-refresh]");
    if (!old) return;
    if (!document.hidden && toggle?.checked !== false) {
      let fresh = null;
      let sessionEnded = false;
      try {
        const response = await fetch(location.href, {
          headers: { "X-Jobs-Refresh": "1" },
          redirect: "manual",
          signal: AbortSignal.timeout(20000),
        });
        sessionEnded = response.type === "opaqueredirect"; // These pages redirect only to sign in.
        const page = new DOMParser().parseFromString(await response.text(), "text/html");
        fresh = response.ok && one("[data-live]", page);
      } catch {
        // `fresh` stays null, so the next lines show the notice that the page is out of date.
      }
      one("[data-session-ended]").hidden = !sessionEnded;
      one("[data-refresh-failed]").hidden = Boolean(fresh) || sessionEnded;
      if (fresh) update(old, fresh);
    }
    setTimeout(refresh, REFRESH_MS);
  }

  if (toggle) toggle.parentElement.hidden = false;
  setTimeout(refresh, REFRESH_MS);

  // The list of jobs: its checkboxes, and its menus, which apply a filter as soon as they change.

  function updateSelectionControls() {
    const boxes = all("input[type=checkbox][name=job]");
    const count = boxes.filter((box) => box.checked).length;
    for (const button of all("[data-needs-selection]")) button.disabled = !count;
    for (const box of all("[data-select-all]")) {
      box.checked = count === boxes.length;
      box.indeterminate = count > 0 && count < boxes.length;
    }
  }

  // Each press of an arrow key changes a closed menu, so a keyboard user submits with Enter instead.
  let byKeyboard = false;
  addEventListener("pointerdown", () => (byKeyboard = false));
  addEventListener("keydown", ({ key, target }) => {
    byKeyboard = key !== "Enter";
    if (key === "Enter" && target.matches("[data-submits]")) target.form.requestSubmit();
  });
  addEventListener("change", ({ target }) => {
    if (target.matches("[data-submits]") && !byKeyboard) target.form.requestSubmit();
    if (target.matches("[data-select-all]")) {
      for (const box of all("input[name=job]")) box.checked = target.checked;
    }
    updateSelectionControls();
  });
  addEventListener("pageshow", updateSelectionControls);

  // A bulk action that needs another request posts its own form, so no one has to press Continue.
  one("[data-continues]")?.requestSubmit();
}
