// The grid: cases by engine and version, or an exploration's calls by faults.

function cellOfCase(one) {
  return caseLink(one, badge(one.verdict));
}

function cellOfTrial(one) {
  const worst = one.findings.find(isBug) ?? one.findings[0];
  const verdict = one.verdict === "pass" && worst ? "noted" : one.verdict;
  const word = verdict === "pass" ? "ok" : verdict === "inconclusive" ? "unsure" : worst?.kind;
  return caseLink(one, badge(verdict, word));
}

// A trial's name is its phase, resource and call, and then its fault.
function rowOfTrial({ name, trial }) {
  const place = name.replace(/\+*$/, "").replace(`/${trial.fault.replaceAll(" ", "-")}`, "");
  return place === trial.phase ? `${place} · ${trial.call}` : place.replaceAll("/", " · ").replace("-after-", " after ");
}

function grid() {
  const [cases, rowOf, columnOf, cellOf] = results.explore
    ? [results.cases.filter((one) => one.trial), rowOfTrial, (one) => one.trial.fault, cellOfTrial]
    : [results.cases, (one) => `${one.suite}::${one.name}`, tools, cellOfCase];
  if (cases.length === 0) return null;
  const columns = [...new Set(cases.map(columnOf))];
  const groups = [...groupBy(cases, rowOf)];
  if (results.explore) groups.sort(([one], [other]) => one.localeCompare(other));
  const rows = groups.map(([name, own]) => {
    const cells = columns.map((column) => el("td", own.filter((one) => columnOf(one) === column).map(cellOf)));
    const words = own.flatMap((one) => [one.verdict, ...one.findings.map((finding) => finding.kind)]);
    return el("tr", { words: [name, ...words].join(" ").toLowerCase() }, el("th", { scope: "row" }, name), cells);
  });
  const table = el("table.grid", heads(results.explore ? "Call" : "Case", columns), el("tbody", rows));
  const narrow = ({ target }) => {
    const wanted = target.value.toLowerCase().split(/\s+/);
    rows.forEach((row) => (row.hidden = !wanted.every((word) => row.words.includes(word))));
    makeTabStop(table, table.querySelector("tr:not([hidden]) a"));
  };
  table.querySelectorAll("a").forEach((link, index) => (link.tabIndex = index === 0 ? 0 : -1));
  table.addEventListener("keydown", moveInGrid);
  table.addEventListener("focusin", ({ target }) => makeTabStop(table, target));
  return el(
    "section",
    el("h2", results.explore ? "Calls by faults" : "Cases by engine and version"),
    el("p", el("label", "Filter ", el("input", { type: "search", placeholder: "a name, verdict or kind", oninput: narrow }))),
    el("p.quiet", "The arrow keys move in the grid. An empty cell was not tried."),
    el("div.wide", table),
  );
}

// The whole grid is one stop for the Tab key.
function makeTabStop(table, link) {
  table.querySelectorAll('a[tabindex="0"]').forEach((other) => (other.tabIndex = -1));
  if (link) link.tabIndex = 0;
}

function moveInGrid(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  let row = event.target.closest("tr");
  if (["ArrowLeft", "ArrowRight"].includes(event.key)) {
    const links = [...row.querySelectorAll("a")];
    return links[links.indexOf(event.target) + step]?.focus();
  }
  do row = step < 0 ? row.previousElementSibling : row.nextElementSibling;
  while (row?.hidden);
  const distance = (link) => Math.abs(link.parentElement.cellIndex - event.target.parentElement.cellIndex);
  [...(row?.querySelectorAll("a") ?? [])].sort((one, other) => distance(one) - distance(other))[0]?.focus();
}
