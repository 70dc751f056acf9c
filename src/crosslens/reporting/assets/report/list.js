// The list, its filters and the keys. The address holds the whole state, so any view is a link.

const PAGE = 100;
const MOST_CHOICES = 300;
const SIGNS = { right: "✓", wrong: "✕", scored: "%", unreadable: "?", truncated: "…", refused: "R", failed: "!", unjudged: "J", unasked: "–" };
const isNarrow = () => matchMedia("(max-width: 52rem)").matches;
const state = () => new URLSearchParams(location.hash.slice(1));
const isScored = (mark) => mark && !["failed", "unjudged", "unasked"].includes(mark[0]);
const isRight = (mark) => mark?.[0] === "right" || (mark?.[0] === "scored" && mark[3] >= 50);
const isMiss = (mark) => isScored(mark) && !isRight(mark);

// Each takes one run's [outcome, gap to the authors' rule, kind of error, partial credit], and the whole row.
const TESTS = new Map([
  ["split", ["runs disagree", (mark, row) => row.marks.some(isRight) && row.marks.some(isMiss)]],
  ["gained", ["right, unlike the first run", (mark, row) => isRight(mark) && isMiss(row.marks[0])]],
  ["lost", ["not right, unlike the first run", (mark, row) => isMiss(mark) && isRight(row.marks[0])]],
  ["more", ["the authors' rule marks it lower", (mark) => mark[1] > 0]],
  ["less", ["the authors' rule marks it higher", (mark) => mark[1] < 0]],
  ["disputed", ["differs between the runs", (mark, row) => row.isDisputed]],
  ["frames", ["has thumbnails", (mark, row) => row.hasFrames]],
]);

let index, rows, listed = [], filteredBy = null, drawn = [0, 0], turn = 0, listPlace = 0, isTyping = false;

// Each change is a step that Back undoes, unless it only goes on with the last one.
function go(changes, { keepHistory = true } = {}) {
  const next = state();
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  history[keepHistory ? "pushState" : "replaceState"](null, "", `#${next}`);
  update();
}

function addFilters() {
  const marks = rows.flatMap((row) => row.marks).filter(Boolean);
  const present = new Set(marks.map((mark) => mark[0]));
  for (const name of Object.keys(index.colours)) {
    if (present.has(name)) TESTS.set(name, [outcomeName(name), (mark) => mark[0] === name]);
  }
  for (const kind of new Set(marks.map((mark) => mark[2]).filter(Boolean))) {
    TESTS.set(`kind.${kind}`, [`error: ${kind}`, (mark) => mark[2] === kind]);
  }
  index.reasons.forEach(([text, ids], at) => {
    const members = new Set(ids);
    TESTS.set(`reason.${at}`, [`reason: ${text.slice(0, 80)}`, (mark, row) => !isScored(mark) && members.has(row.id)]);
  });
  byId("legend").append(...Object.keys(index.colours).filter((name) => present.has(name))
    .map((name) => el("span", {}, markView([name]), outcomeName(name))),
  ...marks.some((mark) => mark[3] !== null) ? [el("span", {}, "a number is the credit in %")] : []);
  byId("rotations").parentElement.hidden = !rows.some((row) => row.isCopy);
  const useful = [...TESTS].filter(([, [, test]]) => rows.some((row) => row.marks.some((mark) => mark && test(mark, row))));
  const outcomes = useful.map(([name, [text]]) => [name, text]).sort(([a], [b]) => present.has(b) - present.has(a));
  const select = (name, title, choices, least = 2) => choices.length >= least && choices.length <= MOST_CHOICES &&
    el("label", {}, el("span", {}, title),
      el("select", { name, onchange: ({ target }) => go({ [name]: target.value, q: null }) },
        el("option", { value: "" }, "any"), choices.map(([value, text]) => el("option", { value }, text))));
  const sorted = (values) => values.toSorted(new Intl.Collator("en", { numeric: true }).compare);
  byId("filters").append(el("div.selects", {},
    select("outcome", "outcome", outcomes, 1),
    select("run", "in run", index.runs.map(([name], run) => [String(run), name])),
    index.facets.map(([name, values]) => select(`by.${name}`, name, sorted(values).map((value) => [value, value])))));
  byId("filters").open = !isNarrow() && index.facets.length < 7;
}

const listable = (now) => now.has("rotations") ? rows : rows.filter((row) => !row.isCopy);

async function findRows(now) {
  const words = parseSearch(now.get("search") ?? "");
  const deep = words.length > 0 && now.has("replies");
  if (deep) {
    byId("count").textContent = "Searching the replies…";
    const chunks = Array.from({ length: Math.ceil(rows.length / index.chunk) }, (_, n) => load(`replies-${n}`));
    (await Promise.all(chunks)).flat().forEach(({ text, answers }, at) => {
      rows[at].said ??= [text, ...answers.flatMap((each) => [each?.reply, each?.reasoning])].join("\n").normalize();
    });
  }
  const [, test] = TESTS.get(now.get("outcome")) ?? [null, () => !now.has("outcome")];
  const wanted = index.facets.map(([name]) => now.get(`by.${name}`));
  const valuesOf = (row) => index.facets.map(([, values], at) => values[row.values[at]]);
  const mentions = (row, word) => {
    row.words ??= [row.id, row.text, row.options, ...valuesOf(row)].join("\n").normalize();
    return word.test(row.words) || (deep && word.test(row.said));
  };
  return listable(now).filter((row) =>
    wanted.every((value, at) => value === null || index.facets[at][1][row.values[at]] === value) &&
    (now.has("run") ? [row.marks[now.get("run")]] : row.marks).some((mark) => mark && test(mark, row)) &&
    words.every((word) => mentions(row, word)));
}

async function update() {
  const now = state(), mine = ++turn, id = now.get("q");
  now.delete("q");
  const wasReading = browser.matches(".reading");
  if (!wasReading) listPlace = scrollY;
  if (filteredBy !== String(now)) {
    const found = await findRows(now);
    if (mine !== turn) return;
    const isNew = filteredBy === null;
    [listed, filteredBy, drawn] = [found, String(now), [0, 0]];
    showFilters(now, isNew);
  }
  const row = id === null ? listed[0] : rows.find((each) => each.id === id);
  const at = listed.indexOf(row);
  if (!drawn[1] || (at >= 0 && (at < drawn[0] || at >= drawn[1]))) {
    const start = Math.max(0, at - PAGE / 2);
    drawList(start, start + PAGE);
    byId("list").scrollTop = 0;
  }
  browser.classList.toggle("reading", id !== null);
  if (wasReading && id === null && isNarrow()) returnToList();
  markCurrent(row);
  if (!row) {
    const why = id === null ? "No question passes these filters." : `There is no question ${id} in this report.`;
    return byId("question").replaceChildren(bar(null, -1), el("p.muted", {}, why));
  }
  const chunk = Math.floor(row.at / index.chunk);
  const pair = await Promise.all([load(`replies-${chunk}`), load(`prompts-${chunk}`)]);
  if (mine !== turn) return;
  const [details, asked] = pair.map((each) => each[row.at % index.chunk]);
  byId("question").replaceChildren(bar(row, at), el("div", {}, questionView(index, row, details, asked)));
  if (id !== null) scrollTo(0, 0);
}

function showFilters(now, isNew) {
  for (const select of document.querySelectorAll("#filters select")) select.value = now.get(select.name) ?? "";
  if (byId("search").value !== (now.get("search") ?? "")) byId("search").value = now.get("search");
  byId("replies").checked = now.has("replies");
  byId("rotations").checked = now.has("rotations");
  byId("clear").hidden = !String(now);
  const chosen = [...document.querySelectorAll("#filters select")].filter((select) => select.value)
    .map((select) => `${select.previousSibling.textContent}: ${select.selectedOptions[0].text}`);
  const ticked = [...document.querySelectorAll("#filters input:checked")].map((box) => box.parentElement.textContent.trim());
  document.querySelector("#filters summary").replaceChildren("Filters", ...[...chosen, ...ticked].map((text) => el("span.badge", {}, text)));
  if (chosen.length + ticked.length > 0 && isNew) byId("filters").open = true;
  const total = listable(now).length, part = listed.length < total ? `${listed.length.toLocaleString("en")} of ` : "";
  byId("count").textContent = part + countOf(total, "question") + (now.has("rotations") ? ", with rotations" : "");
}

// On a phone the list and the question take turns, so the list has to find its place again.
function returnToList() {
  scrollTo(0, listPlace);
  document.querySelector("#list [aria-current]")?.scrollIntoView({ block: "nearest" });
}

const markView = (mark, title) => el("i.mark", { style: mark && `--tone: ${index.colours[mark[0]]}`, title },
  mark && (mark[3] ?? SIGNS[mark[0]]));

function drawList(start, stop) {
  drawn = [start, stop];
  const more = (text, ...range) => el("li", {}, el("button.more", { onclick: () => { drawList(...range); } }, text));
  const item = (row) => {
    const target = state();
    target.set("q", row.id);
    const marks = row.marks.map((mark, run) => markView(mark, `${index.runs[run][0]}: ${mark ? outcomeName(mark[0]) : "not in this run"}`));
    return el("li", {}, el("a", { href: `#${target}`, "data-at": row.at },
      el("small", {}, el("span", {}, row.id), marks), el("span", {}, row.text.slice(0, 200))));
  };
  byId("list").replaceChildren(...[
    start > 0 && more("Show earlier", Math.max(0, start - PAGE), stop),
    ...listed.slice(start, stop).map(item),
    stop < listed.length && more("Show more", start, stop + PAGE),
  ].filter(Boolean));
}

function markCurrent(row) {
  document.querySelector("#list [aria-current]")?.removeAttribute("aria-current");
  const link = row && document.querySelector(`#list [data-at="${row.at}"]`);
  link?.setAttribute("aria-current", "true");
  if (state().has("q")) link?.scrollIntoView({ block: "nearest" });
}

function step(by) {
  const id = state().get("q");
  const next = listed[(id === null ? 0 : listed.findIndex((row) => row.id === id)) + by];
  if (next) go({ q: next.id }, { keepHistory: id === null });
}

function bar(row, at) {
  return el("div.steps", {},
    el("button.back", { onclick: () => go({ q: null }) }, "‹ List"),
    el("b", {}, row && el("a", { href: `#${new URLSearchParams({ q: row.id })}`, title: "A link to this question" }, row.id)),
    at >= 0 && [
      el("span.muted", {}, `${(at + 1).toLocaleString("en")} of ${listed.length.toLocaleString("en")}`),
      el("button", { onclick: () => step(-1), disabled: at === 0, "aria-label": "Previous question" }, "←"),
      el("button", { onclick: () => step(1), disabled: at === listed.length - 1, "aria-label": "Next question" }, "→"),
    ]);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("zoom").open) return;
  const { key, target } = event;
  if (target === byId("search")) {
    if (key !== "Enter" && key !== "ArrowDown") return;
    target.blur();
    go({ q: listed[0]?.id });
  } else if (target.matches("select")) return;
  else if (key === "/") byId("search").focus();
  else if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (target.closest(".film, pre")) return; // where arrows scroll
  else if (key === "ArrowRight" || key === "ArrowLeft") step(key === "ArrowRight" ? 1 : -1);
  else return;
  event.preventDefault();
}

load("index").then((loaded) => {
  index = loaded;
  rows = index.rows.map(([id, text, options, values, marks, hasFrames, isCopy, isDisputed], at) =>
    ({ id, text, options, values, marks, hasFrames, isCopy, isDisputed, at }));
  addFilters();
  byId("search").oninput = ({ target }) => {
    go({ search: target.value, q: null }, { keepHistory: !isTyping });
    isTyping = true;
  };
  byId("search").onblur = () => { isTyping = false; };
  for (const name of ["replies", "rotations"]) byId(name).onchange = ({ target }) => go({ [name]: target.checked && "1", q: null });
  history.scrollRestoration = "manual";
  byId("clear").onclick = () => { location.hash = ""; };
  addEventListener("hashchange", () => {
    isTyping = false;
    update();
  });
  addEventListener("keydown", onKey);
  return update();
});
