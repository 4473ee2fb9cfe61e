// One search over everything but the calls of the histories, which stay packed until their case is opened.

const MOST_HITS_AT_FIRST = 10;

// Every text in a value, at any depth.
const textsIn = (value) => (value && typeof value === "object" ? Object.values(value).flatMap(textsIn) : typeof value === "string" ? [value] : []);

function textsOfEntry(entry) {
  const one = cases[entry.case];
  const own = [entry.name, entry.word, entry.why, reasonTexts.get(entry.why), entry.detail, entry.type, entry.kind];
  if (!one) return own;
  const findings = one.findings.map((finding) => [finding.kind, finding.message]);
  return [own, findings, toolsOf(one), one.about, one.issue, one.notes, one.unchecked, one.refused_hosts, one.trial?.call, one.trial?.fault, one.reproduction.program, one.reproduction.steps];
}

function argumentLine({ type, path, uses }) {
  const done = ARGUMENT_USES.filter((use) => uses[use]);
  return [el("code", path), " of ", typeLink(type), " ", el("span.quiet", done.join(", ") || "never set")];
}

// Each group of things that can be found. Every item has the text to look in, in lower case.
function buildIndex() {
  const group = (heading, items, textsOf, draw) => ({
    heading,
    draw,
    items: items.map((item) => ({ item, text: textsIn(textsOf(item)).join("\n").toLowerCase() })),
  });
  const findings = [...findingsBySignature.values()].sort((left, right) => WORDS.indexOf(left.word) - WORDS.indexOf(right.word));
  const textsOfFinding = (found) => [found.finding, found.example, found.one.name, found.discovery?.reproduction.steps, standingOf(found.finding)];
  const allArguments = typeNames.flatMap((type) => argumentsOf(type).map(([path, uses]) => ({ type, path, uses })));
  const textsOfUnit = (entry) => [textsOfEntry(entry), entry.unit === "program" && sourceOf(entry.program)];
  return [
    group("Findings", findings, textsOfFinding, findingLines),
    group("Types", typeNames, (type) => [type, reachOf(type), coverageOf(type)?.reason], (type) => [typeLink(type), " ", el("span.quiet", reachOf(type))]),
    group("Arguments", allArguments, ({ type, path }) => `${type}.${path}`, argumentLine),
    ...UNITS.map((unit) => group(`${capital(unit)}s`, entriesOf(unit), textsOfUnit, entryLines)),
    group("Fixed since the baseline", fixedSignatures(), (signature) => signature, (signature) => el("code", signature)),
    group("Left in the account", results.left, (line) => line, (line) => line),
  ];
}

// The index is built on the first search, so that a large report opens quickly.
let searchIndex = null;

function searchView(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return el("div", title("Search"), el("p.quiet", "Type any words of a finding, a type, an argument, a case, a program or a reason."));
  searchIndex ??= buildIndex();
  let total = 0;
  const sections = searchIndex.map(({ heading, items, draw }) => {
    const hits = items.filter(({ text }) => words.every((word) => text.includes(word)));
    total += hits.length;
    return listSection(heading, hits, ({ item }) => draw(item), MOST_HITS_AT_FIRST);
  });
  return el("div", title(`${counted(total, "result")} for “${query.trim()}”`), sections);
}
