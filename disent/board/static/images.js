// The images that the sliders start from: for each dataset A, and if wanted B.

import { fill, h, kept, latestOnly, whole } from "./common.js";
import { choice, place, slider } from "./controls.js";
import { change, partOf, state, withPart } from "./state.js";

const STOPS = 100;
const MOST_BUTTONS = 5; // a factor with more classes gets a slider

/** What a frame is asked for. Until they are chosen, A is the typical image and B is example 1. */
export function imageOf(key, data) {
  return key === "a" ? partOf(key, data) : { example: 1, ...partOf(key, data) };
}

export class ImagePanel {
  lists = { a: h("div"), b: h("div") };
  pickersOf = { a: kept((data) => new ImagePicker("a", data)), b: kept((data) => new ImagePicker("b", data)) };
  between = slider("From A to B", STOPS, (stop) => change({ share: stop / STOPS }));
  readout = h("output.numbers");
  paired = h("input", { type: "checkbox", onchange: () => this.pair() });
  second = h(
    "div",
    {},
    this.lists.b,
    h("h3", {}, "Interpolate"),
    h("div.control", {}, h("span", {}, "A → B"), this.between, this.readout),
    h("p.faint", {}, "Or tick a latent to copy it from B."),
  );
  element = h("aside", {}, this.lists.a, h("label.second", {}, this.paired, "A second image"), this.second);
  lastB = {};

  pair() {
    this.lastB = state.b ?? this.lastB;
    change({ b: this.paired.checked ? this.lastB : null });
  }

  /** `leaders` has a card for each dataset, whose controls are shown. The others on that data follow it. */
  show(leaders) {
    this.paired.checked = state.b != null;
    this.second.hidden = state.b == null;
    const stop = Math.round(state.share * STOPS);
    place(this.between, stop, this.readout, `${stop}%`);
    for (const key of state.b ? ["a", "b"] : ["a"]) {
      const pickers = this.pickersOf[key](leaders.map((card) => card.data));
      fill(this.lists[key], pickers.map((picker) => picker.element));
      pickers.forEach((picker, at) => picker.show(leaders[at]));
    }
  }
}

class ImagePicker {
  list = h("div");

  /** `key` is the image's place in the state, and in a frame. */
  constructor(key, data) {
    const letter = key.toUpperCase();
    Object.assign(this, { key, data });
    const oninput = () => this.number.value && this.pick(this.number.valueAsNumber);
    this.number = h("input", { type: "number", min: 0, required: true, oninput, "aria-label": `Example for ${letter}` });
    const onclick = () => this.pick(Math.floor(Math.random() * this.leader.model.examples));
    const random = h("button", { onclick, "aria-label": `Random example for ${letter}` }, "Random");
    const onchange = () => this.set(this.name.value.trim() ? { name: this.name.value.trim() } : {});
    this.name = h("input", { type: "text", onchange, "aria-label": `File or row of ${letter}` });
    this.named = h("div.control.named", {}, h("span"), this.name);
    const example = h("div.control.example", {}, h("span", {}, "example"), this.number, random);
    const title = h("h3.line", { title: data }, h(`span.key.${letter}`), `Image ${letter} `, h("span.faint", {}, `of ${data}`));
    this.element = h("div", { role: "group", "aria-label": `${letter} of ${data}` }, title, example, this.named, this.list);
    this.controlsOf = kept((text) => new FactorControl(this, JSON.parse(text)));
  }

  get image() {
    return imageOf(this.key, this.data);
  }

  set(image) {
    change(withPart(this.key, this.data, image));
  }

  pick(example) {
    this.picked = example;
    this.identify();
  }

  /** A file is kept by its name, since its number changes when another is added. */
  identify = latestOnly(async () => {
    const example = this.picked;
    // A number past the end is passed on as it is: to keep the image of its first digits would show a wrong one.
    const { name } = this.leader.model.identity ? await this.leader.ask("example", { example }).catch(() => ({})) : {};
    if (example === this.picked) this.set(name == null ? { example } : { name });
  });

  show(leader) {
    this.leader = leader;
    const { examples, repeats, identity, grid } = leader.model;
    const source = leader.frame?.[this.key];
    const typing = this.number === document.activeElement; // a frame may be of what was typed a key ago
    if (!typing) this.number.value = source?.example ?? this.image.example ?? "";
    this.number.max = examples - 1;
    this.number.title = repeats ? "" : `0 to ${whole(examples - 1)}`;
    this.named.hidden = !identity;
    this.named.firstChild.textContent = identity;
    const name = source?.name ?? this.image.name ?? "";
    if (name !== this.shownName) this.name.value = this.name.title = this.shownName = name;
    const controls = this.controlsOf(grid.map((factor) => JSON.stringify(factor)));
    fill(this.list, controls.map((control) => control.element));
    for (const control of controls) control.show(source);
  }
}

class FactorControl {
  readout = h("output.numbers");

  constructor(picker, factor) {
    Object.assign(this, { picker, factor });
    const { name, kind, labels } = factor;
    const label = `${name} of ${picker.key.toUpperCase()}`;
    const move = (stop) => picker.set({ ...picker.image, factors: { ...picker.image.factors, [name]: stop / (labels.length - 1) } });
    if (kind === "categorical" && labels.length <= MOST_BUTTONS) this.choice = choice(label, move);
    else this.slider = slider(label, labels.length - 1, move, kind === "periodic");
    const parts = this.choice ? this.choice.element : [this.slider, this.readout];
    this.element = h("div.control", {}, h("span", { title: name }, name), parts);
  }

  show(source) {
    const { name, column, labels } = this.factor;
    const share = this.picker.image.factors?.[name]; // ahead of the frame, during a drag
    const stop = typeof share === "number" ? Math.round(share * (labels.length - 1)) : source?.classes[column];
    if (this.choice) this.choice.show([...labels.entries()], stop);
    else place(this.slider, stop ?? 0, this.readout, labels[stop] ?? "–");
  }
}
