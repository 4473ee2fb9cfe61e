// The first view: what needs attention, and then everything.

function troubled(one) {
  const lines = [...one.findings.filter((finding) => !finding.known).map(headline), ...one.reasons];
  return [badge(one.verdict), " ", caseLink(one, caseName(one)), " ", el("span.quiet", tools(one)), lines.map((line) => el("div.under", line))];
}

function discovery(found) {
  const trials = found.trials.map((name) => results.cases.find((one) => one.name === name)).filter(Boolean);
  return [
    headline(found),
    el("div.under", trials.map((one, index) => [index > 0 && ", ", caseLink(one, one.name)])),
    found.repro && el("div.under.quiet", "its suite: ", el("code", found.repro)),
  ];
}

function explored({ findings, fixed }) {
  const titleOf = (found) => {
    if (found.confirmed === false) return "Not seen again with --isolated, so not counted";
    if (isBug(found)) return "The provider's bugs";
    return found.blame === "provider" ? "Gave up on a passing fault, with state still true" : "What no provider could prevent";
  };
  const groups = [...groupBy(findings, titleOf)].map(([title, own]) => section(title, own, discovery));
  return [groups, section("Fixed since the baseline", fixed, headline)];
}

function overview() {
  const having = (verdict) => results.cases.filter((one) => one.verdict === verdict);
  const counts = Object.keys(SIGNS).map((verdict) => having(verdict).length > 0 && badge(verdict, `${having(verdict).length} ${verdict}`));
  const attention = [...(results.explore ? [] : having("fail")), ...having("inconclusive")];
  const isClean = [having("fail"), attention, results.left, results.missing].every((some) => some.length === 0);
  const fixed = results.explore ? [] : results.cases.flatMap((one) => one.fixed.map((finding) => [one, finding]));
  const clouds = [...new Set(results.cases.map((one) => one.cloud))].join(", ");
  return el(
    "div",
    el("h1", { tabIndex: -1 }, "stackquake"),
    el("p.counts", counts),
    el("p.quiet", results.explore && results.cases[0] && `${tools(results.cases[0])}; `, `cloud: ${clouds}`, results.against && `; against ${results.against}`),
    section("Left in the account", results.left, (line) => line),
    section("Missing shards", results.missing, (line) => line),
    isClean && !results.explore?.is_cut_short && el("p", "Nothing needs attention."),
    results.explore && explored(results.explore),
    section("Needs attention", attention, troubled),
    section("Fixed since the baseline", fixed, ([one, finding]) => [caseLink(one, caseName(one)), el("div.under", headline(finding))]),
    grid(),
    section("Not tried", results.explore?.not_tried ?? [], (line) => line),
  );
}
