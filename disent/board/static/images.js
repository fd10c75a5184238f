// The images that every run's sliders start from: A, and if wanted B.

import { fill, h, kept, problem, whole } from "./common.js";
import { choice, place, slider } from "./controls.js";
import { change, state } from "./state.js";

const STOPS = 100;
const MOST_BUTTONS = 5; // a factor with more classes gets a slider

export class ImagePanel {
  pickers = [new ImagePicker("a"), new ImagePicker("b")];
  between = slider("From A to B", STOPS, (stop) => change({ share: stop / STOPS }));
  readout = h("output.numbers");
  paired = h("input", { type: "checkbox", onchange: () => this.pair() });
  second = h(
    "div",
    {},
    this.pickers[1].element,
    h("h3", {}, "Interpolate"),
    h("div.control", {}, h("span", {}, "A → B"), this.between, this.readout),
    h("p.faint", {}, "Or tick a latent to copy it from B."),
  );
  element = h("aside", {}, this.pickers[0].element, h("label.second", {}, this.paired, "A second image"), this.second);
  lastB = { example: 1 };

  pair() {
    this.lastB = state.b ?? this.lastB;
    change({ b: this.paired.checked ? this.lastB : null });
  }

  /** The controls are those of one run, the `leader`. Others take the same place along a factor of the same name. */
  show(leader) {
    this.paired.checked = state.b != null;
    this.second.hidden = state.b == null;
    const stop = Math.round(state.share * STOPS);
    place(this.between, stop, this.readout, `${stop}%`);
    for (const picker of this.pickers) if (state[picker.key]) picker.show(leader);
  }
}

class ImagePicker {
  count = h("p.faint.count");
  message = h("div");
  list = h("div");

  /** `key` is the image's place in the state, and in a frame. */
  constructor(key) {
    const letter = key.toUpperCase();
    this.key = key;
    // Any number is passed on, even past the end: to keep the image of its first digits would show a wrong one.
    const oninput = () => this.number.value && this.pick(this.number.valueAsNumber);
    this.number = h("input", { type: "number", min: 0, required: true, oninput, "aria-label": `Example for ${letter}` });
    const onclick = () => this.pick(Math.floor(Math.random() * (Number(this.number.max) + 1)));
    const random = h("button", { onclick, "aria-label": `Random example for ${letter}` }, "Random");
    this.name = h("input", { type: "text", onchange: () => this.find(), "aria-label": `File or row of ${letter}` });
    this.named = h("div.control.named", { hidden: true }, h("span"), this.name);
    const example = h("div.control.example", {}, h("span", {}, "example"), this.number, random);
    const title = h("div.row", {}, h("h3", {}, h(`span.key.${letter}`), `Image ${letter}`), this.count);
    this.element = h("div", {}, title, example, this.named, this.message, this.list);
    this.controlsOf = kept((text) => new FactorControl(key, JSON.parse(text)));
  }

  pick(example) {
    fill(this.message);
    change({ [this.key]: { example } });
  }

  async find() {
    try {
      this.pick((await this.leader.ask("find", { name: this.name.value })).example);
    } catch (error) {
      fill(this.message, problem("Not found", error.message));
    }
  }

  show(leader) {
    const source = leader?.frame?.[this.key];
    const example = state[this.key].example ?? source?.example;
    if (example !== this.example) {
      this.example = example;
      if (example !== this.number.valueAsNumber) this.number.value = example ?? "";
    }
    this.leader = leader;
    if (!leader) return;
    const { examples, repeats, identity, grid } = leader.model;
    this.number.max = examples - 1;
    this.count.textContent = repeats ? "" : `examples 0 to ${whole(examples - 1)}`;
    this.named.hidden = !identity;
    this.named.firstChild.textContent = identity;
    if (source?.name !== this.shownName) this.name.value = this.name.title = (this.shownName = source?.name) ?? "";
    const controls = this.controlsOf(grid.map((factor) => JSON.stringify(factor)));
    fill(this.list, controls.map((control) => control.element));
    for (const control of controls) control.show(source);
  }
}

class FactorControl {
  readout = h("output.numbers");

  constructor(key, factor) {
    Object.assign(this, { key, factor });
    const { name, kind, labels } = factor;
    const label = `${name} of ${key.toUpperCase()}`;
    const move = (stop) => change({ [key]: { ...state[key], factors: { ...state[key].factors, [name]: stop / (labels.length - 1) } } });
    if (kind === "categorical" && labels.length <= MOST_BUTTONS) this.choice = choice(label, move);
    else this.slider = slider(label, labels.length - 1, move, kind === "periodic");
    const parts = this.choice ? this.choice.element : [this.slider, this.readout];
    this.element = h("div.control", {}, h("span", { title: name }, name), parts);
  }

  show(source) {
    const { name, column, labels } = this.factor;
    const share = state[this.key].factors?.[name]; // ahead of the frame, during a drag
    const stop = typeof share === "number" ? Math.round(share * (labels.length - 1)) : source?.classes[column];
    if (this.choice) this.choice.show([...labels.entries()], stop);
    else place(this.slider, stop ?? 0, this.readout, labels[stop] ?? "–");
  }
}
