// Elements, requests and numbers. Names reach the page only as text nodes and attributes, never as markup.

/** h("p.note", {title: "…", onclick}, "text", child). Children that are null or false are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** A sentence in place of what cannot be shown. */
export function note(text) {
  return h("p.note", {}, text[0].toUpperCase() + text.slice(1).replace(/\.?$/, "."));
}

/** For a message that may begin with a name, which must keep its case. */
export function problem(lead, message) {
  return h("p.note.problem", { role: "status" }, `${lead}: ${message.replace(/\.?$/, ".")}`);
}

export async function ask(route, query = {}) {
  const response = await fetch(`${route}?${new URLSearchParams({ q: JSON.stringify(query) })}`).catch(() => {
    throw new Error("TensorBoard does not answer");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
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

export function decimal(value, digits = 2) {
  if (typeof value !== "number") return "–";
  return value.toFixed(digits).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
}

export const whole = (number) => number.toLocaleString("en");
export const percent = (share) => `${100 * Math.min(Math.max(share, 0), 1)}%`;

/** Radio buttons drawn as one strip. `options` are [value, text] pairs. */
export function choice(label, options, onchoose) {
  const name = `choice-${(choice.made = (choice.made ?? 0) + 1)}`;
  const inputs = options.map(([value]) => h("input", { type: "radio", name, onchange: () => onchoose(value) }));
  const labels = options.map(([, text], at) => h("label", {}, inputs[at], h("span", {}, text)));
  return {
    element: h("div.choice", { role: "radiogroup", "aria-label": label }, labels),
    set: (value) => inputs.forEach((input, at) => (input.checked = options[at][0] === value)),
  };
}

/** A slider over the whole numbers from 0 to `last`. One that `wraps` goes on from its other end. */
export function slider(label, last, onmove, wraps = false) {
  const input = h("input", { type: "range", min: 0, max: last, step: 1, value: 0, "aria-label": label });
  input.addEventListener("input", () => onmove(input.valueAsNumber));
  if (!wraps) return input;

  const go = (stop) => {
    input.value = ((stop % (last + 1)) + last + 1) % (last + 1);
    onmove(input.valueAsNumber);
  };
  const follow = (event) => {
    const { left, width } = input.getBoundingClientRect();
    const thumb = parseFloat(getComputedStyle(input).getPropertyValue("--thumb"));
    go(Math.round(((event.clientX - left - thumb / 2) / (width - thumb)) * last));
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
