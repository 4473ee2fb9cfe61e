// The run's results, and the indexes by which the views find things in them.

const results = JSON.parse(await unpack("results"));
const { cases, entries, ledger, patterns } = results;
// An exploration counts trials, and a run of suites counts cases.
const MAIN_UNIT = results.explore ? "trial" : "case";

// The engine and the providers of a case. A provider of which the case used several builds has them all, in order.
function toolsOf(one) {
  const providers = Object.entries(one.providers).map(([name, first]) => {
    const builds = one.binaries.filter((binary) => binary.name === name).map((binary) => binary.version);
    const versions = builds.length > 1 ? builds.join(" → ") : first;
    return `${name} ${versions}${one.adapter && name === "aws" ? " through the adapter" : ""}`;
  });
  return [`${one.engine} ${one.engine_version}`.trim(), ...providers].join(", ");
}

// Gives each case the id that links use. A merged report can hold one case for several builds, or even twice.
function indexCases() {
  const byId = new Map();
  const plainId = (one) => `${one.suite}::${one.name}::${one.engine}${one.repeat ? `::${one.repeat}` : ""}`;
  for (const [id, namesakes] of Map.groupBy(cases, plainId)) {
    byId.set(id, namesakes[0]);
    if (namesakes.length === 1) {
      namesakes[0].id = id;
      continue;
    }
    for (const [tools, copies] of Map.groupBy(namesakes, toolsOf)) {
      copies.forEach((one, index) => (one.id = `${id}::${tools}${index > 0 ? `::${index + 1}` : ""}`));
    }
  }
  cases.forEach((one, index) => {
    one.index = index;
    byId.set(one.id, one);
  });
  return byId;
}

// Each distinct finding by its signature. `sightings` has every case that shows it, and `one` is the case to show.
function indexFindings() {
  const bySignature = new Map();
  const sightings = cases.flatMap((one) => one.findings.map((finding) => ({ one, finding })));
  for (const [signature, own] of Map.groupBy(sightings, ({ finding }) => finding.signature)) {
    const word = worstOf(own.map(({ finding }) => finding.word));
    const worst = own.find(({ finding }) => finding.word === word);
    bySignature.set(signature, { signature, word, sightings: own, ...worst });
  }
  for (const discovery of results.explore?.findings ?? []) {
    const found = bySignature.get(discovery.signature);
    if (found) found.discovery = discovery;
  }
  for (const example of patterns.flatMap((pattern) => pattern.examples)) {
    const found = bySignature.get(example.signature);
    if (found.example) continue;
    Object.assign(found, { example }, found.sightings.find(({ one }) => one.index === example.case));
  }
  return bySignature;
}

const casesById = indexCases();
const findingsBySignature = indexFindings();
const entriesByCase = new Map(entries.map((entry) => [entry.case, entry]));
const entriesByUnit = Map.groupBy(entries, (entry) => entry.unit);
const trialsByType = Map.groupBy(entriesByUnit.get("trial") ?? [], (entry) => entry.type);
const faultFreeRuns = Map.groupBy(cases.filter((one) => one.program !== null && !one.trial), (one) => one.program);
const reasonTexts = new Map(ledger.not_tried.map((group) => [group.why, group.text]));
const typeNames = unique([...Object.keys(results.coverage.types), ...entries.map((entry) => entry.type)].filter(Boolean)).sort();

const entriesOf = (unit) => entriesByUnit.get(unit) ?? [];
const wordOf = (one) => entriesByCase.get(one.index)?.word ?? one.verdict;
const caseName = (one) => (results.explore ? one.name : `${one.suite}::${one.name}`) + (one.repeat ? ` #${one.repeat}` : "");
const caseLink = (one, ...children) => linkTo("case", one.id, children.length > 0 ? children : caseName(one));
const plainTitle = (finding) => `${finding.kind}: ${brief(finding.message).split("\n")[0]}`;
const titleOf = (found) => found.example?.title ?? plainTitle(found.finding);
const siteOf = (found) => found.example?.site ?? found.finding.site ?? found.discovery?.site;
const siteText = (site) => `${site.file}:${site.line} (${site.function})`;

// The text of an explored program, which only its fault-free runs hold.
function sourceOf(program) {
  return faultFreeRuns.get(program)?.find((one) => one.reproduction.program)?.reproduction.program;
}

const acceptedBySignature = new Map((results.baseline?.findings ?? []).map((accepted) => [accepted.signature, accepted]));

// How a finding compares with the old build, and what excuses it. It is null if there is nothing to say.
function standingOf(finding) {
  if (finding.known) {
    if (!results.baseline) return "listed under “known” in its suite";
    const isInFile = results.explore || acceptedBySignature.has(finding.signature);
    return isInFile ? "accepted in the baseline file" : "accepted by its suite or the baseline file";
  }
  const old = results.against ?? "the baseline";
  if (finding.not_compared) return `could not be compared with ${old}`;
  if (finding.new === null) return null;
  return finding.new ? `new since ${old}` : `also in ${old}`;
}

const blameLine = (finding) => [`blame: ${finding.blame}`, standingOf(finding)].filter(Boolean).join(" · ");
