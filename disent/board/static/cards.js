// One card for each chosen run, side by side.

import { fill, h } from "./common.js";

export class Card {
  heading = h("header");
  element = h("section.card", {}, this.heading);

  /** `run` is its row of the listing, which is fetched again every few seconds. */
  update(run) {
    const text = JSON.stringify([run.label, run.details, run.seed, run.status]);
    if (text !== this.headingText) {
      const status = run.status !== "finished" && h("span.status", {}, run.status);
      const seed = !run.problem && h("span.faint", {}, `seed ${run.seed}`);
      const lines = [run.details, run.name !== run.label && run.name].filter(Boolean);
      const title = h("div", {}, h("h2", {}, run.label), seed, status);
      fill(this.heading, title, lines.map((line) => h("p.faint", { title: line }, line)));
      this.element.setAttribute("aria-label", run.name);
    }
    this.headingText = text;
    this.run = run;
  }
}

export class Cards {
  element = h("div.cards");
  all = [];

  constructor(make) {
    this.make = make;
  }

  /** A run that stays chosen keeps its card, and with it the focus and the sliders' places. */
  update(runs) {
    const before = this.all;
    this.all = runs.map((run) => before.find((card) => card.run.name === run.name) ?? this.make());
    this.all.forEach((card, at) => card.update(runs[at]));
    if (before.length !== runs.length || this.all.some((card, at) => card !== before[at])) {
      fill(this.element, this.all.map((card) => card.element));
    }
  }
}
