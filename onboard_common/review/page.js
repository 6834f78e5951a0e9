// The review page's timeline: its axis, zoom, previews and filters. The page is readable without it.
const [nav, view, lanes, axis, preview, zoom] = ["nav", "#window", "#lanes", "#axis", "#preview", "#zoom input"]
  .map((selector) => document.querySelector(selector));
const seconds = Number(lanes.dataset.seconds);
const CLOSEST = 20; // seconds in view at the highest zoom
const TICK_SPACING = 70; // pixels
const PREVIEW_WIDTH = 340; // pixels
let chosen = null; // the event that zooming keeps in view

// Put ticks at round times, at least TICK_SPACING apart.
function drawAxis() {
  const minStep = (TICK_SPACING * seconds) / lanes.offsetWidth;
  const step = [1, 2, 5, 10, 30, 60, 120, 300, 600].find((each) => each >= minStep) ?? 1800 * Math.ceil(minStep / 1800);
  axis.replaceChildren();
  for (let time = 0; time < seconds; time += step) {
    const tick = axis.appendChild(document.createElement("span"));
    tick.style.left = `${(100 * time) / seconds}%`;
    tick.textContent = `${Math.floor(time / 60)}:${String(time % 60).padStart(2, "0")}`;
  }
  // A link must scroll its card clear of the timeline, which stays at the top of the window.
  const covered = getComputedStyle(nav).position === "sticky" ? nav.offsetHeight : 0;
  document.documentElement.style.setProperty("--nav", `${covered}px`);
}

zoom.parentElement.hidden = seconds <= CLOSEST;
zoom.addEventListener("input", () => {
  const middle = (view.scrollLeft + view.clientWidth / 2) / lanes.offsetWidth;
  const share = chosen ? parseFloat(chosen.style.left) / 100 : middle;
  lanes.style.width = `${100 * (seconds / CLOSEST) ** zoom.value}%`;
  view.scrollLeft = share * lanes.offsetWidth - view.clientWidth / 2;
  drawAxis();
});

// Return the card or the gallery picture that a bar of the timeline links to.
const targetOf = (bar) => (bar?.hash ? document.getElementById(bar.hash.slice(1)) : null);

lanes.addEventListener("click", (event) => {
  chosen = event.target.closest("a");
  targetOf(chosen)?.removeAttribute("hidden");
  preview.hidden = true;
});

lanes.addEventListener("mouseover", (event) => {
  const bar = event.target.closest("a");
  preview.hidden = !bar;
  if (!bar) return;
  const picture = targetOf(bar)?.querySelector("article > figure img") ?? targetOf(bar)?.querySelector("img");
  const time = targetOf(bar)?.querySelector("time").textContent ?? "";
  preview.replaceChildren(picture?.cloneNode() ?? "", bar.textContent, document.createElement("br"), time);
  preview.style.left = `${Math.max(0, Math.min(event.clientX, nav.clientWidth - PREVIEW_WIDTH))}px`;
});
lanes.addEventListener("mouseleave", () => (preview.hidden = true));

for (const box of document.querySelectorAll("#controls [type=checkbox]")) {
  box.addEventListener("change", () => {
    for (const card of document.querySelectorAll(`[data-lane="${box.value}"]`)) card.hidden = !box.checked;
  });
}

addEventListener("resize", drawAxis);
drawAxis();
