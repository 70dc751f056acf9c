// Text reaches the page through `append` and `textContent` alone, so it is never markup.
const $ = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const letter = (at) => String.fromCharCode(65 + at);
const stored = (name, otherwise) => JSON.parse(sessionStorage.getItem(location.pathname + name)) ?? otherwise;
const store = (name, value) => sessionStorage.setItem(location.pathname + name, JSON.stringify(value));

// What the server last said of the folder.
const state = { version: "", items: [], kinds: [], estimate: null, scene: null };
// Each tab is a person of its own until it is given a name. The present name comes first.
const names = stored("names", [`Reviewer ${Math.random().toString(36).slice(2, 6)}`]);
store("names", names);
let busy = false;

// `properties` may be just a class name.
function element(tag, properties, ...children) {
  const given = typeof properties === "string" ? { className: properties } : properties;
  const made = Object.assign(document.createElement(tag), given);
  made.append(...children.filter(Boolean));
  return made;
}

async function ask(address, body) {
  const response = await fetch(address, body && { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new Error("The review has stopped. Start it again, and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const address = (name, values) => `${name}?${new URLSearchParams(values)}`;

function say(text, tone = "") {
  Object.assign($("message"), { textContent: text, className: tone });
}

const complain = (error) => say(error.message, "rejected");

// One step at a time, so that neither a second key press nor the second half of a double click
// can decide on a question that nobody has read.
const step = (work) => async (event) => {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  try {
    await work(event);
  } catch (error) {
    complain(error);
  }
  document.body.ariaBusy = busy = false;
};
const once = (work) => (event) => event?.detail > 1 || step(work)(event);

// Changes that must not be dropped, such as a typed offset, wait for their turn.
let queue = Promise.resolve();
function enqueue(work) {
  queue = queue.then(async () => {
    while (busy) await new Promise((resume) => setTimeout(resume, 10));
    await step(work)();
  });
}

function formatTime(seconds, digits = 1) {
  const whole = +Math.abs(seconds).toFixed(digits);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const rest = (whole % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  const start = hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes;
  return `${seconds < 0 && whole ? "-" : ""}${start}:${rest}`;
}

const formatSpan = (start, end) => [...new Set([formatTime(start), formatTime(end)])].join("–");

function parseTime(text) {
  const parts = /^([-+]?)((?:\d+:){0,2}(?:\d+\.?\d*|\.\d+)) ?s?$/.exec(text.trim().replace(",", ".").replace("−", "-"));
  if (!parts) throw new Error(`“${text}” is not a time. Write seconds (65.5) or m:ss (1:05.5).`);
  return (parts[1] === "-" ? -1 : 1) * parts[2].split(":").reduce((sum, part) => 60 * sum + +part, 0);
}

function matchesSearch(...texts) {
  const text = texts.join(" ").toLowerCase();
  const terms = $("search").value.toLowerCase().match(/"[^"]+"|[^\s"]+/g) ?? [];
  return terms.every((term) => text.includes(term.replaceAll('"', "")));
}

function fillList(entries, chosen) {
  const list = $("list");
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  // Entries that stay are left in place, so that the list does not jump.
  const wanted = new Set(entries);
  for (const old of [...list.children]) if (!wanted.has(old)) old.remove();
  let next = list.firstElementChild;
  for (const entry of entries) {
    if (entry === next) next = next.nextElementSibling;
    else list.insertBefore(entry, next);
  }
  chosen?.setAttribute("aria-current", "true");
}

const revealInList = () => $("list").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
const suggest = (id, texts) => $(id).replaceChildren(...[...new Set(texts)].filter(Boolean).map((text) => new Option(text)));
