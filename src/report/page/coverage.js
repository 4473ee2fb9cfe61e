// Coverage: every type with its trials, and one type with its arguments.

const TRIAL_KINDS = unique(entriesOf("trial").map((entry) => entry.kind));
const ARGUMENT_USES = ["set", "compared", "changed", "drifted"];

// A trial that is aimed at no one type, such as a race, has the type null. Its address has no name.
const typeLink = (type) => linkTo("type", type ?? "", type ?? "the whole program");
const coverageOf = (type) => (Object.hasOwn(results.coverage.types, type) ? results.coverage.types[type] : null);
const argumentsOf = (type) => Object.entries(coverageOf(type)?.arguments ?? {});

function argumentSums(all) {
  const set = all.filter(([, uses]) => uses.set);
  const count = (use) => `${number(set.filter(([, uses]) => uses[use]).length)} ${use}`;
  return `${number(set.length)} of ${counted(all.length, "argument")} set; of those, ${ARGUMENT_USES.slice(1).map(count).join(", ")}.`;
}

function coverageLines() {
  const { reached, checked, modelled } = results.coverage;
  const all = typeNames.flatMap(argumentsOf);
  return [
    el("p", el("b", `${number(reached)} of ${counted(typeNames.length, "type")} reached`), `, ${number(checked)} checked against the cloud`, modelled > 0 && `, ${number(modelled)} served from an API model`, "."),
    all.length > 0 && el("p", argumentSums(all)),
  ];
}

function reachOf(type) {
  const coverage = coverageOf(type);
  if (coverage?.checked) return coverage.modelled ? "checked, modelled" : "checked";
  return coverage?.reached ? "reached, not checked" : "not reached";
}

// How many of some trials were tried, with the sign of the worst. It shows a pass only if all of them were tried.
function triedCell(trials, filter) {
  if (trials.length === 0) return null;
  const tried = trials.filter((entry) => !isUntried(entry)).length;
  const word = worstOf(trials.map((entry) => entry.word));
  return listLink(filter, { title: word }, badge(word, `${number(tried)}/${number(trials.length)}`));
}

function typeCells(type) {
  const trials = trialsByType.get(type) ?? [];
  const filter = { unit: "trial", type: type ?? "" };
  const ofKind = (kind) => triedCell(trials.filter((entry) => entry.kind === kind), { ...filter, kind: kind ?? "" });
  const all = argumentsOf(type);
  return [
    typeLink(type),
    type !== null && reachOf(type),
    all.length > 0 && `${all.filter(([, uses]) => uses.set).length}/${all.length}`,
    ...(results.explore ? [triedCell(trials, filter), ...TRIAL_KINDS.map(ofKind)] : []),
  ];
}

function coverageView() {
  const isTouched = (type) => coverageOf(type)?.reached || trialsByType.has(type);
  const touched = [...typeNames, null].filter(isTouched);
  const unreached = typeNames.filter((type) => !isTouched(type));
  const trialColumns = results.explore ? ["All trials", ...TRIAL_KINDS.map((kind) => kind ?? "other")] : [];
  return el(
    "div",
    title("What was covered?"),
    coverageLines(),
    el("p.quiet", results.explore && "A cell has the trials that were tried, out of those planned, and the sign of the worst. ", "Open a type to see its arguments."),
    results.explore && el("p.counts.quiet", WORDS.filter((word) => entriesOf("trial").some((entry) => entry.word === word)).map((word) => badge(word))),
    touched.length > 0 && table("types", ["Type", "Reach", "Arguments set", ...trialColumns], touched, typeCells),
    listSection("Not reached", unreached, (type) => [typeLink(type), " ", el("span.quiet", coverageOf(type)?.reason)]),
  );
}

function argumentTable(all) {
  const hasTests = all.some(([, uses]) => "tested" in uses);
  const uses = hasTests ? [...ARGUMENT_USES, "tested"] : ARGUMENT_USES;
  const cellsOf = ([path, used]) => [el("code", path), ...uses.map((use) => (used[use] ? badge("pass", "yes") : badge("not tried", "no")))];
  return section(
    "Arguments",
    el("p", argumentSums(all)),
    el("p.quiet", "An argument is compared with the cloud's value, changed by an update, and drifted out of band.", hasTests && " It is tested if one of the provider's own tests sets it."),
    table("arguments", ["Argument", ...uses.map(capital)], all, cellsOf),
  );
}

function typeView(name) {
  const type = name || null;
  if (!typeNames.includes(type) && !trialsByType.has(type)) return null;
  const trials = trialsByType.get(type) ?? [];
  const filter = { unit: "trial", type: name };
  const findings = [...findingsBySignature.values()].filter((found) => found.finding.type === type);
  findings.sort((left, right) => WORDS.indexOf(left.word) - WORDS.indexOf(right.word));
  const faults = trials.filter((entry) => entry.kind === "fault");
  const untried = type === null ? untriedGroups(trials, filter) : untriedGroups(matching({ type }), { type });
  const suiteCases = entriesOf("case").filter((entry) => cases[entry.case].types.includes(type));
  const all = argumentsOf(type);
  return el(
    "div",
    title(type ?? "Trials of the whole program"),
    type !== null && el("p", capital(reachOf(type)), coverageOf(type)?.reason && `: ${coverageOf(type).reason}`),
    tally("trial", trials, filter),
    listSection("Findings", findings, findingLines),
    untried.length > 0 && section("Not tried", list(untried, untriedLine)),
    listSection("Cases", suiteCases, entryLines),
    all.length > 0 && argumentTable(all),
    faults.length > 0 && section("Calls by faults", faultGrid(faults)),
  );
}
