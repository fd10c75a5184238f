// The latest checkpoints, live: a control for each active latent, decoded as it moves.

import { ModelCard, View } from "./cards.js";
import { dimmed, fill, h, kept, latentTitle, latestOnly, note, percent, problem, reading, whole } from "./common.js";
import { ConditionControl } from "./conditions.js";
import { choice, place, slider } from "./controls.js";
import { imageOf, ImagePanel } from "./images.js";
import { change, partOf, state, withPart } from "./state.js";

const STOPS = 72;
const FROM_B = "B"; // in the state, in place of a latent's value

export class SlidersView extends View {
  images = new ImagePanel();
  element = h("div.live", {}, this.images.element, this.grid);
  controls = h(
    "div.row",
    {},
    h("button", { onclick: () => this.reset(), title: "Back to the examples as they are" }, "Reset"),
    h("p.faint", {}, "Each run's latest checkpoint. A latent that you move stays put until you let it go."),
  );

  constructor() {
    super(SlidersCard);
    this.showImages();
  }

  draw() {
    super.draw();
    this.showImages();
  }

  showImages() {
    const leaders = new Map();
    for (const card of this.cards.filter((one) => one.model)) {
      if (!leaders.get(card.data)?.model.grid.length) leaders.set(card.data, card);
    }
    this.images.show([...leaders.values()]);
  }

  /** Every slider, of factors, latents and the way from A to B. The images stay, unless they cannot be shown. */
  reset() {
    const shown = (data) => this.cards.every((card) => !card.model || card.data !== data || card.frame);
    const plain = (images) =>
      images && Object.fromEntries(Object.entries(images).flatMap(([data, { factors, ...image }]) => (shown(data) ? [[data, image]] : [])));
    change({ a: plain(state.a), b: plain(state.b), share: 0, latents: {}, conditions: {} });
  }
}

class SlidersCard extends ModelCard {
  pictures = { a: h("img", { alt: "Image A" }), b: h("img", { alt: "Image B" }), decoded: h("img.decoded", { alt: "Decoded" }) };
  captions = { a: h("figcaption", {}, "A"), b: h("figcaption", {}, "B"), decoded: h("figcaption") };
  figures = h("div.frame", {}, Object.keys(this.pictures).map((key) => h(`figure.${key}`, { hidden: true }, this.pictures[key], this.captions[key])));
  chosen = h("p.faint.chosen");
  conditionsOf = kept((text) => new ConditionControl(this, JSON.parse(text)));
  latentsOf = kept((key) => new LatentControl(this, ...JSON.parse(key)));

  get held() {
    return partOf("latents", this.run.name);
  }

  /** With no `value`, the latent follows the images again. */
  hold(column, value) {
    const { [column]: _, ...others } = this.held;
    change(withPart("latents", this.run.name, value == null ? others : { ...others, [column]: value }));
  }

  build(model) {
    const inUse = this.latents?.find((control) => control.element.contains(document.activeElement))?.latent.column;
    const shown = model.latents.filter(({ active, pinned, column }) => active || pinned || column in this.held || column === inUse);
    const hidden = model.latents.length - shown.length;
    this.model = model;
    this.latents = this.latentsOf(shown.map(({ column, kind, name }) => JSON.stringify([column, kind, name])));
    this.latents.forEach((control, at) => control.update(shown[at]));
    this.conditions = this.conditionsOf(model.conditions.map((one) => JSON.stringify(one)));
    this.controls = [...this.conditions, ...this.latents];
    fill(this.captions.decoded, `decoded, step ${whole(model.step)}`);
    const notes = [hidden > 0 && note(`${hidden} inactive, not shown`), model.note && note(model.note)];
    fill(this.body, this.figures, this.chosen, this.controls.map((control) => control.element), notes);
    this.asked = null;
  }

  draw() {
    if (!this.model) return;
    for (const control of this.controls) control.show(this.frame);
    this.decode();
  }

  decode = latestOnly(async () => {
    const held = Object.entries(this.held);
    const query = {
      a: imageOf("a", this.data),
      ...(state.b && { b: imageOf("b", this.data), share: state.share, copied: held.filter(([, value]) => value === FROM_B).map(([column]) => Number(column)) }),
      moved: Object.fromEntries(held.filter(([, value]) => value !== FROM_B)),
      told: partOf("conditions", this.run.name),
    };
    if (JSON.stringify(query) === this.asked) return; // another run's latent moved
    this.asked = JSON.stringify(query);
    try {
      this.frame = await dimmed(this.figures, this.ask("frame", query));
      fill(this.message);
    } catch (error) {
      this.frame = null;
      fill(this.message, problem("No picture", error.message));
    }
    const { a, b, decoded } = this.frame ?? {};
    for (const [key, source] of Object.entries({ a: a?.image, b: b?.image, decoded })) {
      const picture = this.pictures[key];
      picture.parentElement.hidden = !source;
      if (source && picture.src !== source) picture.src = source;
    }
    const title = ({ name, example }) => (this.model.identity === "file" ? name : name == null ? `example ${example}` : `row ${name}`);
    fill(this.chosen, a && `${this.data}: A is ${title(a)}`, b && `, and B is ${title(b)}`);
    this.body.classList.toggle("paired", Boolean(b));
    for (const control of this.controls) control.show(this.frame);
    this.view.showImages();
  });
}

class LatentControl {
  title = h("p.title");
  readout = h("output.numbers");
  marks = { a: h("i.key.A", { hidden: true }), b: h("i.key.B", { hidden: true }) };

  constructor(card, column, kind, name) {
    this.card = card;
    const described = (text) => ({ "aria-label": text, title: text });
    const onchange = () => card.hold(column, this.copy.checked ? FROM_B : null);
    this.copy = h("input.copy", { type: "checkbox", onchange, ...described(`Copy ${name} from B`) });
    const onclick = () => {
      this.element.querySelector("[type=range], [type=radio]").focus(); // the button is about to go
      card.hold(column, null);
    };
    this.release = h("button.release", { onclick, ...described(`Let ${name} follow the image`) }, "×");
    if (kind === "categorical") this.choice = choice(name, (value) => card.hold(column, value));
    else this.slider = slider(name, 0, (stop) => card.hold(column, this.stops[stop]), kind === "periodic");
    const control = this.choice?.element ?? [h("div.track", {}, this.slider, this.marks.a, this.marks.b), this.readout];
    this.element = h("div.latent", {}, this.title, control, this.release, this.copy);
  }

  update(latent) {
    const { kind, low, high, values } = (this.latent = latent);
    const even = (_, stop) => Number((low + ((high - low) * stop) / STOPS).toPrecision(5)); // short, for the address
    this.stops = values ?? Array.from({ length: kind === "periodic" ? STOPS : STOPS + 1 }, even); // a full turn is none
    if (this.slider) this.slider.max = this.stops.length - 1;
    fill(this.title, latentTitle(latent));
  }

  nearest(value) {
    const distances = this.stops.map((stop) => Math.abs(stop - value));
    return distances.indexOf(Math.min(...distances));
  }

  show(frame) {
    const { column, values, labels } = this.latent;
    const held = this.card.held[column];
    const moved = typeof held === "number";
    const value = moved ? held : frame?.code[column]; // a drag is ahead of its frame
    this.copy.checked = held === FROM_B;
    this.element.classList.toggle("moved", moved);
    if (this.choice) return this.choice.show(values.map((one, at) => [one, labels[at]]), value);
    if (value != null) place(this.slider, this.nearest(value), this.readout, reading(this.latent, value));
    for (const [key, mark] of Object.entries(this.marks)) {
      mark.hidden = !frame?.[key];
      if (!mark.hidden) mark.style.left = percent(this.nearest(frame[key].code[column]) / (this.stops.length - 1 || 1));
    }
  }
}
