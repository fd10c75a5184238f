// Everything that the user has chosen. It is kept in the address, so a reload, a new tab or a colleague sees the same.

const PREFIX = "p.latents."; // TensorBoard keeps a plugin's keys in the fragment under this name
const WRITE_MS = 200; // browsers limit how often an address may change
const { location, history } = window.parent;

const isRecord = (value) => value?.constructor === Object;
const areRecords = (value) => isRecord(value) && Object.values(value).every(isRecord);
const areImages = (value) => areRecords(value) && Object.values(value).every((image) => isRecord(image.factors ?? {}));

/** Each key's default, and a test of what an address may hold for it. */
const KEYS = {
  view: ["scores", (value) => ["scores", "sliders", "map"].includes(value)],
  runs: [null, Array.isArray], // null lets the server choose, so that the runs of a sweep appear as they start
  step: [null, Number.isInteger], // null follows new validations
  all_scores: [false, (value) => value === true],
  a: [{}, areImages], // dataset -> the `name` of a file or row, or else an `example`; and places along its `factors`
  b: [null, areImages],
  share: [0, (value) => typeof value === "number" && value >= 0 && value <= 1], // of the way from A to B
  latents: [{}, areRecords], // run -> column -> a value or "B"
  conditions: [{}, areRecords], // run -> name -> the label that the decoder is told
  maps: [{}, areRecords], // run -> `x`, `y` and `colour`
};
export const DEFAULTS = Object.fromEntries(Object.entries(KEYS).map(([key, [usual]]) => [key, usual]));

function read() {
  const given = new URLSearchParams(location.hash);
  const entries = Object.entries(KEYS).map(([key, [usual, valid]]) => {
    try {
      const value = JSON.parse(given.get(PREFIX + key));
      return [key, valid(value) ? value : usual];
    } catch {
      return [key, usual];
    }
  });
  return Object.fromEntries(entries);
}

function write(method = "replaceState") {
  clearTimeout(timer);
  const [tab, ...others] = location.hash.split("&").filter((part) => !part.startsWith(PREFIX));
  const own = Object.entries(state)
    .map(([key, value]) => [key, JSON.stringify(value)])
    .filter(([key, text]) => text !== JSON.stringify(DEFAULTS[key]))
    .map(([key, text]) => `${PREFIX}${key}=${encodeURIComponent(text).replace(/%(2C|2F|3A|5B|5D|7B|7D)/g, decodeURIComponent)}`);
  history[method](history.state, "", `${location.pathname}${location.search}${[tab || "#latents", ...others, ...own].join("&")}`);
  written = JSON.stringify(read());
  timer = null;
}

export const state = read();
let written = JSON.stringify(state);
let timer = null;
let listener = () => {};

export function change(changes) {
  Object.assign(state, changes);
  timer ??= setTimeout(write, WRITE_MS);
  listener(changes);
}

/** A change of view, from which the browser's Back returns. */
export function go(changes) {
  if (timer) write();
  change(changes);
  write("pushState");
}

/** One run's or one dataset's part of a key. */
export const partOf = (key, name) => (Object.hasOwn(state[key] ?? {}, name) ? state[key][name] : {});

/** The change that replaces that part. */
export function withPart(key, name, part) {
  const entries = Object.entries({ ...state[key], [name]: part });
  return { [key]: Object.fromEntries(entries.filter(([, own]) => Object.keys(own).length)) };
}

/** `onchange` hears of every change, also of Back and of an address that is pasted over this one. */
export function watch(onchange) {
  listener = onchange;
  const follow = () => {
    if (JSON.stringify(read()) !== written) change(read());
    written = JSON.stringify(read());
  };
  window.parent.addEventListener("hashchange", follow);
  window.addEventListener("pagehide", () => window.parent.removeEventListener("hashchange", follow));
}
