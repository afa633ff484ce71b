// The grid of prior means and variances. What is typed is kept by name, so it outlives changes to the formula.
"use strict";

const typedCells = new Map();

function fillGrid() {
  const shared = { mean: byId("prior_mean").value, variance: byId("prior_variance").value, covariance: "0" };
  for (const cell of all("[data-cell]")) {
    if (cell !== document.activeElement) cell.value = typedCells.get(cell.dataset.cell) ?? "";
    cell.placeholder = shared[cell.dataset.kind];
  }
  const found = byId("prior_remarks").querySelector("[data-ranges]");
  const ranges = new Map(JSON.parse(found?.dataset.ranges ?? "[]"));
  for (const cell of all("[data-range]")) cell.textContent = found ? (ranges.get(cell.dataset.range) ?? "Flat") : "";
}

function keepCell(cell) {
  if (cell.value.trim()) typedCells.set(cell.dataset.cell, cell.value.trim());
  else typedCells.delete(cell.dataset.cell);
}

function sendCells() {
  Shiny.setInputValue("prior_cells", { cells: [...typedCells].map(([key, text]) => [...JSON.parse(key), text]) });
  fillGrid();
}

let pause;
on("input change", "[data-cell]", (cell, event) => {
  keepCell(cell);
  clearTimeout(pause);
  if (event.type === "change") sendCells();
  else pause = setTimeout(sendCells, 250);
});

// A block copied from a spreadsheet fills the cells to the right and below.
on("paste", "[data-cell]", (cell, event) => {
  const lines = event.originalEvent.clipboardData.getData("text").trim().split(/\s*\n/);
  const block = lines.map((line) => line.trim().split(/\s*[\t;]\s*|,?\s+/));
  if (block.flat().length < 2) return;
  event.preventDefault();
  const rows = all("tbody tr", cell.closest("table")).map((row) => all("[data-cell]", row));
  const top = rows.findIndex((row) => row.includes(cell));
  const left = rows[top].indexOf(cell);
  block.forEach((values, down) =>
    values.forEach((value, across) => {
      const target = rows[top + down]?.[left + across];
      if (target) keepCell(Object.assign(target, { value }));
    }),
  );
  sendCells();
});

on("input change", "#prior_mean, #prior_variance", fillGrid);
whenFilled("prior_grid", fillGrid);
whenFilled("prior_remarks", fillGrid);
