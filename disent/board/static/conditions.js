// What a run's decoder is told beside the code, such as the subject. It follows the image until it is set by hand.

import { h } from "./common.js";
import { menu, place, slider } from "./controls.js";
import { change, partOf, withPart } from "./state.js";

const STOPS = 72;
const short = (number) => Number(number.toPrecision(3));

export class ConditionControl {
  readout = h("output.numbers");

  constructor(card, condition) {
    Object.assign(this, { card, condition });
    const { name, classes, low, high } = condition;
    if (classes.length) this.menu = menu(name, (label) => this.tell(label));
    else this.slider = slider(name, STOPS, (stop) => this.tell(low + ((high - low) * stop) / STOPS));
    const input = this.menu?.element ?? this.slider;
    const onclick = () => {
      input.focus(); // the button is about to go
      this.tell(null);
    };
    const text = `Let ${name} follow the image`;
    const title = h("p.title", {}, h("strong", { title: name }, name), h("span.faint", {}, "told to the decoder"));
    this.element = h("div.latent", {}, title, input, this.slider && this.readout, h("button.release", { onclick, "aria-label": text, title: text }, "×"));
  }

  tell(label) {
    const { [this.condition.name]: _, ...others } = partOf("conditions", this.card.run.name);
    change(withPart("conditions", this.card.run.name, label == null ? others : { ...others, [this.condition.name]: label }));
  }

  show(frame) {
    const { name, classes, low, high } = this.condition;
    const told = partOf("conditions", this.card.run.name)[name]; // a drag is ahead of its frame
    const value = frame?.given[this.card.conditions.indexOf(this)]; // null where the image has no label
    this.element.classList.toggle("moved", told != null);
    if (this.menu) {
      const label = told ?? classes[value] ?? null;
      return this.menu.show([...(label == null ? [[null, "unknown"]] : []), ...classes.map((one) => [one, one])], label);
    }
    const number = told ?? value;
    const known = typeof number === "number";
    place(this.slider, known ? Math.round((STOPS * (number - low)) / (high - low)) : STOPS / 2, this.readout, known ? `${short(number)}` : "–");
  }
}
