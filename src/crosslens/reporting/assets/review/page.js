// What joins the parts: the address, news from other people, and the keyboard.
const POLL_MILLISECONDS = 1500;
const startsOnSample = $("sample").checked;
let mode = "";
let isStopped = false;

function setMode(name) {
  if (mode && name !== mode) $("search").value = "";
  document.body.dataset.mode = mode = name;
  [$("to-footage").ariaPressed, $("to-questions").ariaPressed] = [name === "footage", name === "questions"];
}

function draw() {
  const hasForm = editor.isOpen || !$("event").hidden;
  for (const control of document.querySelectorAll("nav button, #tabs button, #sample")) control.disabled = hasForm || Boolean(player.held);
  $("tabs").hidden = !state.scene;
  $("to-questions").textContent = `Questions (${state.items.length})`;
  if (mode === "footage") drawScene();
  if (mode === "questions") {
    drawQuestions();
    drawSheet();
  }
  drawTimeline();
  paint();
}

async function refresh() {
  const news = await ask(address("state", { since: state.version }));
  if (news.version) await applyNews(news);
}

async function applyNews(news) {
  const before = state.scene?.setups;
  Object.assign(state, news);
  if (before) await applySetups(before);
  draw();
}

// An answer is dropped if a step began meanwhile, since that step has newer news.
async function poll() {
  const { version } = state;
  const news = await ask(address("state", { since: version }));
  if (isStopped) say("");
  isStopped = false;
  if (!news.version || busy || version !== state.version) return;
  const shown = sheet;
  const fresh = shown && news.items.some(({ id }) => id === shown.id) && (await ask(address("question", { id: shown.id })));
  if (busy || version !== state.version || shown !== sheet) return;
  if (fresh && fresh.seen !== shown.seen && mode === "questions") {
    say(fresh.by ? `${fresh.by} has just ${fresh.status} this question.` : "This question has just changed.", "fixed");
    // Accepting what nobody has read yet would be a mistake, so changed words still conflict once.
    const words = ({ question, options, answer }) => JSON.stringify([question, options, answer]);
    sheet = words(fresh) === words(shown) || fresh.status !== "open" ? fresh : { ...fresh, seen: shown.seen };
  }
  await applyNews(news);
}

async function keepPolling() {
  if (!busy && !document.hidden) {
    await poll().catch((error) => ((isStopped = true), complain(error)));
    if (!busy && !player.playing && player.cameras.length) recordPlace(false, true);
  }
  setTimeout(keepPolling, POLL_MILLISECONDS);
}

function recordPlace(isMove, withTime = false) {
  const sample = $("sample").checked === startsOnSample ? "" : String($("sample").checked);
  const filters = mode === "footage" ? {} : { q: sheet?.id, status: $("status").value, sample };
  const values = { ...filters, search: $("search").value, t: withTime ? round(player.time) : "" };
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  const hash = `#${[mode === "footage" ? mode : sheet ? "" : mode, query].filter(Boolean).join("&")}`;
  const place = new URLSearchParams(location.hash.slice(1));
  const isThere = mode === "footage" ? place.has("footage") : place.get("q") === sheet?.id;
  if (hash !== location.hash) history[isMove && !isThere && location.hash ? "pushState" : "replaceState"](null, "", hash);
}

async function goToAddress() {
  const place = new URLSearchParams(location.hash.slice(1));
  const time = place.has("t") && Number.isFinite(+place.get("t")) ? +place.get("t") : undefined;
  const isFootage = state.scene && !place.has("q") && !place.has("questions");
  if (mode === "footage" && !isFootage) sheet = null;
  if (!isFootage && mode) setMode("questions");
  [$("search").value, $("status").value] = [place.get("search") ?? "", place.get("status") ?? ""];
  $("sample").checked = place.has("sample") ? place.get("sample") === "true" : startsOnSample;
  if (isFootage) return showFootage(time);
  const id = place.get("q");
  const isKnown = state.items.some((item) => item.id === id);
  if (id && !isKnown) say(`There is no question ${id}.`, "rejected");
  await showQuestion(isKnown ? id : (nextOpen() ?? listed()[0])?.id, time);
}

function showList(on) {
  document.body.classList.toggle("listing", on);
  $("open-list").ariaExpanded = on;
  if (on) revealInList();
}

const move = (by) => step(async () => {
  if (mode === "footage") return stepEvent(by);
  const [item] = following(by);
  if (item) await showQuestion(item.id);
});

function escape() {
  if (!$("conflict").hidden) $("yield").click();
  else if (editor.isOpen) $("cancel").click();
  else if (player.held) cancelHold();
  else if (!$("event").hidden || marking.start !== null) $("event-cancel").click();
  else if (player.enlarged) toggleEnlarged();
  showList(false);
  document.activeElement.blur();
}

function markEdge(edge) {
  if (openSpanForm()) setEdge(openSpanForm(), edge);
  else if (mode === "footage") (edge === "start" ? startEvent : endEvent)();
}

// Keys that no button stands for. Each gets whether Shift is down.
const KEYS = {
  j: (far) => seek(player.time - (far ? 10 : 1)),
  l: (far) => seek(player.time + (far ? 10 : 1)),
  "[": () => stepSent(-1),
  "]": () => stepSent(1),
  "<": () => changeSpeed(-1),
  ">": () => changeSpeed(1),
  z: toggleEnlarged,
  i: () => markEdge("start"),
  o: () => markEdge("end"),
  t: () => state.scene && $(mode === "footage" ? "to-questions" : "to-footage").click(),
  "/": () => (showList(true), $("search").focus()),
};
const MODE_KEYS = {
  questions: { e: (back) => playClue(back ? Math.max(clueAt, 0) - 1 : clueAt + 1) },
  footage: {
    h: () => toggleHold(player.chosen),
    f: () => $("undo").disabled || editEvent(),
    delete: () => $("undo").disabled || step(deleteEvent)(),
    "shift+arrowleft": () => nudge(player.chosen, -1),
    "shift+arrowright": () => nudge(player.chosen, 1),
  },
};

function findAction(event) {
  const [key, { target }] = [event.key === " " ? "space" : event.key.toLowerCase(), event];
  if (key === "escape") return escape;
  if (key === "enter" && (event.ctrlKey || event.metaKey) && editor.isOpen) return () => $("save").click();
  if (event.ctrlKey || event.metaKey || event.altKey) return null;
  if (target.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=range])")) return null;
  if (target.matches(".form input") && (key === "space" || key.startsWith("arrow"))) return null;
  if (key === "space" && target.matches("button, input[type=checkbox]")) return null;
  if (/^[1-9]$/.test(key)) return () => chooseCamera(player.cameras[key - 1] ?? player.chosen);
  const action = (event.shiftKey && MODE_KEYS[mode]?.[`shift+${key}`]) || MODE_KEYS[mode]?.[key] || KEYS[key];
  if (action) return event.repeat && !/^[jl[\]]$|^arrow/.test(key) ? () => {} : () => action(event.shiftKey);
  const control = [...document.querySelectorAll("[data-key]")].find((found) => found.dataset.key.split(" ").includes(key));
  if (!control || (mode === "footage" && control.closest(".for-questions"))) return null;
  return () => (!event.repeat || "repeats" in control.dataset) && control.click(); // a held key decides once
}

addEventListener("keydown", (event) => {
  const action = !$("help").open && !event.isComposing && findAction(event);
  if (!action) return;
  event.preventDefault();
  action();
});
// After a click, Space should play, and not press that button again.
addEventListener("click", ({ detail, target }) => detail && !target.closest(".form") && target.closest("button, [type=checkbox]")?.blur());
addEventListener("popstate", () => enqueue(goToAddress));
addEventListener("beforeunload", (event) => {
  const typed = editor.isOpen ? $("new-question").value : $("event").hidden ? "" : $("event-action").value;
  if (typed.trim()) event.preventDefault();
});

$("list").onclick = (event) => {
  const link = event.target.closest("a");
  if (!link || mode !== "questions" || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (editor.isOpen) return say("Save or cancel the open question first.", "rejected");
  showList(false);
  enqueue(() => showQuestion(new URLSearchParams(link.hash.slice(1)).get("q")));
};
$("previous").onclick = move(-1);
$("next").onclick = move(1);
$("undo").onclick = once(() => (mode === "footage" ? undoChange() : undoDecision()));
$("to-footage").onclick = step(() => showFootage(player.time));
$("to-questions").onclick = step(() => showQuestion((state.items.find(({ id }) => id === sheet?.id) ?? state.items[0])?.id));
$("search").oninput = () => (draw(), recordPlace(false));
$("search").onkeydown = (event) => {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.stopPropagation();
  $("search").blur();
  $("list").querySelector("a")?.click();
};
$("status").onchange = $("sample").onchange = () => enqueue(async () => {
  $("status").blur();
  const stays = editor.isOpen || listed().some(({ id }) => id === sheet?.id);
  await showQuestion(stays ? sheet?.id : (nextOpen() ?? listed()[0] ?? sheet)?.id);
});
$("name").value = names[0];
$("name").onfocus = () => $("name").select();
$("name").onchange = () => {
  names.unshift(($("name").value = $("name").value.trim() || names[0]));
  store("names", names);
  $("name").blur();
  draw();
};
$("open-list").onclick = () => showList(!document.body.classList.contains("listing"));
$("open-help").onclick = () => $("help").showModal();
$("close-help").onclick = () => $("help").close();

step(async () => {
  await refresh();
  await goToAddress();
})().then(keepPolling);
