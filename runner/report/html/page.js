// Filtering, and links into the table. All else works without a script.
"use strict";

const filters = document.getElementById("filters");
const families = [...document.querySelectorAll(".family")];
const cases = [...document.querySelectorAll(".case")].map((element) => {
  const family = element.closest(".family")?.querySelector("h2 span").textContent;
  const name = (family ? `${family}::` : "") + element.querySelector(".name").textContent;
  return {
    element,
    words: `${name} ${element.dataset.tags ?? ""}`.toLowerCase(),
    kinds: ["all", element.querySelector(".badge").textContent, "changed" in element.dataset && "changed"],
  };
});

function filter() {
  const wanted = filters.elements.words.value.toLowerCase().split(/\s+/);
  const kind = filters.elements.show.value;
  for (const { element, words, kinds } of cases) {
    element.hidden = !(kinds.includes(kind) && wanted.every((word) => words.includes(word)));
  }
  for (const family of families) family.hidden = !family.querySelector(".case:not([hidden])");
  const shown = cases.filter(({ element }) => !element.hidden).length;
  filters.elements.shown.value = shown < cases.length ? `${shown} of ${cases.length}` : "";
  document.getElementById("no-match").hidden = shown > 0;
}

function reveal(hash) {
  // A person may type a name without its escapes.
  const decoded = (id) => new URLSearchParams(id.replaceAll("+", "%2B")).get("case");
  const name = decoded(hash.slice(1));
  const named = () => cases.find(({ element }) => decoded(element.querySelector(".body").id) === name)?.element;
  const element = document.getElementById(hash.slice(1))?.closest(".case") ?? (name && named());
  const notice = document.getElementById("unknown-link");
  notice.hidden = Boolean(element) || !/^#case[=-]/.test(hash);
  if (!notice.hidden) notice.scrollIntoView();
  if (!element) return;
  if (element.hidden) {
    filters.reset();
    filter();
  }
  element.open = true;
  element.querySelector("summary").focus({ preventScroll: true });
  element.scrollIntoView();
}

filters.hidden = cases.length < 2;
filters.addEventListener("input", filter);
filters.addEventListener("submit", (event) => event.preventDefault());
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#case=']");
  const row = event.target.closest("summary.row");
  if (link) {
    event.preventDefault();
    history.pushState(null, "", link.hash);
    reveal(link.hash);
  } else if (row && !row.parentElement.open) {
    history.replaceState(null, "", `#${row.nextElementSibling.id}`);
  }
});
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === filters.elements.words) return;
  event.preventDefault();
  filters.elements.words.focus();
});
addEventListener("pageshow", () => {
  filter();
  reveal(location.hash);
});
