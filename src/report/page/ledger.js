// The ledger's entries as counts and as lists. A count is a link to the list of just those entries.
// A filter is an object such as { unit: "trial", word: "fail" }, and is also the query of that list's address.

const FILTER_KEYS = ["unit", "word", "why", "excuse", "type", "kind", "program", "doubt"];
const UNITS = ["case", "trial", "resource", "program", "omission"];

// In a filter, the empty text stands for an entry that has no such value.
const matching = (filter) => entries.filter((entry) => Object.entries(filter).every(([key, value]) => String(entry[key] ?? "") === value));
const listLink = (filter, ...children) => el("a", { href: `#list?${new URLSearchParams(filter)}` }, children);
const isUntried = (entry) => entry.why !== null;

// One link for each word that the entries have. `own` must be the entries that match `filter`.
function wordCounts(own, filter) {
  const byWord = Map.groupBy(own, (entry) => entry.word);
  const words = WORDS.filter((word) => byWord.has(word));
  return words.map((word) => listLink({ ...filter, word }, badge(word, `${number(byWord.get(word).length)} ${word}`)));
}

function tally(unit, own = entriesOf(unit), filter = { unit }) {
  return own.length > 0 && el(`p.counts.${unit}s`, listLink(filter, counted(own.length, unit)), wordCounts(own, filter));
}

function entryLink(entry) {
  if (entry.case !== null) return caseLink(cases[entry.case]);
  if (entry.unit === "program" && entry.program !== null) return linkTo("program", entry.program);
  if (entry.unit === "resource" && entry.type) return linkTo("type", entry.type, entry.name);
  return entry.name;
}

function entryLines(entry) {
  const one = cases[entry.case];
  const reason = reasonTexts.get(entry.why);
  const lines = [...(one?.findings ?? []).map(plainTitle), brief(entry.detail) || reason];
  return [
    badge(entry.word), " ", entryLink(entry), " ",
    el("span.quiet", entry.unit !== MAIN_UNIT && `${entry.unit} `, one && toolsOf(one), entry.excuse && ` (${entry.excuse})`),
    unique(lines.filter(Boolean)).map((line) => el("div.under", line)),
  ];
}

function listView(query) {
  const filter = Object.fromEntries([...query].filter(([key]) => FILTER_KEYS.includes(key)));
  const own = matching(filter);
  const { unit, why, doubt, ...others } = filter;
  const terms = [reasonTexts.get(why) ?? why, doubt && "in doubt", ...Object.values(others)].filter(Boolean);
  const sorted = own.toSorted((left, right) => WORDS.indexOf(left.word) - WORDS.indexOf(right.word));
  return el(
    "div",
    title(counted(own.length, unit ?? "item"), terms.length > 0 && `: ${terms.join(", ")}`),
    !filter.word && el("p.counts", wordCounts(own, filter)),
    list(sorted, entryLines, MORE_AT_ONCE),
  );
}

// How many of each unit were not tried, as in "820 of 835 trials".
function untriedTotals(own = entries) {
  const totals = [];
  for (const unit of UNITS) {
    const all = own.filter((entry) => entry.unit === unit);
    const untried = all.filter(isUntried).length;
    if (untried > 0) totals.push(unit === "omission" ? counted(untried, unit) : `${number(untried)} of ${counted(all.length, unit)}`);
  }
  return totals.join(", ");
}

// The entries that were not tried, grouped by unit, reason and excuse. `own` must be the entries that match `filter`.
function untriedGroups(own = entries, filter = {}) {
  const groups = Map.groupBy(own.filter(isUntried), ({ unit, why, excuse }) => `${unit} ${why} ${excuse}`);
  const described = [...groups.values()].map((members) => {
    const { unit, why, excuse } = members[0];
    return { members, filter: { ...filter, unit, why, excuse: excuse ?? "" } };
  });
  return described.sort((left, right) => UNITS.indexOf(left.filter.unit) - UNITS.indexOf(right.filter.unit) || right.members.length - left.members.length);
}

function untriedLine({ members, filter }) {
  const doubtful = members.filter((entry) => entry.doubt).length;
  const effect = doubtful === members.length ? "makes the run inconclusive" : `${number(doubtful)} of them make the run inconclusive`;
  return [
    listLink(filter, counted(members.length, filter.unit)),
    `: ${reasonTexts.get(filter.why)} `,
    filter.excuse && el("span.quiet", `(${filter.excuse})`),
    doubtful > 0 && badge("inconclusive", effect),
  ];
}

function untriedWithExamples(group) {
  const reason = reasonTexts.get(group.filter.why);
  const example = (entry) => el("div.under", entryLink(entry), entry.detail && entry.detail !== reason && el("span.quiet", `: ${brief(entry.detail)}`));
  return [untriedLine(group), group.members.slice(0, 3).map(example)];
}

function untriedView() {
  const totals = untriedTotals();
  const types = [...trialsByType].map(([type, trials]) => ({ type, trials, untried: trials.filter(isUntried).length }));
  const short = types.filter(({ untried }) => untried > 0).sort((left, right) => right.untried - left.untried);
  const typeLine = ({ type, trials, untried }) => [
    typeLink(type), ": ",
    listLink({ unit: "trial", type: type ?? "", word: "not tried" }, number(untried)),
    ` of ${counted(trials.length, "trial")}`,
  ];
  return el(
    "div",
    title("What was not tried?"),
    el("p.lead", totals ? `Not tried: ${totals}.` : "Everything that was planned was tried."),
    entriesOf("omission").length > 0 && el("p.quiet", "An omission is something for which no trial could be planned."),
    results.missing.map((share) => el("p", badge("inconclusive", `The shard ${share} is missing, and is not counted here.`))),
    totals && section("By reason", list(untriedGroups(), untriedWithExamples, MORE_AT_ONCE)),
    listSection("By type", short, typeLine),
  );
}
