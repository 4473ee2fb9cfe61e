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

// The ledger's words that are no verdicts borrow the sign of the nearest one.
const SIGN_OF_WORD = { undecided: "inconclusive", "not tried": "skipped" };
const counted = (count, unit) => `${count} ${unit}${count === 1 ? "" : "s"}`;

function tally(unit) {
  const { total, words } = results.ledger[`${unit}s`];
  const counts = Object.entries(words).map(([word, count]) => badge(SIGN_OF_WORD[word] ?? word, `${count} ${word}`));
  return total > 0 && el(`p.counts.${unit}s`, results.explore && el("span", counted(total, unit)), counts);
}

function untried({ unit, count, text, excuse, examples }) {
  const remark = { shared: " (on both builds)", accepted: " (accepted in the baseline)" }[excuse];
  return [el("b", counted(count, unit)), `: ${text}`, remark, examples.map((line) => el("div.under", line))];
}

function overview() {
  const { ledger } = results;
  const attention = results.attention.map((index) => results.cases[index]);
  const hasFailure = results.cases.some((one) => one.verdict === "fail");
  const isClean = !hasFailure && results.left.length === 0 && ledger.doubts.length === 0;
  const isWhole = ledger.not_tried.length === 0;
  const gone = (results.explore?.fixed ?? results.cases.flatMap((one) => one.fixed)).map((finding) => finding.signature);
  const fixed = [...new Set([...gone, ...(results.baseline?.fixed ?? [])])];
  const clouds = [...new Set(results.cases.map((one) => one.cloud))].join(", ");
  return el(
    "div",
    el("h1", { tabIndex: -1 }, "stackquake"),
    ["case", "trial", "resource", "program"].map(tally),
    el("p.quiet", results.explore && results.cases[0] && `${tools(results.cases[0])}; `, `cloud: ${clouds}`, results.against && `; against ${results.against}`),
    section("Left in the account", results.left, (line) => line),
    ledger.doubts.map((doubt) => el("p", el("b", doubt))),
    isClean && el("p", isWhole ? "Nothing needs attention." : "Nothing failed in what was tried. The rest is under “Not tried”."),
    toDo(),
    section("Needs attention", attention, troubled),
    section("Fixed since the baseline", fixed, (signature) => el("code", signature)),
    grids(),
    section("Not tried", ledger.not_tried, untried),
  );
}
