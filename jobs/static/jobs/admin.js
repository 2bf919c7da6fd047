// Refreshes the queue's admin pages, and saves a few clicks. They also work without this script.
"use strict";
{
  const REFRESH_MS = 5000;
  const one = (selector, root = document) => root.querySelector(selector);
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];

  // Refreshing. The page is fetched again, and its [data-live] part is swapped in for as long as
  // that part also has [data-refresh].

  const toggle = one("[data-refreshing]");
  const FOCUSABLE = "a, button, summary";
  let pointerIsDown = false;
  addEventListener("pointerdown", () => (pointerIsDown = true));
  for (const name of ["pointerup", "pointercancel", "contextmenu"]) {
    addEventListener(name, () => (pointerIsDown = false));
  }
  // Swapping the page now would swallow a click, or drop the text that the user has selected.
  const userIsBusy = () => pointerIsDown || !getSelection().isCollapsed;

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

  // Keeps what the user has opened, scrolled and focused.
  function swap(old, fresh) {
    const open = new Map(all("details", old).map((details) => [details.dataset.key, details.open]));
    for (const details of all("details", fresh)) {
      details.open = open.get(details.dataset.key) ?? details.open;
    }
    const focused = old.contains(document.activeElement) && identity(document.activeElement);
    const scrolled = all(".jobs-panel", old).map((panel) => panel.scrollLeft);
    old.replaceWith(fresh);
    all(".jobs-panel", fresh).forEach((panel, index) => (panel.scrollLeft = scrolled[index] ?? 0));
    all(FOCUSABLE, fresh)
      .find((control) => identity(control) === focused)
      ?.focus({ preventScroll: true });
  }

  async function refresh() {
    const old = one("[data-refresh]");
    if (!old) return;
    if (!document.hidden && toggle?.checked !== false) {
      let fresh = null;
      try {
        const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
        const page = new DOMParser().parseFromString(await response.text(), "text/html");
        fresh = response.ok && one("[data-live]", page);
      } catch {
        // `fresh` stays null, so the next line shows the notice that the page is out of date.
      }
      one("[data-refresh-failed]").hidden = Boolean(fresh);
      if (fresh && !userIsBusy()) swap(old, fresh);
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
