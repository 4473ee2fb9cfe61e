// What every view is made of. Text reaches the page only as text nodes.

// Each word has a sign too, so colour is never needed. The words are in the order of how much attention they need.
const SIGNS = { fail: "✗", undecided: "?", inconclusive: "?", known: "◆", noted: "△", "not tried": "–", skipped: "–", pass: "✓" };
const WORDS = Object.keys(SIGNS);
// How many more items a long list or table draws each time that it is asked.
const MORE_AT_ONCE = 200;

// `name` is a tag with its classes, as in "p.quiet". A child that is null, false or empty is left out, and a plain
// object gives the element's properties.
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

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const unique = (items) => [...new Set(items)];
const joined = (items, separator) => items.map((item, index) => [index > 0 && separator, item]);
const badge = (word, text = word) => el(`span.badge.${word.replace(" ", "-")}`, `${SIGNS[word]} ${text}`);
const worstOf = (words) => WORDS.find((word) => words.includes(word));
const title = (...children) => el("h1", { tabIndex: -1 }, children);
const labelled = (label, ...children) => el("p", el("span.quiet", `${label}: `), children);
const heads = (names) => el("thead", el("tr", names.map((name) => el("th", { scope: "col" }, name))));
const section = (heading, ...children) => el("section", el("h2", heading), children);
const webLink = (url) => (/^https?:\/\//.test(url) ? el("a", { href: url, rel: "noreferrer" }, url) : url);

// The part of an SDK's error that differs on every run says nothing. The timeline has the error whole.
const brief = (message) => message.replace(/operation error [^:]+: \w+, https response error StatusCode: \d+, RequestID: [^,]*, (HostID: [^,]*, )?/g, "");

// An address holds a name and never a position, so it still holds when the report is drawn again. Brackets are escaped
// so that the address can be pasted into Markdown.
function addressOf(view, name) {
  const escaped = encodeURIComponent(name.toWellFormed()).replaceAll("(", "%28").replaceAll(")", "%29");
  return `#${view}/${escaped.replaceAll("%2F", "/").replaceAll("%3A", ":")}`;
}

const linkTo = (view, name, ...children) => el("a", { href: addressOf(view, name) }, children.length > 0 ? children : name);

// Draws the first items into `parent`, and returns a button that draws more of them.
function drawInParts(parent, items, draw, first) {
  const button = el("button.more");
  let drawn = 0;
  const drawNext = (count) => {
    const elements = items.slice(drawn, drawn + count).map(draw);
    parent.append(...elements);
    drawn += elements.length;
    button.hidden = drawn === items.length;
    button.textContent = `Show more (${number(items.length - drawn)} left)`;
    return elements[0];
  };
  button.onclick = () => {
    const element = drawNext(MORE_AT_ONCE);
    (element.querySelector("a") ?? Object.assign(element, { tabIndex: -1 })).focus();
  };
  drawNext(first);
  return button;
}

function list(items, draw, first = 25) {
  const parent = el("ul.list");
  return [parent, drawInParts(parent, items, (item) => el("li", draw(item)), first)];
}

// A list under a heading that counts it, or nothing if the list is empty.
function listSection(heading, items, draw, first) {
  return items.length > 0 && section(`${heading} (${number(items.length)})`, list(items, draw, first));
}

// A table whose headings stay in view. On a narrow screen each row becomes a block, and each cell names its column.
// The first of the cells that `cellsOf` gives is the row's heading.
function table(name, columns, items, cellsOf) {
  const body = el("tbody");
  const row = (item) => {
    const [heading, ...cells] = cellsOf(item);
    return el("tr", el("th", { scope: "row" }, heading), cells.map((content, index) => cell(columns[index + 1], content)));
  };
  return [el(`table.stacks.${name}`, heads(columns), body), drawInParts(body, items, row, MORE_AT_ONCE)];
}

function cell(column, ...children) {
  const element = el("td", children);
  element.dataset.column = column;
  return element;
}

// A block of text with a button that copies it. `what` names the text for a screen reader.
function copyable(what, text) {
  const block = el("pre", text);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard, so the text is selected for the reader to copy.
      getSelection().selectAllChildren(block);
      button.textContent = "Selected";
    }
  };
  const reset = () => (button.textContent = "Copy");
  const button = el("button.copy", { onclick: copy, onblur: reset, ariaLive: "polite", title: `Copy the ${what}` }, "Copy");
  return el(`div.copyable.${what}`, block, button);
}

// The text of one of the page's compressed elements, or null if there is no such element.
async function unpack(id) {
  const packed = document.getElementById(id);
  if (!packed) return null;
  const bytes = Uint8Array.from(atob(packed.textContent), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}
