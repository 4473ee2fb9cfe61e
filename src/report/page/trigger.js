// What triggers a finding: the program, and each step with the values of its edit or its fault.

const asList = (value) => (value === undefined || value === null ? [] : [value].flat());
const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const keysText = (keys) => Object.entries(keys).map(([key, value]) => `${key}: ${shown(value)}`).join(", ");
const faultLine = (...children) => el("div.fault", "↯ ", children);

function editBlock({ resource, remove, set, unknown, move_to, add }) {
  const lines = [
    asList(remove).map((path) => el("div.removed", `- ${path}`)),
    Object.entries(set ?? {}).map(([path, value]) => el("div.added", `+ ${path} = ${shown(value)}`)),
    Object.entries(unknown ?? {}).map(([path, part]) => el("div.added", `~ ${path} is unknown until apply (${part})`)),
    move_to && el("div.added", `~ moved to ${move_to}`),
    add && el("div.added", add.trim().replace(/^/gm, "+ ")),
  ];
  return el("pre.edit", el("div.quiet", `# edit ${resource}`), lines);
}

// One step as a suite writes it, which is a verb alone, or a verb with its keys.
function writtenStep(step) {
  if (typeof step !== "object" || step === null) return el("li", el("b", step));
  const [verb, value] = Object.entries(step)[0] ?? [];
  if (typeof value !== "object" || Array.isArray(value)) return el("li", el("b", verb), " ", el("code", shown(value)));
  const { edit, faults, branches, terraform, pulumi, ...others } = value ?? {};
  const program = terraform ?? pulumi;
  return el(
    "li",
    el("b", verb === "cloud" ? "out of band" : verb), " ", el("code", keysText(others)),
    program && [el("div.quiet", "with this program:"), el("pre", shown(program))],
    asList(edit).map(editBlock),
    asList(faults).map(({ call, do: action, ...aim }) => faultLine(el("b", action), " on ", el("code", call), " ", el("code", keysText(aim)))),
    branches && [el("div.quiet", "with these branches at once:"), asList(branches).map((branch) => el("ol.steps", asList(branch).map(writtenStep)))],
  );
}

// One step as the history records it. A history has the paths of an edit, and the values are those of the plan.
function recordedStep(step) {
  const calls = eventsOf(step, "call-ended");
  const values = step.reconfigured ? plannedValues(step) : [];
  const fired = (rule) => unique(calls.filter((call) => call.fault?.rule === rule).map((call) => call.fault.effect)).join(", ");
  return el(
    "li",
    el("b", step.action === "cloud" ? "out of band" : commandOf(step)),
    step.action === "cloud" && calls.map((call) => [" ", el("code", `${call.call} ${JSON.stringify(call.params)}`)]),
    step.upgraded && " with the later provider",
    step.edited?.length > 0 && [" with an edit of ", el("code", step.edited.join(", "))],
    step.branch && el("span.quiet", ` in branch ${step.branch.index + 1}`),
    values.length > 0 && el("pre", values.join("\n")),
    step.faults.map((rule, index) => faultLine(el("b", rule.do), " on ", el("code", rule.call), fired(index) && `: ${fired(index)}`)),
  );
}

function programBlock(reproduction, one) {
  if (reproduction.program) return [el("h3", "Program"), copyable("program", reproduction.program.trimEnd())];
  const source = sourceOf(one.program);
  if (source) return [el("h3", "Program"), el("p.quiet", "The trial may have run only a part of this program."), copyable("program", source.trimEnd())];
  return [el("h3", "Program"), el("p.quiet", "The program is not quoted, since it has several files or may hold a secret.")];
}

// The program beside the steps. `reproduction` has the sources that were kept, and the history stands in for the rest.
function programAndSteps(reproduction, one, steps) {
  const recorded = steps.filter((step) => step.phase === "suite" && !step.fresh && step.action !== "compare");
  const items = Array.isArray(reproduction.steps) ? reproduction.steps.map(writtenStep) : recorded.map(recordedStep);
  if (items.length === 0 && !reproduction.program) return null;
  const invented = reproduction.steps ? [] : one.trial?.invented ?? [];
  return el(
    "div.sides",
    el("div", programBlock(reproduction, one)),
    el("div", el("h3", "Steps"), el("ol.steps", items), invented.map(({ path, value }) => labelled("Made up", el("code", `${path.join(".")} = ${JSON.stringify(value)}`)))),
  );
}

function rerunBlock(command, reproduction) {
  return [
    command && [el("h3", "Run it again"), copyable("command", command)],
    reproduction.suite && el("details", el("summary", "The same as a suite that stands alone"), copyable("suite", reproduction.suite)),
  ];
}
