// Hands speedscope the profile that lies in the page, as if the user had chosen it as a file. Each other way in
// fetches something, which a page on file:// cannot.
"use strict";

// speedscope reads this as it starts.
if (!location.hash) location.replace("#view=left-heavy");

function openProfile() {
  const input = /** @type {HTMLInputElement} */ (document.querySelector("input[type=file]"));
  const packed = atob(document.getElementById("profile")?.textContent ?? "");
  const bytes = new Uint8Array(packed.length).map((_, index) => packed.charCodeAt(index));
  const chosen = new DataTransfer();

  chosen.items.add(new File([bytes], "profile.speedscope.json"));
  input.files = chosen.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
}

// It ignores a file until it has drawn itself, with its canvas.
addEventListener("load", () => requestAnimationFrame(() => requestAnimationFrame(openProfile)));
