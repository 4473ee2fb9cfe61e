// What every view is made of. Text reaches the page only as text nodes.
"use strict";

const results = JSON.parse(document.getElementById("results").textContent);
results.cases.forEach((one, index) => (one.index = index));

// Each verdict has a sign and a word, so colour is never needed.
const SIGNS = { fail: "✗", inconclusive: "?", known: "◆", noted: "△", pass: "✓", skipped: "–" };

// `name` is a tag with its classes, as in "p.quiet". A child that is null, false or empty is left out.
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node || (child && typeof child !== "object")) element.append(child);
    else if (child) Object.assign(element, child);
  }
  return element;
}

const badge = (verdict, word = verdict) => el(`span.badge.${verdict}`, `${SIGNS[verdict]} ${word}`);
const caseLink = (one, ...children) => el("a", { href: `#case-${one.index}` }, children);
const caseName = (one) => (results.explore ? one.name : `${one.suite}::${one.name}`) + (one.repeat ? ` #${one.repeat}` : "");
const heads = (...names) => el("thead", el("tr", names.flat().map((name) => el("th", { scope: "col" }, name))));
const isBug = (finding) => finding.blame === "provider" && finding.kind !== "gave-up";

function tools(one) {
  const via = (name) => (one.adapter && name === "aws" ? " through the adapter" : "");
  const providers = Object.entries(one.providers).map(([name, version]) => `${name} ${version}${via(name)}`);
  return [`${one.engine} ${one.engine_version}`.trim(), ...providers].join(", ");
}

// The part of an SDK's error that differs on every run says nothing. The timeline has it whole.
const brief = (message) => message.replace(/operation error [^:]+: \w+, https response error StatusCode: \d+, RequestID: [^,]*, (HostID: [^,]*, )?/g, "");

function headline(finding) {
  const standing = finding.known ? ", known" : finding.not_compared ? ", not compared" : { true: ", new", false: ", unchanged" }[finding.new] ?? "";
  return [el("b", finding.kind), ": ", brief(finding.message), " ", el("span.quiet", `(blame: ${finding.blame}${standing})`)];
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

// A long list shows its start, and the rest when asked.
function list(items, draw, most = 25) {
  const drawn = (some) => some.map((item) => el("li", draw(item)));
  const showAll = () => {
    const rest = drawn(items.slice(most));
    more.replaceWith(...rest);
    rest[0].querySelector("a")?.focus();
  };
  const more = items.length > most && el("li", el("button", { onclick: showAll }, `Show ${items.length - most} more`));
  return el("ul.list", drawn(items.slice(0, most)), more);
}

const section = (title, items, draw) => items.length > 0 && el("section", el("h2", title), list(items, draw));
