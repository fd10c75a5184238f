// What the runs recorded: scores, traversals and heat maps, under one step slider.

import { Card, Cards } from "./cards.js";
import { ask, decimal, fill, h, latestOnly, note, percent, problem, slider, whole } from "./common.js";

const LEADING = 4; // scores that show until all are asked for
const SCORED_ON = { independent: ", on independent factors", held_out: ", on held-out images" };

export class ScoresView {
  steps = [];
  step = Infinity; // at the end of the slider it follows new validations
  cards = new Cards(() => new ScoresCard(this));
  element = h("div.recorded", {}, this.cards.element);
  slider = slider("Step", 0, (stop) => {
    this.step = stop === this.steps.length - 1 ? Infinity : this.steps[stop];
    this.draw();
  });
  readout = h("output.numbers");
  everything = h("input", { type: "checkbox", onchange: () => this.draw() });
  controls = h("div.row.steps", {}, "Step", this.slider, this.readout, h("label", {}, this.everything, "All scores"));

  update(runs) {
    this.cards.update(runs);
    this.draw();
  }

  draw() {
    const steps = this.cards.all.flatMap((card) => card.records?.history.map((entry) => entry.step) ?? []);
    this.steps = [...new Set(steps)].sort((a, b) => a - b);
    const stop = Math.max(this.steps.findLastIndex((step) => step <= this.step), 0);
    Object.assign(this.slider, { max: Math.max(this.steps.length - 1, 0), disabled: this.steps.length < 2 });
    this.slider.value = stop;
    this.readout.value = this.steps.length ? whole(this.steps[stop]) : "–";
    this.slider.setAttribute("aria-valuetext", this.readout.value);
    for (const card of this.cards.all) card.show(this.steps[stop] ?? 0, this.everything.checked);
  }
}

class ScoresCard extends Card {
  scores = h("div.scores");
  traversals = h("div.traversals");
  heatMap = h("div.heat");
  audit = h("div.audit");

  constructor(view) {
    super();
    this.view = view;
    this.element.append(this.scores, this.traversals, this.heatMap, this.audit);
  }

  update(run) {
    const changed = run.records !== this.run?.records || run.problem !== this.run?.problem;
    super.update(run);
    if (changed) this.load();
  }

  load = latestOnly(async () => {
    try {
      if (this.run.problem) throw new Error(this.run.problem);
      this.records = await ask("validations", { run: this.run.name });
      fill(this.audit, findings(this.records));
    } catch (error) {
      this.records = null;
      fill(this.scores, problem("It cannot be shown", error.message));
      [this.traversals, this.heatMap, this.audit].forEach((part) => fill(part));
    }
    this.entry = this.everything = null;
    this.view.draw();
  });

  /** The last validation up to `step`: runs need not validate at the same steps. */
  show(step, everything) {
    if (!this.records) return;
    const entry = this.records.history.findLast((one) => one.step <= step);
    if (entry === this.entry && everything === this.everything) return;
    const moved = entry !== this.entry;
    Object.assign(this, { entry, everything });
    const failure = this.run.status === "failed" && problem("It failed", String(this.records.error));
    const first = this.records.history[0];
    const missing = note(first ? `its first validation is at step ${whole(first.step)}` : "no validation yet");
    fill(this.scores, failure, entry ? scores(entry, this.records, everything) : missing);
    if (moved) this.drawPictures();
  }

  drawPictures = latestOnly(async () => {
    const { entry } = this;
    if (!entry) return [this.traversals, this.heatMap].forEach((part) => fill(part));
    const picture = (name) =>
      ask("picture", { run: this.run.name, name, step: entry.step })
        .then((found) => labelled(found, `${name.replace("_", " ")} of step ${entry.step}`))
        .catch((error) => problem("No picture", error.message));
    // Runs from before the history held the heat map's numbers have only its picture.
    const scored = Object.keys(entry.scores).length > 0;
    const [grid, map] = await Promise.all([picture("grid"), entry.information ? heatMap(entry) : scored && picture("heat_map")]);
    fill(this.traversals, h("h3", {}, "Traversals"), grid);
    fill(this.heatMap, entry.information && h("h3", {}, "Mutual information / the factor's entropy"), map);
  });
}

function scores({ step, scores, diagnostics }, { titles, chance, reasons, has_metrics, distribution }, everything) {
  const audited = Object.keys(chance).length > 0;
  const rows = titles.slice(0, everything ? undefined : LEADING).map(([key, title]) => {
    const [value, level] = [scores[key], chance[key]];
    const bar = h("div.bar", {}, h("i", { style: `width: ${percent(value ?? 0)}` }));
    if (level != null) bar.append(h("b", { style: `left: ${percent(level)}` }));
    return h(
      "tr",
      { title: value == null ? reasons[key] : key },
      h("th", { scope: "row" }, title),
      h("td.wide", {}, value > 1.001 ? null : bar),
      h("td.value", {}, decimal(value)),
      audited && h("td.faint", {}, decimal(level)),
    );
  });
  const heading = h("h3", {}, `Step ${whole(step)}`, SCORED_ON[distribution]);
  const head = h("tr", {}, h("th", { colspan: 3 }, heading), audited && h("th.faint", {}, "chance"));
  const facts = [
    `reconstruction ${decimal(diagnostics.reconstruction, 1)}`,
    diagnostics.reconstruction_seen != null && `${decimal(diagnostics.reconstruction_seen, 1)} on seen images`,
    diagnostics.kl != null && `KL ${decimal(diagnostics.kl, 1)}`,
    `${diagnostics.active} of ${diagnostics.kl_per_latent.length} latents active`,
  ];
  return [
    h("table.numbers", {}, head, rows),
    !rows.length && note(has_metrics ? "no scores: its data has no factors" : "no scores: no metric was chosen"),
    h("p.faint", {}, facts.filter(Boolean).join(" · ")),
  ];
}

async function labelled({ image, labels }, alt) {
  const picture = h("img", { src: image, alt });
  await picture.decode(); // so that a step replaces the last without a flicker
  if (!labels.length) return picture;
  const names = labels.map(([label, factor]) => {
    const [name, kl] = label.split(/(?= KL \S+$)/);
    return h("div", { title: `${label} ${factor}` }, h("p", {}, `${name.trim()} `, h("span.kl", {}, `${kl ?? ""}\n`), h("span.factor", {}, factor)));
  });
  return h("div.grid", {}, h("div.labels", {}, names), picture);
}

/** On one scale, from 0 to 1, for every run. Latents that hold next to nothing are folded. */
function heatMap({ information: { latents, factors, shares }, diagnostics }) {
  const cell = (share) =>
    h(share > 0.55 ? "td.strong" : share < 0.05 ? "td.faint" : "td", { style: `--share: ${percent(share)}` }, decimal(share));
  const rows = latents
    .map((name, at) => ({ name, row: shares[at], kl: diagnostics.kl_per_latent[at] }))
    .filter(({ kl }) => kl == null || kl > 0.01);
  const hidden = latents.length - rows.length;
  return [
    h(
      "table.numbers",
      {},
      h("tr", {}, h("td"), factors.map((name) => h("th", { scope: "col", title: name }, name))),
      rows.map(({ name, row }) => h("tr", {}, h("th", { scope: "row", title: name }, name), row.map(cell))),
    ),
    hidden > 0 && h("p.faint", {}, `${hidden} inactive, not shown`),
  ];
}

function findings({ findings, chance, titles }) {
  if (titles.length && !Object.keys(chance).length) return note("chance levels come with the audit, at the end of a run");
  const summary = h("summary", {}, `The audit of the last step has ${findings.length} warning${findings.length > 1 ? "s" : ""}`);
  return findings.length > 0 && h("details", {}, summary, h("ul", {}, findings.map((text) => h("li", {}, text))));
}
