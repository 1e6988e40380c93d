"use strict";

const PAPER_WIDTH = 660; // Pixels between the margins of A4, inside a nested section.

function addFilter(table, rows) {
  const input = document.createElement("input");
  const count = document.createElement("output");
  input.type = "search";
  input.placeholder = input.ariaLabel = table.dataset.filter;
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    count.value = input.value ? `${rows.filter((row) => !row.hidden).length} / ${rows.length}` : "";
  });
  table.parentNode.before(input, count);
}

function addSorting(table, rows, header) {
  const button = document.createElement("button");
  const numeric = header.classList.contains("n");
  const collator = new Intl.Collator(document.documentElement.lang, { numeric: true });
  const cell = (row) => row.cells[header.cellIndex];
  const value = (row) => Number(cell(row).dataset.value.replace("inf", "Infinity"));
  button.append(...header.childNodes);
  header.append(button);
  button.addEventListener("click", () => {
    const before = header.getAttribute("aria-sort");
    const sign = (before ? before === "ascending" : numeric) ? -1 : 1;
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    // Missing numbers go last in both directions.
    const byNumber = (a, b) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b)) || 0;
    const byText = (a, b) => sign * collator.compare(cell(a).textContent, cell(b).textContent);
    table.tBodies[0].append(...rows.sort(numeric ? byNumber : byText));
  });
}

for (const table of document.querySelectorAll("table[data-filter]")) {
  const rows = Array.from(table.tBodies[0].rows);
  addFilter(table, rows);
  for (const header of table.tHead.rows[0].cells) addSorting(table, rows, header);
}

for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    // In a sandboxed frame, following the link would load the parent's address instead.
    event.preventDefault();
    const target = document.querySelector(link.getAttribute("href"));
    for (let part = target; part; part = part.parentElement) if (part.matches("details")) part.open = true;
    target.scrollIntoView();
  });
}

// A table that is too wide for a phone or for paper gets smaller type, or else a card for each row.
function fitTables() {
  for (const table of document.querySelectorAll("table")) {
    if (table.closest("details:not([open])")) continue;
    table.leastWidth ??= measure(table);
    const room = printing ? PAPER_WIDTH : innerWidth <= 700 ? table.parentNode.clientWidth : Infinity;
    const zoom = Math.min((0.98 * room) / table.leastWidth, printing ? 0.85 : 1);
    const asCards = zoom < (printing ? 0.6 : 0.75);
    table.classList.toggle("cards", asCards);
    table.style.zoom = asCards ? 1 : zoom;
  }
}

function measure(table) {
  table.style.width = "min-content";
  const width = table.offsetWidth;
  table.style.width = "";
  const headers = Array.from(table.tHead.rows[0].cells, (header) => header.textContent);
  for (const cell of table.querySelectorAll("td")) cell.dataset.label = headers[cell.cellIndex];
  return width;
}

let printing = false;
let openedForPrint = [];
addEventListener("beforeprint", () => {
  printing = true;
  openedForPrint = document.querySelectorAll("details:not([open])");
  for (const part of openedForPrint) part.open = true;
  fitTables();
  drawOpenCharts();
});
addEventListener("afterprint", () => {
  printing = false;
  for (const part of openedForPrint) part.open = false;
  fitTables();
});

fitTables();
new ResizeObserver(() => requestAnimationFrame(fitTables)).observe(document.body);
showCharts();
