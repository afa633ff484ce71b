// The formula builder. The formula box is the only state: a tick adds or removes one term of it, and the ticks
// follow what is typed. The server alone judges whether the formula makes sense.
"use strict";

const formulaBox = byId("formula");
const part = (name) => byId("builder").querySelector(`[data-part=${name}]`);
const ticks = (root = byId("builder")) => all("[data-term]", root);
const PIECES = /`(?:[^`\\]|\\.)*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^]/gs;

/** The same term whatever its spacing. */
const termKey = (term) => (term.match(PIECES) ?? []).filter((piece) => piece.trim()).join("");

/** Cut at the ~ and at each + or - outside brackets and quotes, up to any bar. A removed term keeps its minus. */
function readFormula() {
  const cuts = [""];
  let absorbed = "";
  let depth = 0;
  let onRight = false;
  for (const piece of formulaBox.value.match(PIECES) ?? []) {
    depth += "([".includes(piece) - ")]".includes(piece);
    if (absorbed || (!depth && onRight && piece === "|")) absorbed += piece;
    else if (!depth && (onRight ? "+-".includes(piece) : piece === "~")) {
      onRight = true;
      cuts.push(piece === "-" ? "-" : "");
    } else cuts[cuts.length - 1] += piece;
  }
  const [response, ...terms] = cuts.map((cut) => cut.trim());
  return { response, terms: terms.filter((term) => term && term !== "1"), absorbed };
}

function writeFormula({ response, terms }) {
  const right = terms.map((term, place) => (place && term[0] !== "-" ? `+ ${term}` : term)).join(" ");
  setValue(formulaBox, `${response} ~ ${right || 1} ${readFormula().absorbed}`.trim());
}

/** Beside a dot, a column leaves by a minus and comes back by losing it. */
function edited(terms, added, removed) {
  const dotted = new Set(terms.includes(".") ? all("[data-column]").map((row) => row.dataset.column) : []);
  const gone = new Set([...removed, ...added.map((term) => `-${term}`)].map(termKey));
  const kept = terms.filter((term) => !gone.has(termKey(term)));
  const present = new Set(kept.map(termKey));
  const minuses = removed.filter((term) => dotted.has(term)).map((term) => `- ${term}`);
  return [...kept, ...[...added, ...minuses].filter((term) => !dotted.has(term) && !present.has(termKey(term)))];
}

function followFormula() {
  if (!part("response")) return;
  const { response, terms } = readFormula();
  const logged = /^log\((.*)\)$/s.exec(termKey(response));
  const present = new Set(terms.map(termKey));
  part("response").value = logged ? logged[1] : termKey(response);
  part("log").checked = Boolean(logged);
  for (const tick of ticks()) {
    const key = termKey(tick.dataset.term);
    const byDot = present.has(".") && tick.dataset.form === "Include";
    tick.checked = (present.has(key) || byDot) && !present.has(`-${key}`);
  }
  const column = part("response").value;
  for (const row of all("[data-column]")) row.hidden = row.dataset.column === column;
}

const termsOf = (column) =>
  all("[data-column]")
    .filter((row) => row.dataset.column === column)
    .flatMap((row) => ticks(row).map((tick) => tick.dataset.term));

on("change", "[data-part=response], [data-part=log]", () => {
  const { response, terms } = readFormula();
  const column = part("response").value;
  const own = termsOf(column).flatMap((term) => [term, `-${term}`]);
  const bare = column || response.replace(/^log\((.*)\)$/s, "$1");
  writeFormula({ response: part("log").checked ? `log(${bare})` : bare, terms: terms.filter((term) => !own.includes(termKey(term))) });
});

on("change", "[data-term]", (tick) => {
  const { response, terms } = readFormula();
  const forms = Object.fromEntries(ticks(tick.closest("tr")).map((each) => [each.dataset.form, each.dataset.term]));
  const { form, term } = tick.dataset;
  // A square goes with its column, while a log or a factor takes the column's place.
  const rivals = { Include: ["Factor"], Log: ["Include", "Factor"], Square: ["Factor"], Factor: ["Include", "Log", "Square"] };
  const added = form === "Square" ? [forms.Include, term] : [term];
  const displaced = rivals[form].map((rival) => forms[rival]).filter(Boolean);
  writeFormula({ response, terms: tick.checked ? edited(terms, added, displaced) : edited(terms, [], [term]) });
});

on("click", "[data-part=none]", () => writeFormula({ ...readFormula(), terms: [] }));
on("click", "[data-part=all]", () => {
  const { response, terms } = readFormula();
  const unused = all("[data-column]").filter((row) => !row.hidden && !row.querySelector(":checked"));
  writeFormula({ response, terms: edited(terms, unused.map((row) => row.dataset.column), []) });
});

on("click", "[data-part=interact]", () => {
  const { response, terms } = readFormula();
  const menus = [part("first"), part("second")];
  const unset = menus.find((menu) => !menu.value) ?? (menus[0].value === menus[1].value && menus[1]);
  if (unset) return unset.focus();
  // Each covariate enters in the form that the model already has it.
  const present = new Set(terms.map(termKey));
  const pair = menus.map(({ value }) => termsOf(value).find((term) => present.has(termKey(term))) ?? value);
  writeFormula({ response, terms: edited(terms, [...pair, pair.join(":")], []) });
});

$(formulaBox).on("input change", followFormula);
whenFilled("builder", followFormula);

// The first formula is a guess, so the Data step shows it before anyone presses Go!
const echoFormula = () => all("[data-formula]").forEach((echo) => (echo.textContent = formulaBox.value || "none"));
$(formulaBox).on("input change", echoFormula);
whenFilled("data_preview", echoFormula);
