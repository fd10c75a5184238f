// A dot for each example, over two latents, with a legend for its colours.

import { decimal, fill, h, reading, whole } from "./common.js";

const [SIDE, LEFT, BOTTOM, MARGIN] = [320, 26, 26, 10]; // of the view box
const REACH = 16; // how far from the pointer a dot may be
const CLASSES = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c564b", "#b8b000", "#7f7f7f", "#6a3d9a"];
const VIRIDIS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];

export class Scatter {
  places = [];
  content = h("g");
  rings = { start: h("circle.ring.start", { r: 5, visibility: "hidden" }), pointed: h("circle.ring", { r: 5, visibility: "hidden" }) };
  svg = h("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, role: "img" }, this.content, Object.values(this.rings));
  tip = h("div.tip", { role: "tooltip", hidden: true });
  legend = h("div.legend");
  element = h("div.scatter", {}, this.svg, this.tip, this.legend);

  /** Both are given an example's number, and `onpoint` null when the pointer leaves it. */
  constructor({ onpoint, onchoose }) {
    const point = (example) => {
      if (example === this.pointed) return;
      this.pointed = example;
      this.ring("pointed", example);
      this.svg.classList.toggle("pointing", example != null);
      this.tip.hidden ||= example == null;
      onpoint(example);
    };
    this.svg.addEventListener("pointermove", (event) => point(this.under(event)));
    this.svg.addEventListener("pointerleave", () => point(null));
    this.svg.addEventListener("click", (event) => {
      const example = this.pointed ?? this.under(event); // a click has only whole pixels, and a finger does not hover
      point(null);
      if (example != null) onchoose(example);
    });
  }

  /** `columns` has the codes of each of the two `latents`, and `factor` each example's class. */
  draw(latents, columns, factor) {
    const [x, y] = [axis(latents[0], columns[0], LEFT + 4, SIDE - MARGIN, 0.618034), axis(latents[1], columns[1], SIDE - BOTTOM - 4, MARGIN, 0.414214)];
    const colours = factor && factor.labels.map((_, at) => colour(factor, at));
    this.places = x.places.map((across, example) => [across, y.places[example]]);
    const dots = this.places.map(([cx, cy], example) => h("circle", { cx, cy, r: 1.9, fill: colours?.[factor.classes[example]] }));
    const unlabelled = dots.filter((_, example) => factor?.classes[example] < 0); // beneath, since they may be most
    const labelled = dots.filter((_, example) => !(factor?.classes[example] < 0));
    const upright = (left, top, text, kind = "text") => h(kind, { transform: `translate(${left} ${top}) rotate(-90)` }, text);
    fill(
      this.content,
      x.ticks.map(([at, text]) => [h("line", { x1: at, x2: at, y1: MARGIN, y2: SIDE - BOTTOM }), h("text", { x: at, y: SIDE - BOTTOM + 11 }, text)]),
      y.ticks.map(([at, text]) => [h("line", { y1: at, y2: at, x1: LEFT, x2: SIDE - MARGIN }), upright(LEFT - 3, at, text)]),
      h("text.name", { x: (LEFT + SIDE - MARGIN) / 2, y: SIDE - 3 }, latents[0].name),
      upright(10, (MARGIN + SIDE - BOTTOM) / 2, latents[1].name, "text.name"),
      h("g.unlabelled", {}, unlabelled),
      h("g.dots", {}, labelled),
    );
    this.svg.setAttribute("aria-label", `Map of ${latents[0].name} and ${latents[1].name}`);
    fill(this.legend, factor && legend(factor, colours), unlabelled.length > 0 && h("span", {}, h("i.swatch.unlabelled"), `${whole(unlabelled.length)} unlabelled`));
  }

  under({ clientX, clientY }) {
    const { left, top, width } = this.svg.getBoundingClientRect();
    const [x, y] = [clientX - left, clientY - top].map((pixels) => (pixels * SIDE) / width);
    const distances = this.places.map(([cx, cy]) => Math.hypot(cx - x, cy - y));
    const least = Math.min(...distances);
    return least <= REACH ? distances.indexOf(least) : null;
  }

  /** Where the sliders start. */
  mark(example) {
    this.ring("start", example);
  }

  ring(key, example) {
    const [cx, cy] = this.places[example] ?? [];
    const attributes = cx == null ? { visibility: "hidden" } : { visibility: "visible", cx, cy };
    for (const entry of Object.entries(attributes)) this.rings[key].setAttribute(...entry);
  }

  /** In the corner that is farthest from the dot, so that it hides neither that nor its neighbours. */
  tell(example, ...content) {
    const [cx, cy] = this.places[example];
    fill(this.tip, content).hidden = false;
    this.tip.classList.toggle("right", cx < SIDE / 2);
    this.tip.classList.toggle("low", cy < SIDE / 2);
  }
}

/** Where each code falls between `from` and `to`, and [place, text] ticks. A `stride` spreads codes of one value. */
function axis(latent, codes, from, to, stride) {
  const { kind, values } = latent;
  const between = (low, high) => (value) => from + ((to - from) * (value - low)) / (high - low || 1);
  if (values) {
    const all = [...new Set([...values, ...codes])].sort((a, b) => (kind === "categorical" ? rank(values, a) - rank(values, b) : a - b));
    const at = between(-0.5, all.length - 0.5);
    const every = Math.ceil(all.length / 8);
    const ticks = all.map((value, index) => [at(index), reading(latent, value)]).filter((_, index) => index % every === 0);
    return { places: codes.map((code, example) => at(all.indexOf(code) + 0.7 * (((example * stride) % 1) - 0.5))), ticks };
  }
  const [low, high] = kind === "periodic" ? [0, latent.high] : [Math.min(...codes), Math.max(...codes)];
  const at = between(low, high);
  if (kind === "periodic") return { places: codes.map(at), ticks: [0, 1, 2, 3, 4].map((n) => [at((n * high) / 4), `${90 * n}°`]) };
  const power = 10 ** Math.floor(Math.log10((high - low || 1) / 6));
  const step = power * [1, 2, 5, 10].find((times) => (high - low) / (power * times) <= 6);
  const ticks = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) ticks.push([at(n * step), decimal(n * step, Math.max(0, -Math.floor(Math.log10(step))))]);
  return { places: codes.map(at), ticks };
}

const rank = (values, value) => (values.includes(value) ? values.indexOf(value) : values.length);

/** By the class's rank, so that a few outlying values do not use up the scale. */
function colour({ kind, labels }, index) {
  if (kind === "categorical") return labels.length <= CLASSES.length ? CLASSES[index] : `oklch(${55 + 10 * (index % 3)}% 0.15 ${137.5 * index})`;
  if (kind === "periodic") return `oklch(68% 0.17 ${30 + (360 * index) / labels.length})`;
  const along = ((VIRIDIS.length - 1) * index) / (labels.length - 1 || 1);
  const stop = Math.min(Math.floor(along), VIRIDIS.length - 2);
  return `color-mix(in srgb, ${VIRIDIS[stop]}, ${VIRIDIS[stop + 1]} ${(100 * (along - stop)).toFixed(1)}%)`;
}

function legend({ name, kind, labels }, colours) {
  const title = h("span.faint", {}, name);
  if (kind !== "categorical") {
    const stops = Array.from({ length: 12 }, (_, stop) => colours[Math.round((stop * (colours.length - 1)) / 11)]);
    return [title, h("span", {}, labels[0]), h("i.ramp", { style: `background: linear-gradient(90deg, ${stops.join()})` }), h("span", {}, labels.at(-1))];
  }
  if (labels.length > CLASSES.length) return [title, `${labels.length} classes: point at a dot for its own`];
  return [title, labels.map((label, at) => h("span", {}, h("i.swatch", { style: `background: ${colours[at]}` }), label))];
}
