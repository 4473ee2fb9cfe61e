// The grids: a suite's cases by engine and version, and one type's calls by faults.

// A cell's link leads to the entry's case. A trial that never ran has no case, and leads to the list of its like.
function gridLink(entry) {
  if (entry.case === null) return listLink({ unit: entry.unit, type: entry.type ?? "", why: entry.why }, badge(entry.word));
  const one = cases[entry.case];
  const finding = one.findings.find((finding) => finding.word === entry.word);
  return caseLink(one, badge(entry.word, one.trial && finding ? finding.kind : entry.word));
}

function casesView() {
  const nameOf = (entry) => `${cases[entry.case].suite}::${cases[entry.case].name}`;
  const rows = Map.groupBy(entriesOf("case"), nameOf);
  return el("div", title("Cases by engine and version"), tally("case"), grid("Case", rows, (entry) => toolsOf(cases[entry.case])));
}

// The name of a fault's trial has the phase, the resource and the call, and ends with the fault.
function faultGrid(trials) {
  const placeOf = (entry) => entry.name.split("/").slice(0, -1).join(" · ").replace("-after-", " after ");
  const faultOf = (entry) => entry.name.split("/").at(-1).replace(/\++$/, "").replaceAll("-", " ");
  const rows = [...Map.groupBy(trials, placeOf)].sort(([left], [right]) => left.localeCompare(right));
  return grid("Call", rows, faultOf);
}

// `rows` has the entries of each row by the row's name.
function grid(rowHeading, rows, columnOf) {
  const all = [...rows];
  const columns = unique(all.flatMap(([, own]) => own.map(columnOf)));
  const body = el("tbody");
  const row = ([name, own]) => {
    const cells = Map.groupBy(own, columnOf);
    const link = (entry) => Object.assign(gridLink(entry), { tabIndex: -1 });
    return el("tr", el("th", { scope: "row" }, name), columns.map((column) => cell(column, cells.get(column)?.map(link))));
  };
  const more = drawInParts(body, all, row, MORE_AT_ONCE);
  const element = el("table.stacks.grid", { onkeydown: moveInGrid }, heads([rowHeading, ...columns]), body);
  makeTabStop(element, body.querySelector("a"));
  element.addEventListener("focusin", ({ target }) => makeTabStop(element, target));
  return [el("p.quiet", "The arrow keys move in the grid. Nothing was planned for an empty cell."), el("div.wide", element), more];
}

// The whole grid is one stop for the Tab key.
function makeTabStop(grid, link) {
  grid.querySelectorAll('a[tabindex="0"]').forEach((other) => (other.tabIndex = -1));
  if (link) link.tabIndex = 0;
}

function moveInGrid(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const row = event.target.closest("tr");
  if (["ArrowLeft", "ArrowRight"].includes(event.key)) {
    const links = [...row.querySelectorAll("a")];
    links[links.indexOf(event.target) + step]?.focus();
    return;
  }
  const next = step < 0 ? row.previousElementSibling : row.nextElementSibling;
  const distance = (link) => Math.abs(link.parentElement.cellIndex - event.target.parentElement.cellIndex);
  [...(next?.querySelectorAll("a") ?? [])].sort((left, right) => distance(left) - distance(right))[0]?.focus();
}
