// The to-do list: the run's patterns, in the order in which to fix them.

const MOST_TYPES_NAMED = 8;

const findingsOf = (pattern) => pattern.examples.map((example) => findingsBySignature.get(example.signature));
const wordOfPattern = (pattern) => worstOf(findingsOf(pattern).map((found) => found.word));

function findingLines(found, example = found.example) {
  const site = example?.site ?? siteOf(found);
  return [
    badge(found.word), " ",
    linkTo("finding", found.signature, el("b", example?.title ?? titleOf(found))), " ",
    el("span.quiet", blameLine(found.finding)),
    el("div.under", example?.trigger ?? causeOf(found)),
    site && el("div.under", el("code.site", siteText(site))),
  ];
}

// What led to a finding, as far as that can be said without opening its history.
function causeOf({ one, finding }) {
  if (finding.fault?.do === "cloud") return `After ${finding.fault.call} out of band, in ${caseName(one)}`;
  if (finding.fault) return `With ${finding.fault.do} on ${finding.fault.call}, in ${caseName(one)}`;
  return `With no fault, in ${caseName(one)}`;
}

function patternLines(pattern) {
  const exampleLines = (example) => findingLines(findingsBySignature.get(example.signature), example);
  if (pattern.examples.length === 1) return exampleLines(pattern.examples[0]);
  const others = pattern.types.length - MOST_TYPES_NAMED;
  const types = pattern.types.slice(0, MOST_TYPES_NAMED).map(typeLink);
  return [
    badge(wordOfPattern(pattern)), " ", el("b", pattern.title), " ", el("span.quiet", counted(pattern.examples.length, "finding")),
    pattern.site && el("div.under", el("code.site", siteText(pattern.site))),
    types.length > 0 && el("div.under", "In ", joined(types, ", "), others > 0 && ` and ${counted(others, "other type")}`),
    el("div.under", list(pattern.examples, exampleLines, 2)),
  ];
}

// A pattern that is excused goes under a heading that says what excuses it.
function headingOf(pattern) {
  return pattern.known ? capital(standingOf(findingsOf(pattern)[0].finding) ?? pattern.section) : pattern.section;
}

function fixedSignatures() {
  const gone = results.explore?.fixed ?? cases.flatMap((one) => one.fixed);
  return unique([...gone.map((finding) => finding.signature), ...(results.baseline?.fixed ?? [])]);
}

function todoView() {
  const refuted = [...findingsBySignature.values()].filter((found) => found.discovery?.confirmed === false);
  return el(
    "div",
    title("What do I fix first?"),
    el("p.quiet", patterns.length > 0 ? "The most urgent comes first. Findings that are alike count as one item." : "There is nothing to fix."),
    [...Map.groupBy(patterns, headingOf)].map(([heading, own]) => listSection(heading, own, patternLines)),
    listSection("Not seen again with --isolated, so not counted", refuted, findingLines),
    listSection("Fixed since the baseline", fixedSignatures(), (signature) => el("code", signature)),
  );
}
