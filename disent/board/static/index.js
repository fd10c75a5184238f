// The Latents tab: a choice of runs, and two views of them. TensorBoard calls `render` in a frame of its own.

import { Chooser } from "./chooser.js";
import { ask, choice, fill, h, latestOnly, note, problem } from "./common.js";
import { ScoresView } from "./scores.js";
import { SlidersView } from "./sliders.js";

const POLL_MS = 3000;

export function render() {
  document.documentElement.lang = "en";
  document.head.append(h("link", { rel: "stylesheet", href: "style.css" }));
  followTheme();

  // Until the user chooses, the server does, so that the runs of a sweep appear as they start.
  const state = { view: "scores", chosen: null, ...JSON.parse(sessionStorage.getItem("disent")) };
  const views = { scores: new ScoresView(), sliders: new SlidersView() };
  const [controls, message, main] = [h("div.controls"), h("div.message"), h("main")];
  const change = (changes) => {
    sessionStorage.setItem("disent", JSON.stringify(Object.assign(state, changes)));
    refresh();
  };
  const chooser = new Chooser((chosen) => change({ chosen }));
  const tabs = choice("View", [["scores", "Scores and traversals"], ["sliders", "Live sliders"]], (view) => change({ view }));
  tabs.set(state.view);
  document.body.append(h("nav", {}, chooser.element, tabs.element, controls), message, main);

  const refresh = latestOnly(async () => {
    try {
      const { chosen } = state;
      const listing = await ask("runs", { chosen });
      if (chosen !== state.chosen) return; // another request follows
      const view = views[state.view];
      if (main.firstChild !== view.element) {
        fill(main, view.element);
        fill(controls, view.controls);
      }
      chooser.update(listing);
      view.update(listing.chosen);
      main.hidden = !listing.chosen.length;
      fill(message, main.hidden && note(listing.runs.length ? "choose some runs" : `there is no run in ${listing.folder} yet`));
    } catch (error) {
      fill(message, problem("Not up to date", error.message));
    }
  });
  refresh();
  setInterval(() => !document.hidden && (window.frameElement?.checkVisibility() ?? true) && refresh(), POLL_MS);
}

function followTheme() {
  const { body } = window.parent.document;
  const copy = () => document.documentElement.classList.toggle("dark", body.classList.contains("dark-mode"));
  new MutationObserver(copy).observe(body, { attributeFilter: ["class"] });
  copy();
}
