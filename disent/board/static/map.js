// Where real images lie in the latent space: a map over two latents, and each latent's extremes.

import { ModelCard, View } from "./cards.js";
import { dimmed, fill, h, kept, latentTitle, latestOnly, note, problem, reading, whole } from "./common.js";
import { menu } from "./controls.js";
import { Scatter } from "./scatter.js";
import { change, go, partOf, withPart } from "./state.js";

const DOUBLE_CLICK_MS = 500;

export class MapView extends View {
  element = h("div.maps", {}, this.grid);
  controls = h("p.faint", {}, "Point at a dot to see its image. Click it, or any image, to start the sliders there.");

  constructor() {
    super(MapCard);
  }
}

class MapCard extends ModelCard {
  menus = { x: this.menu("x", "Across"), y: this.menu("y", "Up"), colour: this.menu("colour", "Colour") };
  scatter = new Scatter({ onpoint: (example) => this.point(example), onchoose: (example) => this.start({ example, name: this.map.names[example] }) });
  caption = h("p.faint");
  extremes = h("div.extremes");
  plot = h(
    "div.plot",
    {},
    h("div.menus", {}, Object.values(this.menus).map(({ labelled }) => labelled)),
    this.scatter.element,
    this.caption,
  );
  rowsOf = kept(() => new Extremes((image) => this.start(image)));

  menu(key, label) {
    const own = menu(label, (value) => change(withPart("maps", this.run.name, { ...partOf("maps", this.run.name), [key]: value })));
    return { ...own, labelled: h("label", {}, h("span.faint", {}, label), own.element) };
  }

  async build(model) {
    const map = await this.ask("map");
    Object.assign(this, { model, map, drawn: null });
    const count = map.codes[0].length;
    const among = model.repeats || count === model.examples ? whole(count) : `${whole(count)} of the ${whole(model.examples)}`;
    fill(this.caption, `${among} images, at step ${whole(model.step)}`);
    fill(this.body, this.plot, this.extremes, model.note && note(model.note));
    if (model.searched) this.findExtremes();
    else fill(this.extremes);
  }

  /** Every image is encoded for these, so the map does not wait for them. */
  findExtremes = latestOnly(async () => {
    const { latents, searched, examples } = this.model;
    const among = `${searched === examples ? "all " : ""}${whole(searched)}`;
    if (!this.extremes.firstChild) fill(this.extremes, note(`looking for the extremes among ${among} images`));
    try {
      const { extremes } = await dimmed(this.extremes, this.ask("extremes"));
      const rows = this.rowsOf(extremes.map(({ column }) => column));
      rows.forEach((row, at) => row.update(latents[extremes[at].column], extremes[at].rows));
      fill(this.extremes, rows.length > 0 && h("h3", {}, `Real images along each latent, among ${among}`), rows.map((row) => row.element));
    } catch (error) {
      fill(this.extremes, problem("No extremes", error.message));
    }
  });

  draw() {
    if (!this.model) return;
    const { latents } = this.model;
    const { codes, factors, leading } = this.map;
    const chosen = partOf("maps", this.run.name);
    const [x, y] = [chosen.x, chosen.y].map((column, axis) => latents.find((one) => one.column === column) ?? latents[leading[axis]]);
    // Unless told, it is coloured by a factor that the axes follow, since any other would look like confetti.
    const wanted = "colour" in chosen ? [chosen.colour] : [x.main_factor, y.main_factor, factors[0]?.name];
    const [factor] = wanted.flatMap((name) => factors.filter((one) => one.name === name));
    const options = latents.map(({ column, name, factor, active }) => [column, `${name}${active ? (factor ? ` ~ ${factor}` : "") : " (inactive)"}`]);
    this.menus.x.show(options, x.column);
    this.menus.y.show(options, y.column);
    this.menus.colour.show([[null, "none"], ...factors.map(({ name }) => [name, name])], factor?.name ?? null);
    this.menus.colour.labelled.hidden = !factors.length;
    const drawn = JSON.stringify([x.column, y.column, factor?.name]);
    if (drawn !== this.drawn) this.scatter.draw([x, y], [codes[x.column], codes[y.column]], factor);
    this.drawn = drawn;
    const start = partOf("a", this.data);
    this.scatter.mark(start.factors ? null : "name" in start ? this.map.names.indexOf(start.name) : (start.example ?? this.model.typical));
  }

  point(example) {
    this.pointed = example;
    this.describe();
  }

  describe = latestOnly(async () => {
    const example = this.pointed;
    if (example == null) return;
    const { image, name } = await this.ask("example", { example }).catch(() => ({}));
    const facts = [
      name != null && [this.model.identity, name],
      ...this.map.factors.map(({ name, labels, classes }) => [name, labels[classes[example]] ?? "unlabelled"]),
    ];
    const lines = facts.filter(Boolean).map(([key, value]) => h("p", {}, h("span.faint", {}, key), ` ${value}`));
    const picture = image && h("img", { src: image, alt: `Example ${example}` });
    if (example === this.pointed) this.scatter.tell(example, picture, h("div", {}, h("strong", {}, `example ${example}`), lines));
  });

  /** This run's sliders then stand exactly at the dot. Other runs keep what was set by hand. */
  start({ example, name }) {
    const image = name == null ? { example } : { name };
    go({ view: "sliders", ...withPart("a", this.data, image), share: 0, ...withPart("latents", this.run.name, {}) });
    // The second half of a double click would land on whatever slider is now under the pointer.
    document.body.style.pointerEvents = "none";
    setTimeout(() => (document.body.style.pointerEvents = ""), DOUBLE_CLICK_MS);
  }
}

/** One latent's rows of images: from its lowest to its highest, round its circle, or one row for each class. */
class Extremes {
  title = h("p.title");
  element = h("div", { role: "group" });
  rowsOf = kept(() => ({ element: h("div.strip"), label: h("p.faint.ends"), buttonsOf: kept(() => this.button()) }));

  constructor(onchoose) {
    this.onchoose = onchoose;
  }

  button() {
    const button = h("button", { onclick: () => this.onchoose(button.image) }, h("img"));
    return button;
  }

  update(latent, rows) {
    const valueOf = ({ value }) => reading(latent, value);
    const parts = this.rowsOf([...rows.keys()]).map(({ element, label, buttonsOf }, at) => {
      const buttons = buttonsOf([...rows[at].keys()]);
      rows[at].forEach((one, place) => {
        Object.assign(buttons[place], { image: one, title: `${one.name ?? `example ${one.example}`}: ${valueOf(one)}` });
        Object.assign(buttons[place].firstChild, { src: one.image, alt: `Example ${one.example}` });
      });
      const [first, middle, last] = [0, rows[at].length >> 1, -1].map((place) => valueOf(rows[at].at(place)));
      const ends = { categorical: [first], periodic: [first, middle, last] }[latent.kind] ?? [`lowest ${first}`, `median ${middle}`, `highest ${last}`];
      return [fill(label, ends.map((text) => h("span", {}, text))), fill(element, buttons)];
    });
    this.element.setAttribute("aria-label", `Extremes of ${latent.name}`);
    fill(this.element, fill(this.title, latentTitle(latent)), parts);
  }
}
