// One card for each chosen run, side by side.

import { ask, fill, h, kept, latestOnly, note, problem, statusOf } from "./common.js";

export class Card {
  heading = h("header");
  about = h("div.about");
  element = h("section.card", {}, this.heading, this.about);

  constructor(view) {
    this.view = view;
    // The heading floats over all of the card's rows, which must leave room for it.
    new ResizeObserver(() => this.element.style.setProperty("--heading", `${this.heading.offsetHeight}px`)).observe(this.heading);
  }

  /** `run` is its row of the listing, which is fetched again every few seconds. */
  update(run) {
    const before = this.run;
    this.run = run;
    if (JSON.stringify(run) === JSON.stringify(before)) return;
    const status = statusOf(run) && h("span.status", {}, statusOf(run));
    const seed = !run.problem && h("span.faint", {}, `seed ${run.seed}`);
    const line = (text) => text && h("p.faint.line", { title: text }, text);
    fill(this.heading, h("div", {}, h("h2", { title: run.label }, run.label), run.notes ? h("span.notes", {}, run.notes) : null, seed, status), line(run.name !== run.label && run.name));
    fill(this.about, line(run.details), run.warnings.map((text) => h("p.note.problem", {}, text)));
    this.element.setAttribute("aria-label", run.name);
    if (run[this.source] !== before?.[this.source] || run.problem !== before.problem) this.load();
  }

  async ask(route, query) {
    if (this.run.problem) throw new Error(this.run.problem);
    return ask(route, { run: this.run.name, ...query });
  }
}

/** A card that needs the run's checkpoint. A subclass has `build`, which may ask for more, and `draw`. */
export class ModelCard extends Card {
  source = "model"; // the key of the listing that changes with what it shows
  message = h("div", {}, note("loading the checkpoint"));
  body = h("div.model", { hidden: true });

  constructor(view) {
    super(view);
    this.element.append(h("div", {}, this.message, this.body));
  }

  /** The name under which its images are chosen. Saved codes are numbered in a way of their own. */
  get data() {
    return this.model.searched ? this.run.data : `${this.run.data}, saved codes`;
  }

  load = latestOnly(async () => {
    try {
      await this.build(await this.ask("model"));
      fill(this.message);
      this.draw();
    } catch (error) {
      this.model = null;
      fill(this.message, problem("It cannot be loaded", error.message));
    }
    this.body.hidden = !this.model;
  });
}

/** A view has an `element`, `controls` for the bar, and `draw`, which follows every change of the state. */
export class View {
  cards = [];
  grid = h("div.cards");

  constructor(Kind) {
    this.cardsOf = kept(() => new Kind(this));
  }

  update(runs) {
    const before = this.cards;
    this.cards = this.cardsOf(runs.map((run) => run.name));
    fill(this.grid, this.cards.map((card) => card.element));
    this.cards.forEach((card, at) => card.update(runs[at]));
    if (before.some((card) => !this.cards.includes(card))) this.draw();
  }

  draw() {
    for (const card of this.cards) card.draw();
  }
}
