// A case's history as lanes. Time runs down, with a row for each event, so that calls a millisecond apart stay apart.

const MOST_RESOURCE_LANES = 3;
const [ENGINE, OTHER, FAULTS, OUTSIDE] = ["Engine", "Other calls", "Faults and kills", "Out of band"];

// A call is in the lane of the resource that made it, if that is certain. The history of an old release records no
// owners, so there a call belongs to the only resource that was at work.
function laneOf(call, step) {
  if (step.action === "cloud") return OUTSIDE;
  if (call.backend) return ENGINE;
  const isBusy = ({ started, ended }) => started <= call.started && call.started <= (ended ?? Infinity);
  const owners = call.owners ?? (outcomeOf(step)?.work ?? []).filter(isBusy).map((work) => work.address);
  return owners.length === 1 ? owners[0] : OTHER;
}

function callButton(call, isWitness) {
  const real = call.cloud.done?.status ?? call.cloud.refused?.code;
  const isFine = /^[23]/.test(call.told);
  const told = call.told ?? (real ? `${real}, never told` : "no response");
  const toggle = ({ currentTarget: button }) => {
    const row = button.closest("tr");
    const opens = button.ariaExpanded !== "true";
    if (opens) row.after(el("tr.detail", el("td", { colSpan: row.cells.length }, exchange(call))));
    else row.nextElementSibling.remove();
    button.ariaExpanded = String(opens);
  };
  return el(
    `button.call.${call.write ? "write" : "read"}`,
    { onclick: toggle, ariaExpanded: "false" },
    call.call, " ", el(isFine ? "span.quiet" : "span.fail", told), isWitness && [" ", el("mark", "witness")],
  );
}

function exchange(call) {
  const side = (heading, value) => el("div", el("h3", heading), el("pre", JSON.stringify(value, null, 2)));
  return el(
    "div.sides",
    side("Request", call.params),
    side("The cloud's response", call.cloud === "not-sent" ? "the cloud never saw the call" : call.cloud.done?.answer ?? call.cloud),
    call.given?.body && side("What the provider got instead", call.given.body),
  );
}

// What a step shows, in order. Each moment has its time, and either `cells` by their lanes, or a `text` for all lanes.
function momentsOf(step, witnesses) {
  const moments = step.events.flatMap(({ at, kind, value }) => {
    const inLane = (lane, content, time = at) => ({ at: time, cells: { [lane]: content } });
    switch (kind) {
      case "call-ended": {
        const moment = inLane(laneOf(value, step), callButton(value, witnesses.has(value.id)), value.started);
        const rule = value.fault && step.faults[value.fault.rule];
        if (rule) moment.cells[FAULTS] = el("span.fault", el("b", value.fault.signal ? "✗ " : "↯ ", rule.do), value.fault.effect && `: ${value.fault.effect}`);
        return moment;
      }
      case "step-ended":
        return [
          ...value.work.map((work) => inLane(work.address, el("i.quiet", `${work.kind} begins`), work.started)),
          inLane(ENGINE, [el(value.exit === "succeeded" ? "span" : "b.fail", value.exit), value.plan && el("span.quiet", `, ${value.plan.length} planned`)]),
          ...plannedValues(step).map((line) => ({ at, text: el("code", line) })),
          ...value.errors.map((error) => ({ at, text: error.message })),
        ];
      case "asserted":
        return { at, text: `${value.held ? "held" : "did not hold"}: ${value.message}` };
      case "recovered":
        return inLane(ENGINE, value.what);
      case "lock-left":
        return inLane(ENGINE, "the state is still locked");
      case "lag-passed":
        return inLane(FAULTS, "the lag has passed");
      case "time-skipped":
        return value.seconds < 1 ? [] : inLane(ENGINE, el("span.quiet", `${value.seconds.toFixed(0)}s of waiting skipped`), at - value.seconds);
      case "swept":
        return inLane(OUTSIDE, `swept ${objectName(value.object)}`);
      default:
        return [];
    }
  });
  return moments.sort((left, right) => left.at - right.at);
}

// The lanes that the moments need. The resources of the findings come first, and any beyond the limit share a lane.
function lanesOf(moments, findings) {
  const used = new Set(moments.flatMap((moment) => Object.keys(moment.cells ?? {})));
  const isBlamed = (address) => Number(findings.some((finding) => finding.resource === address));
  const resources = [...used].filter((lane) => ![ENGINE, OTHER, FAULTS, OUTSIDE].includes(lane));
  resources.sort((left, right) => isBlamed(right) - isBlamed(left));
  if (resources.length > MOST_RESOURCE_LANES) used.add(OTHER);
  return [ENGINE, ...resources.slice(0, MOST_RESOURCE_LANES), ...[OTHER, FAULTS, OUTSIDE].filter((lane) => used.has(lane))];
}

function momentRow({ at, cells, text }, lanes) {
  const time = el("td.time", `${at.toFixed(2)}s`);
  if (!cells) return el("tr", time, el("td.said", { colSpan: lanes.length }, text));
  const contentOf = (lane) => {
    const own = Object.entries(cells).filter(([name]) => (lanes.includes(name) ? name : OTHER) === lane);
    return own.map(([name, content]) => [name !== lane && `${name}: `, content]);
  };
  return el("tr", time, lanes.map((lane) => cell(lane, contentOf(lane))));
}

// A step's heading, and the body that holds its rows while the step is open.
function stepRows(step, moments, lanes, isOpen) {
  const body = el("tbody");
  const toggle = () => {
    const opens = button.ariaExpanded !== "true";
    body.replaceChildren(...(opens ? moments.map((moment) => momentRow(moment, lanes)) : []));
    // A call that was open when its step was closed has lost its row of details.
    body.querySelectorAll("button").forEach((call) => (call.ariaExpanded = "false"));
    button.ariaExpanded = String(opens);
  };
  const remarks = [
    step.phase !== "suite" && step.phase,
    step.stack && step.stack !== "main" && `stack ${step.stack}`,
    step.branch && `branch ${step.branch.index + 1}`,
    step.upgraded && "with the later provider",
    step.edited?.length > 0 && `edits ${step.edited.join(", ")}`,
    outcomeOf(step)?.exit,
  ];
  const button = el("button.step", { onclick: toggle, ariaExpanded: "false" }, el("b", commandOf(step)), " ", el("span.quiet", remarks.filter(Boolean).join(", ")));
  if (isOpen) toggle();
  return [el("tbody", el("tr.step", el("td.time", `${step.at.toFixed(2)}s`), el("td", { colSpan: lanes.length }, button))), body];
}

function timeline(steps, findings) {
  if (steps.length === 0) return null;
  const witnesses = new Set(findings.flatMap((finding) => finding.witness.map((call) => call.id)));
  const moments = steps.map((step) => momentsOf(step, witnesses));
  const lanes = lanesOf(moments.flat(), findings);
  const isTelling = (step) =>
    step.action === "cloud" ||
    findings.some((finding) => finding.step === step.id) ||
    eventsOf(step, "call-ended").some((call) => call.fault || witnesses.has(call.id));
  const bodies = steps.map((step) => stepRows(step, moments[step.id], lanes, isTelling(step)));
  return section("Timeline", el("table.stacks.lanes", heads(["Time", ...lanes]), bodies));
}
