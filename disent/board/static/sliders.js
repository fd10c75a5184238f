// The latest checkpoints, live: a control for each active latent, decoded as it moves.

import { Card, Cards } from "./cards.js";
import { ask, choice, decimal, fill, h, latestOnly, note, percent, problem, slider, whole } from "./common.js";
import { ImagePanel } from "./images.js";

const STOPS = 72;

export class SlidersView {
  images = new ImagePanel(() => this.cards.all.forEach((card) => card.release()));
  cards = new Cards(() => new SlidersCard(this));
  element = h("div.live", {}, this.images.element, this.cards.element);
  controls = h("p.faint", {}, "Each run's latest checkpoint, decoded as you drag.");

  update(runs) {
    this.cards.update(runs);
    this.showFactors();
  }

  showFactors() {
    const ready = this.cards.all.filter((card) => card.frame);
    const leader = ready.find((card) => card.model.factors.length) ?? ready[0];
    if (leader) this.images.show(leader.model, leader.frame);
  }
}

class SlidersCard extends Card {
  moved = {}; // column -> the value set by hand
  copied = new Set(); // columns taken from B
  pictures = { a: h("img", { alt: "Image A" }), decoded: h("img.decoded", { alt: "Decoded" }), b: h("img", { alt: "Image B" }) };
  message = h("div", {}, note("loading the checkpoint"));
  body = h("div.model");

  constructor(view) {
    super();
    this.view = view;
    this.element.append(h("div", {}, this.message, this.body));
  }

  update(run) {
    const changed = run.model !== this.run?.model || run.problem !== this.run?.problem;
    super.update(run);
    if (changed) this.load();
  }

  load = latestOnly(async () => {
    try {
      if (this.run.problem) throw new Error(this.run.problem);
      const model = await ask("model", { run: this.run.name });
      // New sliders would end a drag.
      while (this.body.matches(":active")) await new Promise((resolve) => setTimeout(resolve, 200));
      this.build(model);
      this.draw();
    } catch (error) {
      this.model = this.frame = null;
      fill(this.body);
      fill(this.message, problem("No sliders", error.message));
    }
  });

  build(model) {
    const focused = this.body.contains(document.activeElement) && document.activeElement.closest("[data-column]");
    const [active, inactive] = [true, false].map((wanted) => model.latents.filter((one) => one.active === wanted));
    this.model = model;
    this.latents = active.map((latent) => new LatentControl(latent, this));
    for (const { column } of inactive) delete this.moved[column];
    const figure = (name, caption) => h(`figure.${name}`, {}, this.pictures[name], h("figcaption", {}, caption));
    const reset = h("button", { onclick: () => (this.copied.clear(), this.release()) }, "Reset");
    fill(
      this.body,
      h("div.frame", {}, figure("a", "A"), figure("b", "B"), figure("decoded", `decoded, step ${whole(model.step)}`)),
      this.latents.map((control) => control.element),
      h("footer.row", {}, h("p.faint", {}, inactive.length > 0 && `${inactive.length} inactive, not shown`), reset),
      model.note && note(model.note),
    );
    if (focused) {
      const row = this.body.querySelector(`[data-column="${focused.dataset.column}"]`);
      row?.querySelector("input:not([type=checkbox])").focus();
    }
  }

  /** Let the latents follow the images again. */
  release() {
    this.moved = {};
    this.draw();
  }

  draw = latestOnly(async () => {
    if (!this.model) return;
    try {
      const state = { ...this.view.images.state, copied: [...this.copied], moved: this.moved };
      const frame = (this.frame = await ask("frame", { run: this.run.name, ...state }));
      for (const [name, source] of Object.entries({ a: frame.a.image, decoded: frame.decoded, b: frame.b?.image })) {
        const picture = this.pictures[name];
        picture.parentElement.hidden = !source;
        if (source && picture.src !== source) picture.src = source;
      }
      this.body.classList.toggle("paired", Boolean(frame.b));
      for (const control of this.latents) control.show(frame);
      this.view.showFactors();
      fill(this.message);
    } catch (error) {
      fill(this.message, problem("No picture", error.message));
    }
  });
}

class LatentControl {
  readout = h("output.numbers");
  marks = { a: h("i.key.A"), b: h("i.key.B") };

  constructor(latent, card) {
    Object.assign(this, { latent, card });
    const { name, kind, column, values, kl, factor, share } = latent;
    const move = (value) => {
      card.moved[column] = value;
      card.copied.delete(column);
      this.readout.value = this.text(value);
      card.draw();
    };
    this.copy = h("input", { type: "checkbox", "aria-label": `Copy ${name} from B`, title: `Copy ${name} from B` });
    this.copy.addEventListener("change", () => {
      card.copied[this.copy.checked ? "add" : "delete"](column);
      delete card.moved[column];
      card.draw();
    });

    let control;
    if (kind === "categorical") {
      this.choice = choice(name, values.map((value) => [value, String(value)]), move);
      control = this.choice.element;
    } else {
      const wraps = kind === "periodic"; // its last stop is one short of its first
      const even = (_, stop) => latent.low + ((latent.high - latent.low) * stop) / STOPS;
      this.stops = values ?? Array.from({ length: wraps ? STOPS : STOPS + 1 }, even);
      this.slider = slider(name, this.stops.length - 1, (stop) => move(this.stops[stop]), wraps);
      control = h("div.track", {}, this.slider, this.marks.a, this.marks.b);
    }
    const holds = factor && h("span.factor", { title: `It holds ${decimal(100 * share, 0)}% of this factor's entropy` }, `~ ${factor}`);
    const facts = [kind !== "continuous" && kind, kl != null && `KL ${decimal(kl)}`].filter(Boolean).join(" · ");
    const about = h("p", {}, h("strong", {}, name), holds, h("span.faint", {}, facts));
    this.element = h("div.latent", { "data-column": column }, about, control, this.readout, this.copy);
  }

  text(value) {
    return decimal(value, this.choice ? 0 : 2);
  }

  nearest(value) {
    const distances = this.stops.map((stop) => Math.abs(stop - value));
    return distances.indexOf(Math.min(...distances));
  }

  show(frame) {
    const { column } = this.latent;
    const value = this.card.moved[column] ?? frame.code[column]; // a drag is ahead of its frame
    this.readout.value = this.text(value);
    this.copy.checked = this.card.copied.has(column);
    if (this.choice) return this.choice.set(value);
    this.slider.value = this.nearest(value);
    this.slider.setAttribute("aria-valuetext", this.readout.value);
    for (const [name, mark] of Object.entries(this.marks)) {
      mark.hidden = !frame[name];
      if (frame[name]) mark.style.left = percent(this.nearest(frame[name].code[column]) / (this.stops.length - 1 || 1));
    }
  }
}
