// What the runs recorded: scores, traversals and heat maps, under one step slider.

import { Card, View } from "./cards.js";
import { decimal, dimmed, fill, h, latentTitle, latestOnly, note, percent, problem, whole } from "./common.js";
import { place, slider } from "./controls.js";
import { change, state } from "./state.js";

const LEADING = 4; // scores that show until all are asked for
const SCORED_ON = { independent: ", on independent factors", held_out: ", on held-out images" };

export class ScoresView extends View {
  steps = [];
  element = h("div.recorded", {}, this.grid);
  slider = slider("Step", 0, (stop) => change({ step: stop === this.steps.length - 1 ? null : this.steps[stop] }));
  readout = h("output.numbers");
  everything = h("input", { type: "checkbox", onchange: () => change({ all_scores: this.everything.checked }) });
  controls = h("div.row.steps", {}, "Step", this.slider, this.readout, h("label", {}, this.everything, "All scores"));

  constructor() {
    super(ScoresCard);
  }

  draw() {
    const steps = this.cards.flatMap((card) => card.records?.history.map((entry) => entry.step) ?? []);
    this.steps = [...new Set(steps)].sort((a, b) => a - b);
    const stop = Math.max(this.steps.findLastIndex((step) => step <= (state.step ?? Infinity)), 0);
    Object.assign(this.slider, { max: Math.max(this.steps.length - 1, 0), disabled: this.steps.length < 2 });
    place(this.slider, stop, this.readout, this.steps.length ? whole(this.steps[stop]) : "–");
    this.everything.checked = state.all_scores;
    // Every card has a row for each score that any has, so that the rows line up.
    const titles = new Map(this.cards.flatMap((card) => card.records?.titles ?? []).map((one) => [one.key, one]));
    const rows = [...titles.values()].sort((a, b) => a.rank - b.rank).slice(0, state.all_scores ? undefined : LEADING);
    for (const card of this.cards) card.show(this.steps[stop] ?? 0, rows);
  }
}

class ScoresCard extends Card {
  source = "records"; // the key of the listing that changes with what it shows
  scores = h("div.scores");
  traversals = h("div.traversals");
  heatMap = h("div.heat");
  audit = h("div.audit");
  findings = h("details", {}, h("summary"), h("ul"));

  constructor(view) {
    super(view);
    this.element.append(this.scores, this.traversals, this.heatMap, this.audit);
  }

  load = latestOnly(async () => {
    try {
      this.records = await this.ask("validations");
      this.showAudit(this.records);
    } catch (error) {
      this.records = null;
      fill(this.scores, problem("It cannot be shown", error.message));
      [this.traversals, this.heatMap, this.audit].forEach((part) => fill(part));
    }
    this.entry = this.rows = null;
    this.view.draw();
  });

  showAudit({ findings, audited, audit_asked, titles }) {
    const [summary, list] = this.findings.children;
    fill(summary, `The audit of the last step has ${findings.length} warning${findings.length > 1 ? "s" : ""}`);
    fill(list, findings.map((text) => h("li", {}, text)));
    const coming = audit_asked && ["pending", "running"].includes(this.run.status);
    const text = coming ? "chance levels come with the audit, at the end of the run" : "it has no audit: disent evaluate gives one, with chance levels";
    fill(this.audit, findings.length > 0 && this.findings, titles.length > 0 && !audited && note(text));
  }

  /** The last validation up to `step`: runs need not validate at the same steps. */
  show(step, rows) {
    if (!this.records) return;
    const entry = this.records.history.findLast((one) => one.step <= step);
    if (entry === this.entry && JSON.stringify(rows) === this.rows) return;
    const moved = entry !== this.entry;
    Object.assign(this, { entry, rows: JSON.stringify(rows) });
    const failure = this.run.status === "failed" && problem("It failed", String(this.records.error));
    const poor = entry === this.records.history.at(-1) && this.records.poor_fit && h("p.note.problem", {}, this.records.poor_fit);
    const first = this.records.history[0];
    const missing = note(first ? `its first validation is at step ${whole(first.step)}` : "it has no validation so far");
    fill(this.scores, entry ? scores(entry, this.records, rows) : missing, failure, poor);
    if (!moved) return;
    if (entry?.heat) fill(this.heatMap, heatMap(entry.heat));
    this.drawPictures();
  }

  drawPictures = latestOnly(async () => {
    const { entry } = this;
    if (!entry) return [this.traversals, this.heatMap].forEach((part) => fill(part));
    const picture = (name) =>
      this.ask("picture", { name, step: entry.step })
        .then((found) => labelled(found, `${name.replace("_", " ")} of step ${entry.step}`))
        .catch((error) => problem("No picture", error.message));
    // Runs from before the history held the heat map's numbers have only its picture.
    const drawn = !entry.heat && Object.keys(entry.scores).length > 0 && dimmed(this.heatMap, picture("heat_map"));
    const [grid, map] = await Promise.all([dimmed(this.traversals, picture("grid")), drawn]);
    fill(this.traversals, h("h3", {}, "Traversals"), grid);
    if (!this.entry?.heat) fill(this.heatMap, map);
  });
}

function scores({ step, scores, diagnostics }, { titles, audited, chance, reasons, has_metrics, distribution }, shared) {
  // Every card has the same columns, with an audit or without, so that its bars can be compared with the others'.
  const columns = h("colgroup", {}, ["name", "bars", "value", "chance"].map((name) => h(`col.${name}`)));
  const scored = shared.map(({ key, title, meaning }) => [key, title, meaning, scores[key], chance[key]]);
  const absent = (key) => (titles.some((own) => own.key === key) ? "not at this step" : "not scored");
  const fit = "explained" in diagnostics ? fitRows(diagnostics) : [];
  const rows = (titles.length ? scored : fit).map(([key, title, meaning, value, level]) => {
    const bar = h("div.bar", {}, h("i", { style: `width: ${percent(value ?? 0)}` }));
    if (level != null) bar.append(h("b", { style: `left: ${percent(level)}` }));
    return h(
      "tr",
      { "data-score": key, title: value === null ? reasons[key] : `${title}${meaning && `: ${meaning}`}` },
      h("th", { scope: "row" }, title),
      value === undefined ? h("td.faint", {}, absent(key)) : h("td", {}, value > 1.001 ? null : bar),
      h("td.value", {}, decimal(value)),
      h("td.faint", {}, audited && decimal(level)),
    );
  });
  const heading = h("h3", {}, `Step ${whole(step)}`, SCORED_ON[distribution]);
  const head = h("tr", {}, h("th", { colspan: 3, title: heading.textContent }, heading), h("th.faint", {}, audited && "chance"));
  const facts = [
    fit.length > 0 && titles.length > 0 && `explained ${decimal(diagnostics.explained)} (PCA ${decimal(diagnostics.explained_pca)})`,
    `reconstruction ${decimal(diagnostics.reconstruction, 1)}`,
    diagnostics.reconstruction_seen != null && `${decimal(diagnostics.reconstruction_seen, 1)} on seen images`,
    diagnostics.kl != null && `KL ${decimal(diagnostics.kl, 1)}`,
    `${diagnostics.active} of ${diagnostics.kl_per_latent.length} latents active`,
  ];
  return [
    h("table.numbers", {}, columns, head, rows),
    !titles.length && note(has_metrics ? "no scores: its data has no factors" : "no scores: no metric was chosen"),
    h("p.faint", {}, facts.filter(Boolean).join(" · ")),
  ];
}

/** What stands in for the scores where there are none. */
function fitRows({ explained, explained_pca, explained_on, kl_per_latent }) {
  const images = explained_on === "held_out" ? "held-out" : "training";
  return [
    ["explained", "Variance explained", `the share that the model reconstructs, of the ${images} images`, explained],
    ["explained_pca", `by PCA, ${kl_per_latent.length} components`, "the same for a linear model with as many latents", explained_pca],
  ];
}

/** Each label stands in one box with its row of tiles, so no font or width can part them. */
async function labelled({ image, rows }, alt) {
  const walk = ({ name, kind, kl, factor, active, tiles }) =>
    h(
      "div.walk",
      { "data-kind": kind },
      h("p.title", {}, latentTitle({ name, factor, kl, active })),
      h("div.tiles", {}, tiles.map((src) => h("img", { src, alt: "" }))),
    );
  const columns = rows && Math.max(...rows.map(({ tiles }) => tiles.length));
  const element = rows ? h("div.grid", { role: "img", "aria-label": alt, style: `--columns: ${columns}` }, rows.map(walk)) : h("div", {}, h("img", { src: image, alt }));
  await Promise.all([...element.querySelectorAll("img")].map((picture) => picture.decode())); // so that a step does not flicker
  return element;
}

/** On one scale, from 0 to 1, for every run. */
function heatMap({ title, factors, rows, hidden }) {
  const cell = (share) =>
    h(share > 0.55 ? "td.strong" : share < 0.05 ? "td.faint" : "td", { style: `--share: ${percent(share)}` }, decimal(share));
  return [
    h("h3", {}, title),
    h(
      "table.numbers",
      {},
      h("tr", {}, h("td"), factors.map((name) => h("th", { scope: "col", title: name }, name))),
      rows.map(([name, row]) => h("tr", {}, h("th", { scope: "row", title: name }, name), row.map(cell))),
    ),
    hidden > 0 && h("p.faint", {}, `${hidden} inactive, not shown`),
  ];
}
