// This script only adds conveniences. Every page works without it.

// Keeps a [data-live] region up to date for as long as it contains a [data-pending] element, such
// as an email that is not sent yet. It fetches the page again, waiting longer each time.
async function refreshWhilePending(region) {
  for (let delay = 700; region.querySelector("[data-pending]"); delay = Math.min(delay * 1.2, 15000)) {
    await new Promise((resolve) => setTimeout(resolve, delay));
    if (document.hidden) continue;
    const html = await fetch(location.href).then((response) => response.text()).catch(() => "");
    const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("[data-live]");
    if (!fresh || fresh.textContent === region.textContent) continue;
    const focused = region.contains(document.activeElement) && document.activeElement.id;
    region.replaceChildren(...fresh.childNodes);
    if (focused) document.getElementById(focused)?.focus();
  }
}
document.querySelectorAll("[data-live]").forEach(refreshWhilePending);

// A button with [data-confirm] asks that question before its form is submitted.
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A file input with [data-max-size] refuses a larger file before it is uploaded.
document.addEventListener("change", ({ target }) => {
  if (!target.dataset.maxSize) return;
  const tooLarge = target.files[0]?.size > Number(target.dataset.maxSize);
  target.setCustomValidity(tooLarge ? target.dataset.tooLarge : "");
  if (tooLarge) target.reportValidity();
});
