// The list from which runs are chosen.

import { fill, h } from "./common.js";

export class Chooser {
  rows = new Map(); // by the run's name
  summary = h("summary");
  limit = h("span.faint");
  list = h("div.runs");
  filter = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter runs", oninput: () => this.sift() });

  constructor(onchoose) {
    this.onchoose = onchoose;
    const clear = h("button", { onclick: () => this.choose([]) }, "Clear");
    const panel = h("div.panel", {}, h("div.row", {}, this.filter, clear, this.limit), this.list);
    this.element = h("details.chooser", {}, this.summary, panel);
    this.element.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      this.element.open = false;
      this.summary.focus();
    });
    document.addEventListener("pointerdown", (event) => (this.element.open &&= this.element.contains(event.target)));
  }

  update({ runs, chosen, most }) {
    this.most = most;
    this.chosen = chosen.map((run) => run.name);
    const before = [...this.rows.keys()];
    this.rows = new Map(runs.map((run) => [run.name, this.rows.get(run.name) ?? this.row(run.name)]));
    for (const run of runs) {
      const state = run.status === "finished" ? run.summary : `${run.status}  ${run.summary}`;
      const texts = [run.label, run.name, state];
      this.rows.get(run.name).querySelectorAll("span").forEach((span, at) => (span.textContent = texts[at]));
    }
    if (JSON.stringify(before) !== JSON.stringify([...this.rows.keys()])) fill(this.list, [...this.rows.values()]);
    this.sift();
    this.tick();
  }

  row(name) {
    const onchange = ({ target }) =>
      this.choose(target.checked ? [...this.chosen, name] : this.chosen.filter((other) => other !== name));
    return h("label", {}, h("input", { type: "checkbox", onchange }), h("span"), h("span.faint"), h("span.numbers"));
  }

  choose(names) {
    this.chosen = names;
    this.tick();
    this.onchoose(names);
  }

  tick() {
    const full = this.chosen.length >= this.most;
    for (const [name, { firstChild: box }] of this.rows) {
      box.checked = this.chosen.includes(name);
      box.disabled = full && !box.checked;
    }
    this.limit.textContent = full ? `At most ${this.most} at once` : "";
    this.summary.textContent = `Runs: ${this.chosen.length} of ${this.rows.size}`;
  }

  sift() {
    const words = this.filter.value.toLowerCase().split(/\s+/);
    for (const row of this.rows.values()) {
      const text = [...row.children].map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
    }
  }
}
