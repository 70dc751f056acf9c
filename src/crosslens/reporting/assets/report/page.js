// Whatever comes from a run enters the page as a text node or an attribute, never as markup.
function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  if (classes.length) node.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else if (value != null && value !== false) node.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

const byId = (id) => document.getElementById(id);
const dot = (colour, title) => el("i.dot", { style: `background: ${colour}`, title });
const outcomeName = (outcome) => outcome === "unasked" ? "not yet asked" : outcome;
const countOf = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

// A page on disk may not fetch, so each piece of data is a script that calls `deliver`.
const browser = document.querySelector(".browser");
const pieces = new Map();
const delivered = new Map();

function deliver(name, value) {
  delivered.set(name, value);
}

function load(name) {
  if (!pieces.has(name)) {
    const src = `data/${browser.dataset.section}.${name}.js`;
    const arrival = (resolve, reject) => document.head.append(el("script", {
      src,
      onload: () => resolve(delivered.get(name)),
      onerror: () => reject(new Error(`${src} is missing. Copy the report's whole folder.`)),
    }));
    pieces.set(name, new Promise(arrival));
  }
  return pieces.get(name);
}

addEventListener("unhandledrejection", ({ reason }) => {
  browser.classList.add("reading");
  byId("question").replaceChildren(el("p.notice", {}, reason.message));
});
