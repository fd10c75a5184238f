// The list from which runs are chosen.

import { fill, h, kept, statusOf } from "./common.js";
import { change } from "./state.js";

export class Chooser {
  runs = [];
  rows = [];
  summary = h("summary", {}, "Runs");
  limit = h("span.faint");
  list = h("div.runs");
  filter = h("input", { type: "search", placeholder: "Filter, as in β = 4", "aria-label": "Filter runs", oninput: () => this.sift() });
  rowsOf = kept((name) => {
    const onchange = ({ target }) =>
      this.choose(target.checked ? [...this.chosen, name] : this.chosen.filter((other) => other !== name));
    return h("label", {}, h("input", { type: "checkbox", onchange }), h("span"), h("span.faint"), h("span.status"), h("span.numbers"));
  });

  constructor() {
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

  update({ runs, settings, chosen, most }) {
    Object.assign(this, { runs, most, chosen: chosen.map((run) => run.name) });
    this.settings = settings.map(({ title, terms: text }) => ({ title, terms: terms(text) }));
    this.rows = this.rowsOf(runs.map((run) => run.name));
    runs.forEach((run, at) => {
      const texts = [run.label, run.name, statusOf(run), run.summary];
      this.rows[at].querySelectorAll("span").forEach((span, column) => {
        if (span.textContent !== texts[column]) span.textContent = texts[column];
      });
    });
    fill(this.list, this.rows);
    this.sift();
    this.tick();
  }

  choose(runs) {
    this.chosen = runs;
    this.tick();
    change({ runs });
  }

  tick() {
    const full = this.chosen.length >= this.most;
    this.rows.forEach(({ firstChild: box }, at) => {
      box.checked = this.chosen.includes(this.runs[at].name);
      box.disabled = full && !box.checked;
    });
    this.limit.textContent = full ? `At most ${this.most} at once` : "";
    this.summary.textContent = `Runs: ${this.chosen.length} of ${this.rows.length}`;
  }

  /** A setting must match whole, so that β = 1 does not find β = 16. Any other word may be part of one. */
  sift() {
    const wanted = terms(this.filter.value);
    this.runs.forEach((run, at) => {
      const { name, label, seed, status, summary } = run;
      const setting = this.settings[run.setting];
      const own = [...terms(`${name} ${label} seed=${seed}`), ...setting.terms];
      const text = [name, label, setting.title, status, statusOf(run), summary].join(" ").toLowerCase();
      const found = (term) => (/=./.test(term) ? own.includes(term) : text.includes(term.replace("=", "")));
      this.rows[at].hidden = !wanted.every((term) => found(term) || name.toLowerCase().includes(term));
    });
  }
}

/** "β-VAE, β = 4 seed 2" -> ["β-vae", "β=4", "seed=2"] */
function terms(text) {
  return text.toLowerCase().replace(/\s*=\s*/g, "=").replace(/\bseed +(?=\d)/g, "seed=").split(/[\s,]+/);
}
