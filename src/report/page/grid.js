// The grids: cases by engine and version, or an exploration's types and calls by faults.

const ROWS_AT_ONCE = 200;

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

// How much a trial needs attention. Of the trials in one cell, the worst stands for all.
function severity(one) {
  const own = [one.findings.some(isBug), one.verdict === "inconclusive", one.findings.length > 0];
  return own.reduce((sum, holds) => 2 * sum + Number(holds), 0);
}

const worstOf = (trials) => cellOfTrial(trials.reduce((worst, one) => (severity(one) > severity(worst) ? one : worst)));

function grids() {
  if (!results.explore) {
    const rowOf = (one) => `${one.suite}::${one.name}`;
    return grid("Cases by engine and version", "Case", groupBy(results.cases, rowOf), tools, (own) => own.map(cellOfCase));
  }
  const trials = results.cases.filter((one) => one.trial);
  const sorted = (rowOf) => new Map([...groupBy(trials, rowOf)].sort(([one], [other]) => one.localeCompare(other)));
  const faultOf = (one) => one.trial.fault;
  return [
    grid("Types by trials", "Type", sorted((one) => one.trial_type ?? "the whole program"), faultOf, worstOf),
    grid("Calls by faults", "Call", sorted(rowOfTrial), faultOf, (own) => own.map(cellOfTrial)),
  ];
}

// `groups` has the cases of each row by the row's name. Only the rows on show are drawn.
function grid(title, rowHead, groups, columnOf, cellOf) {
  if (groups.size === 0) return null;
  const columns = [...new Set([...groups.values()].flat().map(columnOf))];
  const all = [...groups].map(([name, own]) => {
    const words = own.flatMap((one) => [one.verdict, ...one.findings.map((finding) => finding.kind)]);
    return { name, own, words: [name, ...words].join(" ").toLowerCase() };
  });
  const row = ({ name, own }) => {
    const cells = groupBy(own, columnOf);
    return el("tr", el("th", { scope: "row" }, name), columns.map((column) => el("td", cells.has(column) && cellOf(cells.get(column)))));
  };
  const [body, more] = [el("tbody"), el("button")];
  const table = el(`table.grid.${rowHead.toLowerCase()}s`, heads(rowHead, columns), body);
  let wanted = all;
  const drawMore = () => {
    const rows = wanted.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map(row);
    const links = rows.flatMap((one) => [...one.querySelectorAll("a")]);
    links.forEach((link) => (link.tabIndex = -1));
    body.append(...rows);
    makeTabStop(table, links[0]);
    const left = wanted.length - body.rows.length;
    Object.assign(more, { hidden: left === 0, textContent: `Show more of the other ${left} rows` });
    return links[0];
  };
  const narrow = ({ target }) => {
    const words = target.value.toLowerCase().split(/\s+/);
    wanted = all.filter((one) => words.every((word) => one.words.includes(word)));
    body.replaceChildren();
    drawMore();
  };
  drawMore();
  more.onclick = () => drawMore()?.focus();
  table.addEventListener("keydown", moveInGrid);
  table.addEventListener("focusin", ({ target }) => makeTabStop(table, target));
  return el(
    "section",
    el("h2", title),
    el("p", el("label", "Filter ", el(`input.${rowHead.toLowerCase()}s`, { type: "search", placeholder: "a name, verdict or kind", oninput: narrow }))),
    el("p.quiet", "The arrow keys move in the grid. An empty cell was not tried."),
    el("div.wide", table),
    more,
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
  row = step < 0 ? row.previousElementSibling : row.nextElementSibling;
  const distance = (link) => Math.abs(link.parentElement.cellIndex - event.target.parentElement.cellIndex);
  [...(row?.querySelectorAll("a") ?? [])].sort((one, other) => distance(one) - distance(other))[0]?.focus();
}
