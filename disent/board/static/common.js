// Elements, requests and numbers. Names reach the page only as text nodes and attributes, never as markup.

const RETRY_MS = 1000;
const SVG_TAGS = new Set(["svg", "g", "circle", "line", "text"]);

/** h("p.note", {title: "…", onclick}, "text", child). Children that are null or false are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

/** Sets the children. Those that stay are not touched, so they keep the keyboard's focus and a drag goes on. */
export function fill(element, ...children) {
  const given = children.flat(Infinity).filter((child) => child != null && child !== false);
  const nodes = new Set(given.map((child) => (child instanceof Node ? child : new Text(child))));
  for (const old of [...element.childNodes]) if (!nodes.has(old)) old.remove();
  let next = element.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else element.insertBefore(node, next);
  }
  return element;
}

/** A function from keys to a thing for each. `make` is called only for keys that the last call did not have. */
export function kept(make) {
  let things = new Map();
  return (keys) => {
    things = new Map(keys.map((key) => [key, things.get(key) ?? make(key)]));
    return [...things.values()];
  };
}

/** A sentence in place of what cannot be shown. */
export function note(text) {
  return h("p.note", {}, text[0].toUpperCase() + text.slice(1).replace(/\.?$/, "."));
}

/** For a message that may begin with a name, which must keep its case. */
export function problem(lead, message) {
  return h("p.note.problem", { role: "status" }, `${lead}: ${message.replace(/\.?$/, ".")}`);
}

export const offline = h("p.offline", { role: "status", hidden: true }, "TensorBoard does not answer. Trying again…");

/** A request that gets no answer is repeated until it does, so nothing else need care whether the server is up. */
export async function ask(route, query = {}) {
  for (;;) {
    const response = await fetch(`${route}?${new URLSearchParams({ q: JSON.stringify(query) })}`).catch(() => null);
    const answer = await response?.json().catch(() => null); // a proxy answers in HTML for a server that is down
    offline.hidden = answer != null;
    if (answer && !response.ok) throw new Error(answer.error);
    if (answer) return answer;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** Runs `work` one call at a time. All calls that come meanwhile become one, so a drag never builds up a queue. */
export function latestOnly(work) {
  let busy = false;
  let again = false;
  return async () => {
    again = true;
    if (busy) return;
    busy = true;
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      busy = false;
    }
  };
}

/** Dims an element until `work` has ended, so that an old picture is never taken for the one that was asked for. */
export async function dimmed(element, work) {
  element.ariaBusy = "true";
  try {
    return await work;
  } finally {
    element.ariaBusy = "false";
  }
}

export function decimal(value, digits = 2) {
  if (typeof value !== "number") return "–";
  return value.toFixed(digits).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
}

export const whole = (number) => number.toLocaleString("en");
export const percent = (share) => `${100 * Math.min(Math.max(share, 0), 1)}%`;

/** What is unusual about a run, if anything. */
export function statusOf({ status, damaged }) {
  return [status !== "finished" && status, damaged && "damaged"].filter(Boolean).join(", ");
}

/** A latent's value as people say it: an angle in degrees, and a class by its name. */
export function reading({ kind, high, values, labels }, value) {
  if (kind === "periodic") return `${decimal((360 * value) / high, 0)}°`;
  return kind === "categorical" ? (labels[values.indexOf(value)] ?? decimal(value, 0)) : decimal(value);
}

/** A latent's name, and the factor that it follows. */
export function latentTitle({ name, factor, kl, active = true }) {
  return [
    h("strong", { title: name }, name),
    active ? factor && h("span.factor", { title: factor }, `~ ${factor}`) : h("span", {}, "inactive"),
    kl != null && h("span.faint", {}, `KL ${decimal(kl)}`),
  ];
}
