// The address says which view is shown, so that a case can be linked to and the browser's Back works.

const first = overview();
// Where the reader was in the overview.
let left = null;

async function show() {
  const main = document.querySelector("main");
  const hash = location.hash;
  const one = results.cases[hash.match(/^#case-(\d+)$/)?.[1]];
  if (one && first.isConnected) left = { focus: document.activeElement, top: scrollY };
  const view = one ? await caseView(one).catch((error) => el("h1", { tabIndex: -1 }, `This case's history is damaged: ${error}`)) : first;
  if (hash !== location.hash) return;
  main.replaceChildren(view);
  document.title = one ? `${caseName(one)} - stackquake` : "stackquake";
  (!one && left ? left.focus : view.querySelector("h1") ?? view).focus({ preventScroll: true });
  scrollTo(0, !one && left ? left.top : 0);
}

addEventListener("hashchange", show);
addEventListener("keydown", ({ key }) => key === "Escape" && !first.isConnected && (location.hash = ""));
show();
