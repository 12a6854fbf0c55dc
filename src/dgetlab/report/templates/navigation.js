// Reveals the target of a link. After Back, restores the layout that the browser's saved scroll position refers to.
const allDetails = [...document.querySelectorAll("details")];

function saveViewState() {
  const viewState = {
    openFlags: allDetails.map((details) => details.open),
    scrollOffsets: scrollers.map((scroller) => scroller.scrollLeft),
  };
  history.replaceState(viewState, "");
}

function restoreViewState({ openFlags, scrollOffsets }) {
  allDetails.forEach((details, index) => (details.open = openFlags[index]));
  scrollers.forEach((scroller, index) => (scroller.scrollLeft = scrollOffsets[index]));
}

function revealTarget() {
  const target = document.querySelector(":target");
  if (!target) return;
  for (const details of allDetails) details.open ||= details.contains(target);
  target.scrollIntoView({ block: "start", inline: "nearest" });
}

// A history entry has a state only if the reader has left it before. The browser then restores the position.
if (history.state) restoreViewState(history.state);
for (const type of ["load", "hashchange"]) addEventListener(type, () => history.state || revealTarget());
addEventListener("click", (event) => event.target.closest("a[href]") && saveViewState());
