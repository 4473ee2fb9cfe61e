// The first view: what needs attention, and then everything.

function troubled(one) {
  const lines = [...one.findings.filter((finding) => !finding.known).map(headline), ...one.reasons];
  return [badge(one.verdict), " ", caseLink(one, caseName(one)), " ", el("span.quiet", tools(one)), lines.map((line) => el("div.under", line))];
}

const discoveries = new Map((results.explore?.findings ?? []).map((found) => [found.signature, found]));

function example({ signature, case: index }) {
  const one = results.cases[index];
  const repro = discoveries.get(signature)?.repro;
  const finding = one.findings.find((finding) => finding.signature === signature);
  return [caseLink(one, caseName(one)), " ", headline(finding), repro && el("span.quiet", " ", el("code", repro))];
}

function pattern({ title, blame, types, examples }) {
  return [el("b", title), " ", el("span.quiet", `(blame: ${blame})`), el("div.under", types.join(", ")), el("div.under", list(examples, example, 2))];
}

function toDo() {
  const sections = groupBy(results.patterns, (one) => (one.known ? "Known" : one.section));
  const refuted = [...discoveries.values()].filter((found) => found.confirmed === false);
  return [
    [...sections].map(([title, own]) => section(title, own, pattern)),
    section("Not seen again with --isolated, so not counted", refuted, headline),
  ];
}

function overview() {
  const having = (verdict) => results.cases.filter((one) => one.verdict === verdict);
  const count = (verdict) => having(verdict).filter((one) => one.trial || !results.explore).length;
  const counts = Object.keys(SIGNS).map((verdict) => count(verdict) > 0 && badge(verdict, `${count(verdict)} ${verdict}`));
  const attention = [...(results.explore ? [] : having("fail")), ...having("inconclusive")];
  const isClean = [having("fail"), attention, results.left, results.missing].every((some) => some.length === 0);
  const gone = (results.explore?.fixed ?? results.cases.flatMap((one) => one.fixed)).map((finding) => finding.signature);
  const fixed = [...new Set([...gone, ...(results.baseline?.fixed ?? [])])];
  const clouds = [...new Set(results.cases.map((one) => one.cloud))].join(", ");
  return el(
    "div",
    el("h1", { tabIndex: -1 }, "stackquake"),
    el("p.counts", counts),
    el("p.quiet", results.explore && results.cases[0] && `${tools(results.cases[0])}; `, `cloud: ${clouds}`, results.against && `; against ${results.against}`),
    section("Left in the account", results.left, (line) => line),
    section("Missing shards", results.missing, (line) => line),
    isClean && !results.explore?.is_cut_short && el("p", "Nothing needs attention."),
    toDo(),
    section("Needs attention", attention, troubled),
    section("Fixed since the baseline", fixed, (signature) => el("code", signature)),
    grids(),
    section("Not tried", results.explore?.not_tried ?? [], (line) => line),
  );
}
