// One case with its findings and its timeline, and one program of an exploration.

function findingCard(finding, steps) {
  const found = findingsBySignature.get(finding.signature);
  const site = finding.site ?? siteOf(found);
  return el(
    "article",
    el("p", badge(finding.word), " ", linkTo("finding", finding.signature, found.example?.title ?? finding.signature), " ", el("span.quiet", blameLine(finding))),
    site && labelled("In the source", el("code.site", siteText(site))),
    evidence(finding, steps),
  );
}

// The sources of a case. A trial keeps none, but the reproduction of a finding is written from its first trial.
function reproductionOf(one) {
  for (const finding of one.findings) {
    const { discovery } = findingsBySignature.get(finding.signature);
    if (discovery?.trials[0] === one.name && discovery.reproduction.program) return discovery.reproduction;
  }
  return one.reproduction;
}

async function caseView(id) {
  const one = casesById.get(id);
  if (!one) return null;
  const steps = await stepsOf(one);
  const reproduction = reproductionOf(one);
  const each = (label, lines) => lines.map((line) => labelled(label, line));
  const virtual = one.virtual_seconds - one.seconds >= 1 ? `, and ${one.virtual_seconds.toFixed(0)}s of virtual time` : "";
  const facts = [
    one.trial_type && typeLink(one.trial_type),
    faultFreeRuns.has(one.program) && linkTo("program", one.program, `program ${one.program}`),
    toolsOf(one),
    one.cloud && `cloud: ${one.cloud}`,
    `${one.seconds.toFixed(1)}s${virtual}`,
  ];
  const sources = programAndSteps(reproduction, one, steps);
  return el(
    "div",
    title(badge(wordOf(one)), " ", caseName(one)),
    el("p.quiet.facts", joined(facts.filter(Boolean), " · ")),
    (one.about || one.issue) && el("p", one.about, " ", webLink(one.issue)),
    each("Reason", one.reasons),
    one.findings.map((finding) => findingCard(finding, steps)),
    each("Fixed", one.fixed.map(plainTitle)),
    each("Unchecked", one.unchecked),
    each("Refused host", one.refused_hosts),
    each("Note", one.notes),
    (sources || one.rerun) && section("What was run", sources, rerunBlock(one.rerun, reproduction)),
    steps.length === 0 && one.commands.run + one.commands.replayed > 0
      ? el("p.quiet", "This trial passed, so its steps were not kept. To keep them, explore with ", el("code", "--full"), ".")
      : timeline(steps, one.findings),
  );
}

function programView(name) {
  const own = matching({ program: name });
  const whole = own.find((entry) => entry.unit === "program");
  if (!whole) return null;
  const source = sourceOf(name);
  const untried = untriedGroups(own, { program: name });
  const tallyOf = (unit) => tally(unit, own.filter((entry) => entry.unit === unit), { unit, program: name });
  return el(
    "div",
    title(badge(whole.word), ` program ${name}`),
    whole.detail && labelled("Reason", brief(whole.detail)),
    ["trial", "resource"].map(tallyOf),
    source && copyable("program", source.trimEnd()),
    listSection("Runs with no fault", faultFreeRuns.get(name) ?? [], (one) => [badge(one.verdict), " ", caseLink(one)]),
    untried.length > 0 && section("Not tried", list(untried, untriedWithExamples)),
  );
}
