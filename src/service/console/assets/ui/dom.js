// Elements from plain values, and updates in place. Text only ever becomes a text node.

const HANDLERS = ["onclick", "onsubmit", "onchange", "oninput"];
/** These would reorder the text around them, such as the amount beside a merchant's name. */
const DIRECTION_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

/** `tag` may carry classes, as in `span.badge`. False and null props and children are left out. */
export function h(tag, ...rest) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length > 0) element.className = classes.join(" ");
  const props = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [prop, value] of Object.entries(props).filter(([, value]) => isShown(value))) {
    if (HANDLERS.includes(prop)) element[prop] = value;
    else set(element, prop, value === true ? "" : value);
  }
  element.append(...rest.flat(Infinity).filter(isShown).map(harmless));
  return element;
}

function harmless(child) {
  if (typeof child !== "string") return child;
  return child.replace(DIRECTION_CONTROLS, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
}

/**
 * Makes `parent` hold `content`, keeping the nodes that stay, and with them the focus, the
 * selection and what has been typed. An element with `data-key` is only ever matched to its own.
 */
export function update(parent, content) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = [...h("div", content).childNodes].map((next) => {
    const old = spare.get(identity(next))?.shift();
    return old ? patch(old, next) : next;
  });
  for (const old of [...spare.values()].flat()) old.remove();
  nodes.forEach((node, index) => {
    const here = parent.childNodes[index] ?? null;
    if (here !== node) parent.insertBefore(node, here);
  });
}

function patch(old, next) {
  if (old instanceof Text) {
    if (old.data !== next.data) old.data = next.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) set(old, name, value);
  }
  for (const handler of HANDLERS) old[handler] = next[handler];
  update(old, [...next.childNodes]);
  return old;
}

function set(element, name, value) {
  // The Content-Security-Policy forbids the attribute, and allows the object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

const isShown = (value) => value != null && value !== false;
const identity = (node) => `${node.nodeName} ${node.classList?.[0]} ${node.dataset?.key}`;
