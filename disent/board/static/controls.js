// Inputs. Each is made once and then told what to show, so that new data never takes the focus from it.

import { fill, h, kept } from "./common.js";

let groups = 0;

/** Radio buttons drawn as one strip. `show` takes [value, text] pairs, and the chosen value. */
export function choice(label, onchoose) {
  const name = `choice-${groups++}`;
  const element = h("div.choice", { role: "radiogroup", "aria-label": label });
  const buttons = kept((value) => h("label", {}, h("input", { type: "radio", name, onchange: () => onchoose(value) }), h("span")));
  const show = (options, chosen) => {
    const labels = buttons(options.map(([value]) => value));
    options.forEach(([value, text], at) => {
      labels[at].firstChild.checked = value === chosen;
      labels[at].lastChild.textContent = text;
    });
    fill(element, labels);
  };
  return { element, show };
}

/** The same as a drop-down list. */
export function menu(label, onchoose) {
  let values = [];
  const element = h("select", { "aria-label": label, onchange: () => onchoose(values[element.selectedIndex]) });
  const entries = kept(() => h("option"));
  const show = (options, chosen) => {
    values = options.map(([value]) => value);
    fill(element, entries(values).map((entry, at) => fill(entry, options[at][1])));
    element.selectedIndex = values.indexOf(chosen);
  };
  return { element, show };
}

/** A slider over the whole numbers from 0 to its `max`. One that `wraps` goes on from its other end. */
export function slider(label, max, onmove, wraps = false) {
  const input = h("input", { type: "range", min: 0, max, step: 1, value: 0, "aria-label": label });
  input.addEventListener("input", () => onmove(input.valueAsNumber));
  if (!wraps) return input;

  const go = (stop) => {
    const stops = Number(input.max) + 1;
    input.value = ((stop % stops) + stops) % stops;
    onmove(input.valueAsNumber);
  };
  const follow = ({ clientX }) => {
    const { left, right, width } = input.getBoundingClientRect();
    const thumb = parseFloat(getComputedStyle(input).getPropertyValue("--thumb"));
    const stop = Math.round(((clientX - left - thumb / 2) / (width - thumb)) * input.max);
    const beyond = clientX < left - 1 || clientX > right + 1; // only a drag can get there
    go(beyond ? stop : Math.min(Math.max(stop, 0), input.max));
  };
  input.addEventListener("keydown", (event) => {
    const move = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 }[event.key];
    if (!move) return;
    event.preventDefault();
    go(input.valueAsNumber + move);
  });
  input.addEventListener("pointerdown", (event) => {
    event.preventDefault(); // the browser's own drag would stop at the ends
    input.focus();
    input.setPointerCapture(event.pointerId);
    follow(event);
  });
  input.addEventListener("pointermove", (event) => input.hasPointerCapture(event.pointerId) && follow(event));
  return input;
}

/** Puts a slider at a stop, and says what that means, beside it and to a screen reader. */
export function place(input, stop, readout, text) {
  input.value = stop;
  input.setAttribute("aria-valuetext", (readout.value = readout.title = text));
}
