// The images that every run's sliders start from: A, and if wanted B.

import { choice, fill, h, slider } from "./common.js";

const STOPS = 100;

export class ImagePanel {
  share = 0;

  /** `onchange` is called whenever an image, or the way between them, has changed. */
  constructor(onchange) {
    this.a = new ImagePicker("A", 0, onchange);
    this.b = new ImagePicker("B", 1, onchange);
    const readout = h("output.numbers", {}, "0%");
    const between = slider("From A to B", STOPS, (stop) => {
      this.share = stop / STOPS;
      readout.value = `${stop}%`;
      onchange();
    });
    const second = h(
      "div",
      { hidden: true },
      this.b.element,
      h("h3", {}, "Interpolate"),
      h("div.control", {}, h("span", {}, "A → B"), between, readout),
      h("p.faint", {}, "Or tick a latent to copy it from B."),
    );
    this.paired = h("input", { type: "checkbox" });
    this.paired.addEventListener("change", () => {
      second.hidden = !this.paired.checked;
      onchange();
    });
    this.element = h("aside", {}, this.a.element, h("label.second", {}, this.paired, "A second image"), second);
  }

  get state() {
    return { a: this.a.state, ...(this.paired.checked && { b: this.b.state, share: this.share }) };
  }

  /** The factors' sliders are those of one run. Others take the same place along a factor of the same name. */
  show(model, frame) {
    this.a.show(model, frame.a);
    if (frame.b) this.b.show(model, frame.b);
  }
}

class ImagePicker {
  controls = [];
  list = h("div");

  constructor(letter, example, onchange) {
    Object.assign(this, { letter, onchange, state: { example } });
    this.number = h("input", { type: "number", min: 0, value: example, required: true, "aria-label": `Example for ${letter}` });
    this.number.addEventListener("input", () => this.number.validity.valid && this.pick(this.number.valueAsNumber));
    const onclick = () => this.pick((this.number.value = Math.floor(Math.random() * this.number.max)));
    const random = h("button", { onclick, "aria-label": `Random example for ${letter}` }, "Random");
    const examples = h("div.control.example", {}, h("span", {}, "example"), this.number, random);
    this.element = h("div", {}, h("h3", {}, h(`span.key.${letter}`), `Image ${letter}`), examples, this.list);
  }

  pick(example) {
    this.state = { example };
    this.onchange();
  }

  show({ factors, examples }, { classes }) {
    this.number.max = examples - 1;
    if (JSON.stringify(factors) !== this.built) {
      this.built = JSON.stringify(factors);
      this.controls = factors.map((factor, column) => ({ column, ...factor })).filter(({ size }) => size > 1);
      fill(this.list, this.controls.map((control) => this.build(control)));
    }
    for (const { name, size, column, set } of this.controls) {
      const place = this.state.factors?.[name]; // ahead of the frame, during a drag
      set(place == null ? classes[column] : Math.round(place * (size - 1)));
    }
  }

  build(control) {
    const { name, size, kind } = control;
    const [label, readout] = [`${name} of ${this.letter}`, h("output.numbers")];
    const move = (stop) => {
      this.state = { ...this.state, factors: { ...this.state.factors, [name]: stop / (size - 1) } };
      readout.value = stop;
      this.onchange();
    };
    const title = h("span", { title: name }, name);
    if (kind === "categorical" && size <= 5) {
      const classes = choice(label, Array.from({ length: size }, (_, stop) => [stop, String(stop)]), move);
      control.set = classes.set;
      return h("div.control", {}, title, classes.element);
    }
    const input = slider(label, size - 1, move, kind === "periodic");
    control.set = (stop) => (input.value = readout.value = stop);
    return h("div.control", {}, title, input, readout);
  }
}
