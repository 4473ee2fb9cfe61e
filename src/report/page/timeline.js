// A case's history as lanes. Time runs down, a row for each event, so that calls a millisecond apart stay apart.

const MOST_RESOURCE_LANES = 5;
const [ENGINE, OTHER, FAULTS, OUTSIDE] = ["Engine", "Other calls", "Faults and kills", "Out of band"];

async function stepsOf(one) {
  const packed = document.getElementById(`history-${one.index}`);
  if (!packed) return [];
  const bytes = Uint8Array.from(atob(packed.textContent), (char) => char.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  const steps = [];
  // What follows the last newline was cut off.
  for (const { at, step, event } of text.split("\n").slice(1, -1).map((line) => JSON.parse(line))) {
    const [kind, value] = typeof event === "string" ? [event, null] : Object.entries(event)[0];
    if (kind === "step-started") steps[step] = { id: step, at, ...value, events: [] };
    steps[step]?.events.push({ at, kind, value });
  }
  return steps;
}

const eventsOf = (step, kind) => step.events.filter((event) => event.kind === kind).map((event) => event.value);
// Under Pulumi a step is called what its user would type.
const commandOf = (step) => eventsOf(step, "step-ended")[0]?.command?.split(" ")[1] ?? step.action;
const texts = (value) => (value && typeof value === "object" ? Object.values(value).flatMap(texts) : [value]);

// Calls carry no address, so this goes by who was at work, whose object is named, and whose type is like the call.
function resourceOf(call, step, entries) {
  const work = eventsOf(step, "step-ended").flatMap((outcome) => outcome.work);
  const busy = work.filter(({ started, ended }) => started <= call.started && call.started <= (ended ?? Infinity));
  if (busy.length === 1) return busy[0].address;
  const named = texts([call.params, call.write && call.cloud.done?.answer]);
  const noun = call.call.replace(/^.*:[A-Z][a-z]+/, "").toLowerCase();
  const score = ({ address, type }) => {
    const owned = entries.filter((entry) => entry.address === address).flatMap((entry) => entry.claims.filter((claim) => claim.owns));
    const parts = owned.filter(({ object }) => object.key.every((part) => named.includes(part))).map(({ object }) => object.key.length);
    return 2 * Math.max(0, ...parts) + Number(noun.includes(type.split("_").pop()));
  };
  const scored = (busy.length > 0 ? busy : entries).map((resource) => [score(resource), resource.address]);
  const best = Math.max(1, ...scored.map(([points]) => points));
  const winners = new Set(scored.filter(([points]) => points === best).map(([, address]) => address));
  return winners.size === 1 ? [...winners][0] : OTHER;
}

function callButton(call) {
  const real = call.cloud.done?.status ?? call.cloud.refused?.code;
  const isFine = /^[23]/.test(call.told);
  const told = call.told ?? (real ? `${real}, never told` : "no answer");
  const open = ({ currentTarget: button }) => {
    const row = button.closest("tr");
    if (button.ariaExpanded === "true") row.nextElementSibling.remove();
    else row.after(el("tr.detail", el("td", { colSpan: row.cells.length }, exchange(call))));
    button.ariaExpanded = String(button.ariaExpanded !== "true");
  };
  return el(`button.call.${call.write ? "write" : "read"}`, { onclick: open, ariaExpanded: "false" }, call.call, " ", el(isFine ? "span.quiet" : "span.fail", told));
}

function exchange(call) {
  const side = (title, value) => el("div", el("h4", title), el("pre", JSON.stringify(value, null, 2)));
  return el("div.sides", side("Request", call.params), side("The cloud's answer", call.cloud === "not-sent" ? "it never saw the call" : call.cloud));
}

// Each is a time, and what to show in which lanes.
function momentsOf(step, entries) {
  return step.events.flatMap(({ at, kind, value }) => {
    const inEngine = (...content) => [[at, { [ENGINE]: content }]];
    switch (kind) {
      case "call-ended": {
        const lane = step.action === "cloud" ? OUTSIDE : value.backend ? ENGINE : resourceOf(value, step, entries);
        const rule = value.fault && step.faults[value.fault.rule];
        const fault = rule && { [FAULTS]: el("span.fault", el("b", value.fault.signal ? "✗ " : "↯ ", rule.do), value.fault.effect && `: ${value.fault.effect}`) };
        return [[value.started, { [lane]: callButton(value), ...fault }]];
      }
      case "step-ended":
        return [
          ...value.work.map((work) => [work.started, { [work.address]: el("i.quiet", `${work.kind} begins`) }]),
          ...inEngine(el(value.exit === "succeeded" ? "span" : "b.fail", value.exit), value.plan && el("span.quiet", `, ${value.plan.length} planned`)),
          ...value.errors.map((error) => [at, error.message]),
        ];
      case "plugin-called":
        return value.method === "ApplyResourceChange" ? [[value.started, { [ENGINE]: el("span.quiet", "→\u00a0provider") }]] : [];
      case "asserted":
        return [[at, `${value.held ? "held" : "did not hold"}: ${value.message}`]];
      case "recovered":
        return inEngine(value.what);
      case "lock-left":
        return inEngine("the state is still locked");
      case "lag-passed":
        return [[at, { [FAULTS]: "the lag has passed" }]];
      case "time-skipped":
        return value.seconds < 1 ? [] : [[at - value.seconds, { [ENGINE]: el("span.quiet", `${value.seconds.toFixed(0)}s of waiting skipped`) }]];
      case "swept":
        return [[at, { [OUTSIDE]: `swept ${objectName(value.object)}` }]];
      default:
        return [];
    }
  }).sort(([one], [other]) => one - other);
}

function timeline(steps, findings) {
  const entries = steps.flatMap((step) => eventsOf(step, "state-read")).flatMap((state) => state.entries);
  const moments = steps.map((step) => momentsOf(step, entries));
  const used = new Set(moments.flat().flatMap(([, cells]) => (typeof cells === "string" ? [] : Object.keys(cells))));
  const isBlamed = (address) => Number(findings.some((finding) => finding.resource === address));
  const resources = [...used].filter((lane) => ![ENGINE, OTHER, FAULTS, OUTSIDE].includes(lane));
  resources.sort((one, other) => isBlamed(other) - isBlamed(one));
  if (resources.length > MOST_RESOURCE_LANES) used.add(OTHER);
  const lanes = [ENGINE, ...resources.slice(0, MOST_RESOURCE_LANES), ...[OTHER, FAULTS, OUTSIDE].filter((lane) => used.has(lane))];

  const row = ([at, cells]) => {
    const time = el("td.time", `${at.toFixed(2)}s`);
    if (typeof cells === "string") return el("tr", time, el("td.said", { colSpan: lanes.length }, cells));
    const inLane = (lane) => Object.entries(cells).filter(([own]) => (lanes.includes(own) ? own : OTHER) === lane);
    return el("tr", time, lanes.map((lane) => el("td", inLane(lane).map(([own, content]) => [own !== lane && `${own}: `, content]))));
  };
  const body = (step) => {
    const rows = el("tbody");
    const toggle = () => {
      const opens = button.ariaExpanded !== "true";
      rows.replaceChildren(...(opens ? moments[step.id].map(row) : []));
      button.ariaExpanded = String(opens);
    };
    const remarks = [step.phase !== "suite" && step.phase, step.stack !== "main" && step.stack && `stack ${step.stack}`, step.branch && `branch ${step.branch.index + 1}`];
    const outcome = eventsOf(step, "step-ended")[0];
    const button = el("button.step", { onclick: toggle, ariaExpanded: "false" }, el("b", commandOf(step)), " ", el("span.quiet", [...remarks, outcome?.exit].filter(Boolean).join(", ")));
    const isTelling = step.action === "cloud" || eventsOf(step, "call-ended").some((call) => call.fault);
    if (isTelling || findings.some((finding) => finding.step === step.id)) toggle();
    return [el("tbody", el("tr.step", el("td.time", `${step.at.toFixed(2)}s`), el("td", { colSpan: lanes.length }, button))), rows];
  };
  return el("div.wide", el("table.lanes", heads("Time", lanes), steps.map(body)));
}
