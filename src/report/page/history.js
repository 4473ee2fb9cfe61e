// Reads a case's history.

// The steps of a case, each with its events. A case that kept no history has none.
async function stepsOf(one) {
  const text = (await unpack(`history-${one.index}`)) ?? "";
  const steps = [];
  // The first line is the header, and whatever follows the last newline was cut off.
  for (const line of text.split("\n").slice(1, -1)) {
    const { at, step, event } = JSON.parse(line);
    const [kind, value] = typeof event === "string" ? [event, null] : Object.entries(event)[0];
    if (kind === "step-started") steps[step] = { id: step, at, ...value, events: [] };
    steps[step]?.events.push({ at, kind, value });
  }
  return steps;
}

const eventsOf = (step, kind) => step.events.filter((event) => event.kind === kind).map((event) => event.value);
const outcomeOf = (step) => eventsOf(step, "step-ended")[0];
// Under Pulumi a step is called what its user would type.
const commandOf = (step) => outcomeOf(step)?.command?.split(" ")[1] ?? step.action;
const objectName = (object) => `${object.type} ${object.key.join(" / ")}`;

// Each value that a step's plan would change, as in `aws_vpc.main tags.team: "a" → "b"`.
function plannedValues(step) {
  const lines = [];
  for (const change of outcomeOf(step)?.plan ?? []) {
    for (const { path, before, after, is_unknown } of change.differences ?? []) {
      const name = path.map((key) => key || '""').join(".");
      lines.push(`${change.address} ${name}: ${JSON.stringify(before)} → ${is_unknown ? "(known after apply)" : JSON.stringify(after)}`);
    }
  }
  return lines;
}

// State and cloud as they stood after a step. A plan's refreshed state counts for that plan alone.
function worldAfter(steps, last) {
  const world = { states: new Map(), cloud: [] };
  for (const step of steps.slice(0, last + 1)) {
    const states = [...eventsOf(step, "state-read"), ...(step.id === last ? eventsOf(step, "state-refreshed") : [])];
    states.forEach((state) => world.states.set(state.stack, state));
    world.cloud = eventsOf(step, "cloud-read").pop() ?? world.cloud;
  }
  return world;
}
