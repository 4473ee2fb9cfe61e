// One distinct finding: what triggers it, where it arises, and what happened.

function stateBesideCloud(steps, finding) {
  const { states, cloud } = worldAfter(steps, finding.step);
  const claims = [];
  for (const state of states.values()) {
    for (const entry of state.entries) {
      const holder = entry.address + (states.size > 1 ? ` of stack ${state.stack}` : "");
      claims.push(...entry.claims.map((claim) => ({ ...claim, holder })));
    }
  }
  const holdersOf = (object) => {
    const all = claims.filter((claim) => objectName(claim.object) === objectName(object));
    return all.some((claim) => claim.owns) ? all.filter((claim) => claim.owns) : all;
  };
  const cellsOf = ({ object, presence }) => {
    const own = holdersOf(object);
    const isSubject = finding.object && objectName(finding.object) === objectName(object);
    const differing = (claim) => Object.entries(claim.values).filter(([name, value]) => (presence.present?.[name] ?? value).digest !== value.digest);
    const inState = own.map((claim) => [claim.holder, differing(claim).map(([name, value]) => el("div.fail", `≠ ${name}: ${value.shown}`)), el("div")]);
    const inCloud = own.flatMap(differing).map(([name]) => el("div.fail", `≠ ${name}: ${presence.present[name].shown}`));
    const unheld = isSubject ? el("b.fail", "✗ in no state") : "in no state";
    return [[isSubject && "▸ ", objectName(object)], own.length > 0 ? inState : unheld, [presenceText(presence), inCloud]];
  };
  const readings = cloud.filter(({ object, presence }) => presence !== "absent" || holdersOf(object).length > 0);
  if (readings.length === 0) return null;
  return [el("h3", `After the ${commandOf(steps[finding.step])} that showed it`), table("world", ["Object", "State", "Cloud"], readings, cellsOf)];
}

function presenceText(presence) {
  if (presence === "absent") return el("b.fail", "✗ does not exist");
  return presence.present ? "exists" : `unknown: ${presence.unknown}`;
}

// What happened, and the grounds for the blame. A finding may have no step and no call, as a change of the schema has.
function evidence(finding, steps) {
  const step = steps[finding.step];
  const planned = step && finding.kind === "unstable-plan" ? plannedValues(step) : [];
  const lag = { true: "It healed once the lag had passed.", false: "It is permanent, and still there with the lag passed." }[finding.healed];
  return [
    el("p.message", el("b", finding.kind), ": ", brief(finding.message)),
    planned.length > 0 && el("pre.planned", planned.join("\n")),
    finding.urn && el("pre", finding.urn),
    finding.place && el("pre", `${finding.place.file}:${finding.place.line}: ${finding.place.text}`),
    finding.consequences.map((effect) => labelled("So", brief(effect.message))),
    lag && labelled("Lag", lag),
    labelled(`Why ${finding.blame}`, finding.reason),
    finding.witness.map((call) => labelled("Witness", el("code", `${call.call} ${call.request}`), ` got ${call.response}`)),
    finding.question && labelled("To settle", finding.question),
    finding.detail && el("pre", finding.detail),
    step && stateBesideCloud(steps, finding),
  ];
}

// What is known of a finding from other runs and from the baseline file.
function remarksOn(found) {
  const accepted = acceptedBySignature.get(found.signature);
  const isolated = { true: "It showed again.", false: "It did not show again, so it is not counted." }[found.discovery?.confirmed];
  const onAws = results.on_aws.filter((rerun) => rerun.signature === found.signature);
  return [
    isolated && labelled("With --isolated", isolated),
    onAws.map(({ outcome, reason }) => labelled("On AWS", outcome.replace("-", " "), reason && `: ${reason}`)),
    (accepted?.reason || accepted?.link) && labelled("Accepted", accepted.reason, " ", webLink(accepted.link)),
    labelled("Signature", el("code", found.signature)),
  ];
}

async function findingView(signature) {
  const found = findingsBySignature.get(signature);
  if (!found) return null;
  const { one, finding, discovery, example } = found;
  const steps = await stepsOf(one);
  const reproduction = discovery?.reproduction.program ? discovery.reproduction : one.reproduction;
  const site = siteOf(found);
  const shownBy = unique(found.sightings.map((sighting) => sighting.one));
  return el(
    "div",
    title(badge(found.word), " ", titleOf(found)),
    el("p.quiet", finding.type && [typeLink(finding.type), " · "], [blameLine(finding), toolsOf(one), one.cloud && `cloud: ${one.cloud}`].filter(Boolean).join(" · ")),
    site && labelled("In the source", el("code.site", siteText(site))),
    section(
      "What triggers it",
      example?.trigger && el("p.trigger", example.trigger),
      programAndSteps(reproduction, one, steps) ?? (!example?.trigger && el("p.quiet", "No step has to run for this finding to show.")),
      rerunBlock(discovery?.rerun ?? one.rerun, reproduction),
    ),
    section("What happened", evidence(finding, steps), remarksOn(found)),
    timeline(steps, [finding]),
    listSection("Cases that show it", shownBy, (other) => [badge(wordOf(other)), " ", caseLink(other), " ", el("span.quiet", toolsOf(other))], 5),
  );
}
