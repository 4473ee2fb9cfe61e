// The header, and the choice of view. The address says which view is shown, so that any view can be linked to.

// The search runs once the reader has stopped typing for this many milliseconds.
const TYPING_PAUSE = 120;

const main = document.querySelector("main");
const searchBox = el("input", { type: "search", placeholder: "Search everything ( / )", ariaLabel: "Search everything" });
// The views on the way to this one, by their depth in the browser's history. Each has where the reader was in it.
const trail = [];
let depth = -1;
let typing = null;

function drawHeader() {
  const tab = (href, name, count) => el("a", { href }, name, count !== undefined && [" ", el("span.count", number(count))]);
  const units = entriesOf(MAIN_UNIT);
  const tabs = [
    tab("#", "Summary"),
    tab("#todo", "To do", patterns.length),
    tab("#not-tried", "Not tried", units.filter(isUntried).length),
    tab("#coverage", "Coverage"),
    results.explore ? tab("#list?unit=trial", "Trials", units.length) : tab("#cases", "Cases", units.length),
  ];
  const header = document.querySelector("header");
  header.append(el("b.name", "stackquake"), el("nav", tabs), searchBox);
  // The headings of tables stick just under the header, whose height depends on how it wraps.
  new ResizeObserver(() => document.documentElement.style.setProperty("--header", `${header.offsetHeight}px`)).observe(header);
}

function parseAddress(hash) {
  const [, view, escaped, query] = hash.match(/^#?([^/?]*)\/?([^?]*)\??(.*)$/s);
  // Unlike decodeURIComponent, this takes a stray "%" as it is.
  const name = new URLSearchParams(`name=${escaped.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("name");
  return { view, name, query: new URLSearchParams(query) };
}

// The view at an address, or null if this report has no such thing.
function viewAt({ view, name, query }) {
  switch (view) {
    case "": return summaryView();
    case "todo": return todoView();
    case "not-tried": return untriedView();
    case "coverage": return coverageView();
    case "cases": return casesView();
    case "list": return listView(query);
    case "type": return typeView(name);
    case "program": return programView(name);
    case "finding": return findingView(name);
    case "case": return caseView(name);
    case "search": return searchView(name);
    default: return null;
  }
}

function missingView({ view, name }) {
  const hint = view === "finding" ? "The finding may be fixed, or this run may not have tried what shows it." : "The link may be from another run.";
  return el("div", title("This report does not have that"), el("p", el("code", name || view)), el("p", hint, " Press / to search this one."));
}

async function draw(address) {
  try {
    return (await viewAt(address)) ?? missingView(address);
  } catch (error) {
    return el("div", title("This view cannot be drawn"), el("p", `Its data may be damaged: ${error}`));
  }
}

async function show() {
  const hash = location.hash;
  const address = parseAddress(hash);
  const isTyping = document.activeElement === searchBox && address.view === "search";
  if (trail[depth]?.view.isConnected) Object.assign(trail[depth], { focus: document.activeElement, top: scrollY });
  // An entry of the history has no state until it has been shown, so one that has a state is being returned to.
  const isReturn = history.state !== null;
  depth = history.state?.depth ?? depth + 1;
  history.replaceState({ depth }, "");
  const earlier = isReturn && trail[depth]?.hash === hash ? trail[depth] : null;
  const view = earlier?.view ?? (await draw(address));
  if (hash !== location.hash) return;

  trail[depth] = { hash, view };
  main.replaceChildren(view);
  document.title = `${view.querySelector("h1").textContent} - stackquake`;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === hash ? "page" : null;
  if (!isTyping) {
    searchBox.value = address.view === "search" ? address.name : "";
    (earlier?.focus?.isConnected ? earlier.focus : view.querySelector("h1")).focus({ preventScroll: true });
  }
  scrollTo(0, earlier?.top ?? 0);
}

// A whole search is one entry of the history, however many letters are typed.
function search() {
  clearTimeout(typing);
  const address = addressOf("search", searchBox.value);
  if (parseAddress(location.hash).view === "search") history.replaceState(history.state, "", address);
  else history.pushState(null, "", address);
  return show();
}

function goBack() {
  if (parseAddress(location.hash).view === "") return;
  if (depth > 0) history.back();
  else location.hash = "";
}

searchBox.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE);
});
searchBox.addEventListener("keydown", async ({ key, isComposing }) => {
  if (isComposing || (key !== "Enter" && key !== "ArrowDown")) return;
  await search();
  main.querySelector("a")?.focus();
});
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.isComposing) return;
  if (event.key === "/" && event.target !== searchBox) {
    event.preventDefault();
    searchBox.focus();
    searchBox.select();
  } else if (event.key === "Escape") {
    event.preventDefault();
    clearTimeout(typing);
    goBack();
  }
});
addEventListener("hashchange", () => {
  clearTimeout(typing);
  show();
});
history.scrollRestoration = "manual";
drawHeader();
show();
