// The list of questions, the one in view with its evidence, and decisions on it.
const VERDICTS = ["accepted", "fixed", "rejected", "written"];
const SIGNS = { accepted: "✓", fixed: "✎", rejected: "✕", written: "+" };
const VERBS = { accept: "Accept it", fix: "Save my fix", reject: "Reject it" };
const LEAD_IN_SECONDS = 0.5;
const entries = new Map(); // the list's links, by what they show
let listReach = 100; // how far the list runs each way from the question in view
let sheet = null;
let clueAt = -1;

const isLettered = (kind) => ["choice", "multi"].includes(kind);
const isKey = (option) => isLettered(sheet.kind) && sheet.answer.includes(option);
const tellStatus = (status) => (status === "open" ? "not reviewed" : status);
const tellWho = (by) => (names.includes(by) ? "you" : by);
const inScope = () => state.items.filter((item) => item.sampled || !$("sample").checked);

function listed() {
  const wanted = $("status").value;
  const hasStatus = (item) => !wanted || item.status === wanted || (wanted === "disputed" && item.disputed);
  return inScope().filter((item) => hasStatus(item) && matchesSearch(item.id, item.task, item.question, item.options, tellStatus(item.status), item.by));
}

// The listed questions in turn from the one in view, which may itself have left the list.
function following(by = 1) {
  const [shown, all] = [new Set(listed()), by > 0 ? state.items : state.items.toReversed()];
  const at = all.findIndex((item) => item.id === sheet?.id);
  return [...all.slice(at + 1), ...all.slice(0, at + 1)].filter((item) => shown.has(item));
}

const nextOpen = () => following().find((item) => item.status === "open");

function makeEntry({ id, status, question, disputed }) {
  const key = JSON.stringify([id, status, question, disputed]);
  if (!entries.has(key)) {
    const sign = (className, title, text) => element("span", { className: `badge ${className}`, title, ariaLabel: title, role: "img" }, text);
    const badge = status !== "open" ? sign(status, status, SIGNS[status]) : disputed && sign("fixed", "The model disagrees", "!");
    const head = element("span", "head", element("b", "", id), badge);
    entries.set(key, element("a", { href: `#${new URLSearchParams({ q: id })}`, tabIndex: -1 }, head, element("span", "text", question)));
  }
  return entries.get(key);
}

function drawQuestions() {
  const [shown, scope] = [listed(), inScope()];
  const current = shown.find((item) => item.id === sheet?.id);
  const from = Math.max(0, 50 * Math.floor(shown.indexOf(current) / 50) - listReach);
  const near = shown.slice(from, from + 2 * listReach + 50);
  const more = (number) => (number ? [element("button", { onclick: () => ((listReach *= 2), draw()) }, `${number.toLocaleString("en")} more`)] : []);
  fillList([...more(from), ...near.map(makeEntry), ...more(shown.length - from - near.length)], current && makeEntry(current));
  $("found").textContent = `${shown.length < state.items.length ? `${shown.length} of ` : ""}${count(state.items.length, "question")}`;
  $("status").querySelector("[value=disputed]").hidden = !state.items.some((item) => item.disputed);

  const counts = VERDICTS.map((status) => [status, scope.filter((item) => item.status === status).length]);
  const done = counts.reduce((sum, [, number]) => sum + number, 0);
  const parts = counts.filter(([, number]) => number).map(([status, number]) => `${number} ${status}`);
  $("tally").textContent = `${done} of ${scope.length} reviewed${done ? ": " : ""}${parts.join(", ")}`;
  $("meter").replaceChildren(...counts.map(([status, number]) => element("span", { className: status, style: `width: ${(100 * number) / scope.length || 0}%` })));

  $("estimate").hidden = !state.estimate || !$("sample").checked;
  if (!state.estimate) return;
  const { share, low, high, size } = state.estimate;
  const percent = (part) => `${Math.round(100 * part)}%`;
  $("estimate").textContent = `The sample is done. Review fixed or rejected ${Math.round(share * size)} of its ${count(size, "question")}, `
    + `so about ${percent(share)} of all are wrong (95% interval: ${percent(low)} to ${percent(high)}).`;
}

function drawSheet() {
  $("sheet").hidden = $("evidence").hidden = !sheet || editor.isNew;
  $("sheet").hidden ||= editor.isOpen;
  $("empty").hidden = Boolean(sheet) || editor.isOpen;
  $("empty").textContent = state.items.length ? "No question fits this search." : "There are no questions yet. Go to a moment worth asking about, and press N or New.";
  for (const id of ["accept", "fix", "reject", "show-sent"]) $(id).disabled = !sheet || (editor.isOpen && id !== "show-sent");
  if (!sheet) return;
  $("about").replaceChildren(...[
    element("a", { className: "id", href: `#${new URLSearchParams({ q: sheet.id })}` }, sheet.id),
    element("span", "badge", sheet.task),
    sheet.model_labelled && element("span", "badge fixed", "model-labelled"),
    element("span", `badge ${sheet.status}`, tellStatus(sheet.status), sheet.by && ` by ${tellWho(sheet.by)}`),
  ].filter(Boolean));
  $("question").textContent = sheet.question;
  $("options").replaceChildren(...sheet.options.map(drawOption));
  $("answer").hidden = isLettered(sheet.kind) && Boolean(sheet.answer);
  $("answer").replaceChildren(...(sheet.answer ? [element("b", "", "Answer: "), sheet.answer] : ["It has no key."]));
  $("check").className = sheet.warning ? "notice" : "muted";
  $("check").textContent = sheet.warning || (sheet.is_sound ? "✓ The annotations give this key." : "");
  drawEvidence();
}

function drawOption(text, at) {
  const label = isLettered(sheet.kind) ? letter(at) : String(at + 1);
  const clues = sheet.clues.filter((clue) => clue.option === label);
  const times = clues.slice(0, 3).map((clue) => formatSpan(clue.start, clue.end)).join(", ");
  const note = [isKey(label) ? "the answer" : sheet.reasons[at], times].filter(Boolean).join(" · ");
  const made = element("li", isKey(label) ? "accepted" : "", element("b", "", label), element("span", "", text, element("small", "", note)));
  if (clues.length) Object.assign(made, { title: "Play its evidence", onclick: () => playClue(sheet.clues.indexOf(clues[0])) });
  return made;
}

const toneOf = ({ option }) => (!option ? "asked" : isKey(option) ? "accepted" : "wrong");

function tellFrames({ camera: name, start, end }) {
  const cameras = player.cameras.filter((camera) => camera.sent && (!name || camera.name === name));
  if (!player.cameras.some((camera) => camera.sent)) return "";
  const slack = (fps) => 2 * ROUNDING + (end > start ? 0 : 1 / fps); // an instant is on its nearest frame
  const within = ({ sent, fps }) => new Set(sent.filter((time) => start - slack(fps) <= time && time <= end + slack(fps))).size;
  const frames = Math.max(0, ...cameras.map(within));
  if (cameras.length && cameras.every(({ shown }) => start >= shown.at(-1)[1])) return "after the question's footage";
  if (cameras.length && cameras.every(({ shown }) => end <= shown[0][0] && start < shown[0][0])) return "before the question's footage";
  return frames ? `on ${count(frames, "frame")}` : "on none of the model's frames";
}

function drawEvidence() {
  $("clues").replaceChildren(...sheet.clues.map((clue, at) => {
    const where = [formatSpan(clue.start, clue.end), clue.camera, tellFrames(clue)].filter(Boolean).join(" · ");
    const properties = { className: "clue", ariaCurrent: at === clueAt, onclick: () => playClue(at) };
    return element("button", properties, element("b", `mark ${toneOf(clue)}`, clue.option), element("span", "", clue.text, element("small", "", where)));
  }));
  const history = sheet.history.map(({ verdict, by, time }) => {
    const when = new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    return `${verdict}${by && ` by ${tellWho(by)}`}, ${when}`;
  });
  const isOwn = sheet.status !== "open" && (!sheet.by || names.includes(sheet.by));
  const images = sheet.references && `It has ${sheet.references}, which are among the model's frames (M).`;
  const problems = player.cameras.map((camera) => camera.problem).filter(Boolean).slice(0, 3);
  const notes = [["Not playing", problems.join("\n")], ["Reference images", images], ["Distances", sheet.distances.join("\n")], ...sheet.notes, ["Decisions", history.join("\n")]];
  $("notes").replaceChildren(...notes.filter(([, text]) => text).flatMap(([name, text]) => [element("dt", "", name), element("dd", "", text)]));
  if (isOwn) $("notes").append(element("dd", "", element("button", { id: "take-back", onclick: once(() => undoDecision(sheet.id)) }, "Take the last one back")));
  $("evidence").hidden ||= !sheet.clues.length && !$("notes").children.length;
}

function clueMarks() {
  const clues = editor.isNew ? [] : sheet?.clues ?? [];
  return clues.map((clue, at) => ({ ...clue, label: clue.option, title: clue.text, tone: toneOf(clue), choose: () => playClue(at) }));
}

function playClue(at) {
  if (!sheet?.clues.length) return;
  clueAt = (at + sheet.clues.length) % sheet.clues.length;
  const { camera, start, end } = sheet.clues[clueAt];
  showSent(false);
  chooseCamera(player.cameras.find(({ name }) => name === camera) ?? player.chosen);
  pauseAt(end > start ? start - LEAD_IN_SECONDS : start);
  if (end > start) setPlaying(true, end);
  drawEvidence();
  $("stage").scrollIntoView({ block: "nearest" });
}

async function showQuestion(id, time) {
  const isSame = id === sheet?.id && mode === "questions";
  sheet = id === undefined ? null : await ask(address("question", { id }));
  setMode("questions");
  if (!isSame) {
    clueAt = -1;
    closeEditor();
    loadFootage(sheet?.id ?? "", time).catch(complain);
    $("side").scrollTop = 0;
    scrollTo(0, 0);
  }
  draw();
  revealInList();
  recordPlace(!isSame);
}

// Opening long videos takes a while, during which the question can already be read.
async function loadFootage(id, time) {
  const ticket = (player.ticket = Symbol());
  const kept = id ? undefined : player.time;
  setPlaying(false);
  player.isOpening = Boolean(id || state.scene);
  setCameras([]);
  showSent(false);
  $("stage").append(element("p", "muted", player.isOpening ? "Opening the videos…" : ""));
  if (!player.isOpening) return;
  const { cameras, boxes } = await ask(address("footage", { id }));
  if (ticket !== player.ticket) return;
  player.isOpening = false;
  const clues = id ? sheet.clues.filter((clue) => toneOf(clue) !== "wrong") : [];
  const times = [...cameras.flatMap((camera) => camera.shown ?? []).flat(), ...clues.flatMap(({ start, end }) => [start, end])];
  const [start, end] = [Math.min(...times), Math.max(...times)];
  const first = clues.find((clue) => isKey(clue.option || "-")) ?? clues[0];
  player.time = time ?? kept ?? first?.start ?? (times.length ? start : 0);
  player.chosen = { name: first?.camera ?? player.chosen?.name };
  setCameras(cameras, boxes);
  if (times.length) setView(start - 0.04 * (end - start), 1.08 * (end - start));
  else setView(player.time - 60, 120);
  seek(player.time);
  draw();
  const warning = cameras.find((camera) => camera.warning)?.warning;
  if (warning) say(warning, "rejected");
  if (id && !cameras.length) await showSent(true);
}

async function showSent(on) {
  if (on === !$("sent").hidden) return;
  [$("sent").hidden, $("stage").hidden, $("show-sent").ariaPressed] = [!on, on, on];
  if (!on) return;
  const { id } = sheet;
  setPlaying(false);
  $("sent").replaceChildren(element("p", "muted", "Decoding frames…"));
  const strips = await ask(address("sent", { id }));
  if (id !== sheet?.id) return;
  $("sent").replaceChildren(...strips.flatMap(({ name, frames, problem }) => [
    element("h3", "", `${name} `, element("small", "muted", count(frames.length, "frame"))),
    problem ? element("p", "notice", problem) : element("div", "strip", ...frames.map((frame) => drawSentFrame(frame, name))),
  ]));
}

function drawSentFrame({ source, seconds }, name) {
  const time = seconds === null ? "" : formatTime(seconds, 2);
  const made = element("button", { title: "Show at the size sent" }, element("img", { src: source, alt: `${name} ${time}` }), element("span", "", time));
  made.onclick = () => {
    made.classList.toggle("large");
    if (time) pauseAt(seconds);
  };
  return made;
}

async function decide(verb, fields = {}) {
  const { id, seen } = sheet;
  const { status, conflict } = await ask("decisions", { verb, id, seen, names, ...fields });
  await refresh();
  if (conflict) return showConflict(verb, fields);
  closeEditor();
  const coming = nextOpen();
  say(`Saved: ${id} is ${status}.${coming ? "" : " Every question here is reviewed."}`, status);
  await showQuestion(coming?.id ?? id);
}

async function showConflict(verb, fields) {
  sheet = await ask(address("question", { id: sheet.id }));
  const what = sheet.status === "open" ? "This question changed after it was shown." : `${sheet.by || "Somebody"} has ${sheet.status} this question.`;
  const theirs = editor.isOpen ? `\nIt now reads: ${[sheet.question, ...sheet.options].join(" | ")} (answer: ${sheet.answer})` : "";
  $("conflict-text").textContent = `${what} Yours is not saved.${theirs}`;
  $("overrule").textContent = `${VERBS[verb]} anyway`;
  $("overrule").onclick = once(() => decide(verb, { ...(verb === "fix" ? readEditor() : fields), seen: sheet.seen, overrule: true }));
  $("conflict").hidden = false;
  say("");
  draw();
  $("conflict").scrollIntoView({ block: "nearest" });
  $("yield").focus();
}

async function undoDecision(chosen = "") {
  const { id } = await ask("decisions", { verb: "undo", id: chosen, names });
  if (!id) return say("You have nothing to undo.");
  await refresh();
  say(`Undid your last step on ${id}.`);
  const item = state.items.find((other) => other.id === id);
  $("sample").checked &&= item?.sampled ?? true;
  await showQuestion((item ?? following()[0])?.id);
}

$("accept").onclick = once(() => decide("accept"));
$("reject").onclick = once(() => decide("reject"));
$("yield").onclick = () => closeEditor();
$("show-sent").onclick = () => showSent($("sent").hidden).catch(complain);
