// The Latents tab: a choice of runs, and three views of them. TensorBoard calls `render` in a frame of its own.

import { Chooser } from "./chooser.js";
import { ask, fill, h, latestOnly, note, offline, problem } from "./common.js";
import { choice } from "./controls.js";
import { MapView } from "./map.js";
import { ScoresView } from "./scores.js";
import { SlidersView } from "./sliders.js";
import { change, DEFAULTS, go, state, watch } from "./state.js";

const POLL_MS = 3000;
const TITLES = [["scores", "Scores and traversals"], ["sliders", "Live sliders"], ["map", "Map and extremes"]];

export function render() {
  document.documentElement.lang = "en";
  document.head.append(h("link", { rel: "stylesheet", href: "style.css" }));
  followTheme();

  const views = { scores: new ScoresView(), sliders: new SlidersView(), map: new MapView() };
  const [controls, message, main] = [h("div.controls"), h("div.message"), h("main")];
  const chooser = new Chooser();
  const tabs = choice("View", (view) => go({ view }));
  const [bar, gone] = [h("nav", {}, chooser.element, tabs.element, controls, offline), h("div.message.row")];
  document.body.append(bar, gone, message, main);
  new ResizeObserver(() => document.body.style.setProperty("--bar", `${bar.offsetHeight}px`)).observe(bar); // it wraps
  let shown = [];

  const show = () => {
    const view = views[state.view];
    tabs.show(TITLES, state.view);
    if (main.firstChild !== view.element) window.scrollTo(0, 0);
    fill(main, view.element);
    fill(controls, view.controls);
    view.update(shown);
  };
  const refresh = latestOnly(async () => {
    try {
      const { runs } = state;
      const listing = await ask("runs", { chosen: runs, held: Object.keys({ ...state.latents, ...state.conditions, ...state.maps }) });
      if (runs !== state.runs) return; // another request follows
      if (listing.gone.length) {
        fill(gone, problem("No longer in this folder", listing.gone.join(", ")), h("button", { onclick: () => fill(gone) }, "Dismiss"));
        return change(listing.chosen.length ? { runs: listing.chosen.map((run) => run.name) } : { ...DEFAULTS, view: state.view });
      }
      shown = listing.chosen;
      chooser.update(listing);
      main.hidden = !shown.length;
      fill(message, main.hidden && note(listing.runs.length ? "choose some runs" : `there is no run in ${listing.folder} yet`));
      show();
    } catch (error) {
      fill(message, problem("Not up to date", error.message));
    }
  });
  watch((changes) => {
    if ("runs" in changes) refresh();
    show();
    views[state.view].draw();
  });
  show();
  refresh();
  const poll = () => !document.hidden && (window.frameElement?.checkVisibility() ?? true) && refresh();
  setInterval(poll, POLL_MS);
  document.addEventListener("visibilitychange", poll);
}

function followTheme() {
  const { body } = window.parent.document;
  const copy = () => document.documentElement.classList.toggle("dark", body.classList.contains("dark-mode"));
  new MutationObserver(copy).observe(body, { attributeFilter: ["class"] });
  copy();
}
