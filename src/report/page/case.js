// One case: its findings, state beside cloud at the moment of each, and its timeline.

const objectName = (object) => `${object.type} ${object.key.join(" / ")}`;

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

function stateBesideCloud(steps, finding) {
  const { states, cloud } = worldAfter(steps, finding.step);
  const claims = [...states.values()].flatMap(({ stack, entries }) =>
    entries.flatMap((entry) => entry.claims.map((claim) => ({ ...claim, holder: entry.address + (states.size > 1 ? ` of stack ${stack}` : "") }))),
  );
  const row = ({ object, presence }) => {
    const all = claims.filter((claim) => objectName(claim.object) === objectName(object));
    const own = all.some((claim) => claim.owns) ? all.filter((claim) => claim.owns) : all;
    if (own.length === 0 && presence === "absent") return null;
    const differing = (claim) => Object.entries(claim.values).filter(([name, value]) => (presence.present?.[name] ?? value).digest !== value.digest);
    const inState = own.map((claim) => [el("div", claim.holder), differing(claim).map(([name, value]) => el("div.fail", `≠ ${name}: ${value.shown}`))]);
    const inCloud = own.flatMap(differing).map(([name]) => el("div.fail", `≠ ${name}: ${presence.present[name].shown}`));
    const word = presence.present ? "exists" : presence === "absent" ? el("b.fail", "✗ does not exist") : `unknown: ${presence.unknown}`;
    const isIt = finding.object && objectName(finding.object) === objectName(object);
    return el("tr", el("th", { scope: "row" }, isIt && "▸ ", objectName(object)), el("td", own.length > 0 ? inState : el(isIt ? "b.fail" : "span", isIt && "✗ ", "in no state")), el("td", el("div", word), inCloud));
  };
  const rows = cloud.map(row).filter(Boolean);
  return rows.length > 0 && el("table.world", el("caption", `After the ${commandOf(steps[finding.step])} that showed it`), heads("Object", "State", "Cloud"), el("tbody", rows));
}

function findingCard(finding, steps) {
  const lag = { true: "It healed once the lag had passed.", false: "It is permanent, and still there with the lag passed." }[finding.healed];
  return el(
    "article",
    el("h3", headline(finding)),
    finding.urn && el("pre", finding.urn),
    finding.place && el("pre", `${finding.place.file}:${finding.place.line}: ${finding.place.text}`),
    el("p", el("span.quiet", `Why ${finding.blame}: `), finding.reason, lag && `. ${lag}`),
    (finding.witness ?? []).map((call) => el("p", el("span.quiet", "Witness: "), el("code", `${call.call} ${call.request}`), ` got ${call.response}`)),
    finding.question && el("p", el("span.quiet", "To settle: "), finding.question),
    finding.consequences.map((effect) => el("p", el("span.quiet", "So: "), brief(effect.message))),
    finding.detail && el("pre", finding.detail),
    steps[finding.step] && stateBesideCloud(steps, finding),
  );
}

async function caseView(one) {
  const steps = await stepsOf(one);
  const labelled = (label, lines) => lines.map((line) => el("p", el("span.quiet", `${label}: `), line));
  const issue = /^https?:\/\//.test(one.issue) ? el("a", { href: one.issue, rel: "noreferrer" }, one.issue) : one.issue;
  return el(
    "div",
    el("nav", el("a", { href: "#" }, "← All cases"), el("span.quiet", " (Escape)")),
    el("h1", { tabIndex: -1 }, badge(one.verdict), " ", caseName(one)),
    el("p.quiet", `${tools(one)}; cloud: ${one.cloud}; ${one.seconds.toFixed(1)}s`, one.virtual_seconds - one.seconds >= 1 && `, and ${one.virtual_seconds.toFixed(0)}s of virtual time`),
    (one.about || issue) && el("p", one.about, " ", issue),
    one.findings.map((finding) => findingCard(finding, steps)),
    labelled("Fixed", one.fixed.map(headline)),
    labelled("Reason", one.reasons),
    labelled("Unchecked", one.unchecked),
    labelled("Refused host", one.refused_hosts),
    labelled("Note", one.notes),
    steps.length > 0 && [el("h2", "Timeline"), timeline(steps, one.findings)],
    one.rerun && el("p", el("span.quiet", "Rerun: "), el("code", one.rerun)),
  );
}
