// The first view, which answers each of the reader's questions in a few lines.

const MOST_IN_SUMMARY = 5;

// Whether the build can be released. The order of the answers is that of the exit codes.
function answer() {
  if (results.left.length > 0) return { word: "fail", code: 4, text: `No. The run left ${counted(results.left.length, "object")} in the account.` };
  if (cases.some((one) => one.verdict === "fail")) {
    const failing = [...findingsBySignature.values()].filter((found) => found.word === "fail").length;
    const subject = counted(failing, results.against ? "new finding" : "finding");
    const reason = failing > 0 ? `${subject} ${failing === 1 ? "fails" : "fail"} the run` : "A case failed";
    return { word: "fail", code: 1, text: `No. ${reason}.` };
  }
  if (ledger.doubts.length > 0) return { word: "inconclusive", code: 3, text: "This run cannot say. Nothing failed, but the run is inconclusive." };
  if (entries.some(isUntried)) return { word: "pass", code: 0, text: "Yes, as far as was tried. Nothing that ran fails the run." };
  return { word: "pass", code: 0, text: "Yes. Everything planned was tried, and nothing fails the run." };
}

// The builds under test. An exploration's upgrade trials start from other builds, and its fault-free runs do not.
function buildsTested() {
  const ran = cases.filter((one) => one.binaries.length > 0);
  const faultFree = ran.filter((one) => !one.trial);
  const builds = (faultFree.length > 0 ? faultFree : ran).flatMap((one) => toolsOf(one).split(", "));
  return unique(builds).join(", ");
}

function releaseSection() {
  const { word, code, text } = answer();
  const clouds = unique(cases.map((one) => one.cloud).filter(Boolean)).join(", ");
  const facts = [buildsTested(), results.against && `against ${results.against}`, clouds && `cloud: ${clouds}`, `exit code ${code}`];
  const hasNoComparison = code === 1 && results.explore && !results.against && !results.baseline;
  return el(
    `section.answer.is-${word}`,
    title("Can I release?"),
    el("p.lead", badge(word, text)),
    ledger.doubts.map((doubt) => el("p", capital(doubt))),
    hasNoComparison && el("p", "No older build was compared, so these may be old bugs. To fail only on new ones, add ", el("code", "--against"), "."),
    UNITS.slice(0, -1).map((unit) => tally(unit)),
    el("p.quiet", facts.filter(Boolean).join(" · ")),
  );
}

function fixFirstSection() {
  const urgent = ["fail", "undecided"].flatMap((word) => patterns.filter((pattern) => wordOfPattern(pattern) === word));
  const fixed = fixedSignatures().length;
  return section(
    "What do I fix first?",
    urgent.length === 0 && el("p", "No finding holds up the release."),
    el("ul.list", urgent.slice(0, MOST_IN_SUMMARY).map((pattern) => el("li", patternLines(pattern)))),
    patterns.length + fixed > 0 && el("p", el("a", { href: "#todo" }, `The whole to-do list has ${counted(patterns.length, "item")}`), fixed > 0 && `, and ${counted(fixed, "finding")} fixed since the baseline`),
  );
}

function untriedSection() {
  const totals = untriedTotals();
  const groups = untriedGroups();
  return section(
    "What was not tried?",
    el("p", totals ? el("b", `${totals}.`) : "Everything that was planned was tried."),
    el("ul.list", groups.slice(0, MOST_IN_SUMMARY).map((group) => el("li", untriedLine(group)))),
    groups.length > 0 && el("p", el("a", { href: "#not-tried" }, "Every reason, with examples")),
  );
}

function summaryView() {
  const failsWithNoFinding = (entry) => entry.word === "fail" && entry.case !== null && cases[entry.case].findings.every((finding) => finding.word !== "fail");
  return el(
    "div",
    releaseSection(),
    listSection("Left in the account", results.left, (line) => line),
    el(
      "div.columns",
      el(
        "div",
        fixFirstSection(),
        listSection("Failed for another reason", entries.filter(failsWithNoFinding), entryLines, MOST_IN_SUMMARY),
        listSection("In doubt", matching({ doubt: "true" }), entryLines, MOST_IN_SUMMARY),
      ),
      el(
        "div",
        untriedSection(),
        typeNames.length > 0 && section("What was covered?", coverageLines(), el("p", el("a", { href: "#coverage" }, "Coverage by type and by argument"))),
      ),
    ),
  );
}
