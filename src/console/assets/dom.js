// Elements from plain values, and updates in place. Text only ever becomes a text node.

const HANDLERS = ["onclick", "onsubmit", "onchange", "oninput"];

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
  element.append(...rest.flat(Infinity).filter(isShown));
  return element;
}

/**
 * Makes `parent` hold `content`, keeping the nodes that stay, and with them the focus, the
 * selection and what has been typed. An element with `data-key` is only ever matched to its own.
 */
export function update(parent, content) {
  const wanted = [...h("div", content).childNodes];
  const keys = new Set(wanted.map(keyOf));
  for (const old of [...parent.children]) if (keyOf(old) && !keys.has(keyOf(old))) old.remove();
  wanted.forEach((next, index) => {
    const here = parent.childNodes[index] ?? null;
    if (here?.nodeName === next.nodeName && keyOf(here) === keyOf(next)) patch(here, next);
    else parent.insertBefore(next, here);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patch(old, next) {
  if (old instanceof Text) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) set(old, name, value);
  }
  for (const handler of HANDLERS) old[handler] = next[handler];
  update(old, [...next.childNodes]);
}

function set(element, name, value) {
  // The Content-Security-Policy forbids the attribute, and allows the object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

const isShown = (value) => value != null && value !== false;
const keyOf = (node) => node.dataset?.key;
