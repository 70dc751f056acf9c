// The form for fixing a question or writing one. An option keeps its tick wherever it is moved.
const editor = { isOpen: false, isNew: false, kind: "choice", seen: "", draft: null };
const NEW_SECONDS_EACH_WAY = 10;
const KINDS = {
  choice: ["One of the options"],
  multi: ["Several of the options"],
  order: ["An order of the options", "2->1->3"],
  interval: ["A span of time", "1:05-1:20"],
  moment: ["A moment", "1:05"],
  count: ["A count", "4"],
  number: ["A number", "2.5"],
  yes_no: ["Yes or no", "yes"],
  open: ["A few words"],
  description: ["A description"],
};
const optionRows = () => [...$("new-options").children];

function openEditor(isNew) {
  const blank = { question: "", kind: "choice", options: ["", "", "", ""], answer: "", rationale: "" };
  const given = isNew ? editor.draft ?? blank : sheet;
  Object.assign(editor, { isOpen: true, isNew, kind: given.kind, seen: sheet?.seen });
  $("editor-title").textContent = isNew ? "New question" : `Fix ${sheet.id}`;
  for (const field of ["question", "answer", "rationale"]) $(`new-${field}`).value = given[field];
  $("new-kind").replaceChildren(...state.kinds.map((kind) => new Option(KINDS[kind]?.[0] ?? kind, kind, false, kind === given.kind)));
  $("new-options").replaceChildren(...given.options.map((text, at) => makeOption(text, isLettered(given.kind) && given.answer.includes(letter(at)))));
  for (const part of $("editor").querySelectorAll(".for-new")) part.hidden = !isNew;
  if (isNew) {
    const [first, last] = extent();
    const span = [player.time - NEW_SECONDS_EACH_WAY, player.time + NEW_SECONDS_EACH_WAY].map((time) => clamp(time, first, last));
    fillSpan("new", ...span, playable().filter((camera) => isRunning(camera, player.time)));
    suggest("tasks", state.items.map((item) => item.task));
  }
  pauseAt(player.time);
  drawOptions();
  showForm("editor", "new-question");
}

function showForm(id, field) {
  $(id).hidden = false;
  say("");
  draw();
  $(field).focus();
}

function closeEditor() {
  if (editor.isNew) editor.draft = readEditor(); // Esc must not cost what was typed
  Object.assign(editor, { isOpen: false, isNew: false });
  marking.start = marking.edited = null;
  if (document.activeElement.closest(".form, #conflict")) document.activeElement.blur();
  $("editor").hidden = $("conflict").hidden = $("event").hidden = true;
  draw();
}

function makeOption(text = "", checked = false) {
  const tool = (sign, ariaLabel, work) => element("button", { ariaLabel, title: ariaLabel, tabIndex: -1, onclick: () => rearrange(work) }, sign);
  const field = element("textarea", { value: text, rows: 1 });
  const [up, down] = [() => row.previousElementSibling?.before(row), () => row.nextElementSibling?.after(row)];
  const tick = element("label", "", element("input", { name: "key", checked, type: editor.kind === "multi" ? "checkbox" : "radio" }), element("b", ""));
  const row = element("li", "", tick, field, tool("↑", "Move up (Alt+↑)", up), tool("↓", "Move down (Alt+↓)", down), tool("×", "Delete (Alt+Del)", () => row.remove()));
  field.onkeydown = (event) => {
    const work = event.altKey && { ArrowUp: up, ArrowDown: down, Delete: () => row.remove() }[event.key];
    if (event.altKey && event.key === "Enter") tick.click();
    if (work) rearrange(work);
    if (work || event.altKey) field.focus();
    if (work) event.preventDefault();
  };
  return row;
}

// An order's key numbers the options, so it is numbered anew when they move.
function rearrange(work) {
  const before = optionRows();
  work();
  const order = $("new-answer").value.match(/\d+/g)?.map((number) => before[number - 1]) ?? [];
  if (editor.kind === "order" && order.length && order.every(Boolean)) {
    $("new-answer").value = order.map((row) => optionRows().indexOf(row) + 1).filter(Boolean).join("->");
  }
  drawOptions();
}

function drawOptions() {
  const lettered = isLettered(editor.kind);
  $("options-field").hidden = !lettered && !(editor.kind === "order" && (editor.isNew || sheet.options.length));
  $("answer-field").hidden = lettered;
  $("new-answer").placeholder = KINDS[editor.kind]?.[1] ?? "";
  $("options-hint").textContent = lettered ? "Options. Tick what is right (Alt+Enter)." : "Options";
  optionRows().forEach((row, at) => {
    const label = lettered ? letter(at) : String(at + 1);
    Object.assign(row.querySelector("input"), { hidden: !lettered, type: editor.kind === "multi" ? "checkbox" : "radio", ariaLabel: `${label} is right` });
    row.querySelector("b").textContent = label;
    row.querySelector("textarea").ariaLabel = `Option ${label}`;
  });
}

function readEditor() {
  const rows = $("options-field").hidden ? [] : optionRows();
  const ticks = rows.flatMap((row, at) => (row.querySelector("input").checked ? [letter(at)] : []));
  return {
    question: $("new-question").value,
    kind: editor.kind,
    options: rows.map((row) => row.querySelector("textarea").value),
    answer: isLettered(editor.kind) ? ticks.join(",") : $("new-answer").value,
    rationale: $("new-rationale").value,
  };
}

function fillSpan(form, start, end, chosen) {
  [$(`${form}-start`).value, $(`${form}-end`).value] = [formatTime(start, 2), formatTime(end, 2)];
  const box = (camera) => element("input", { type: "checkbox", value: camera.name, checked: chosen.includes(camera), onchange: drawTimeline });
  $(`${form}-cameras`).replaceChildren(...playable().map((camera) => element("label", "", box(camera), camera.name)));
}

function readSpan(form) {
  const cameras = [...$(`${form}-cameras`).querySelectorAll(":checked")].map((box) => box.value);
  return { start: parseTime($(`${form}-start`).value), end: parseTime($(`${form}-end`).value), cameras };
}

const openSpanForm = () => (editor.isNew ? "new" : $("event").hidden ? null : "event");

// The part of a camera's lane that the open form, or an event that has only its start, covers.
function draftSpan(camera) {
  if (marking.start !== null) return camera === player.chosen && [marking.start, player.time].sort((a, b) => a - b);
  try {
    const { start, end, cameras } = openSpanForm() ? readSpan(openSpanForm()) : { cameras: [] };
    return cameras.includes(camera.name) && [start, end];
  } catch {
    return null; // a time is still being typed
  }
}

function setEdge(form, edge) {
  $(`${form}-${edge}`).value = formatTime(player.time, 2);
  drawTimeline();
}

async function saveEditor() {
  const isBlank = (row) => !row.querySelector("textarea").value.trim();
  if (!optionRows().every(isBlank)) rearrange(() => optionRows().filter(isBlank).forEach((row) => row.remove()));
  const fields = readEditor();
  if (!fields.question.trim()) throw new Error("Write the question.");
  if (isLettered(editor.kind) && !fields.answer && (editor.isNew || sheet.answer)) throw new Error("Tick the option that is right.");
  if (!fields.options.some((text) => text.trim())) fields.options = [];
  if (!editor.isNew) return decide("fix", { ...fields, seen: editor.seen });
  const about = mode === "questions" && sheet ? sheet.id : "";
  const { id } = await ask("decisions", { verb: "write", id: about, names, task: $("new-task").value, ...fields, ...readSpan("new") });
  closeEditor();
  editor.draft = null;
  await refresh();
  say(`Saved: ${id} is written.`, "written");
  if (mode === "questions") await showQuestion(id, player.time);
  else rememberUndo({ question: id });
}

$("fix").onclick = () => busy || openEditor(false);
$("write").onclick = () => (playable().length ? openEditor(true) : say("A new question needs footage that plays.", "rejected"));
$("save").onclick = once(saveEditor);
$("cancel").onclick = () => (say(editor.isNew ? "Not saved. Your words are kept for the next new question." : ""), closeEditor());
$("add-option").onclick = () => {
  $("new-options").append(makeOption());
  drawOptions();
  optionRows().at(-1).querySelector("textarea").focus();
};
$("new-kind").onchange = () => {
  editor.kind = $("new-kind").value;
  while (optionRows().length < 2) $("new-options").append(makeOption());
  drawOptions();
};
for (const form of ["new", "event"]) {
  for (const edge of ["start", "end"]) {
    $(`${form}-${edge}-now`).onclick = () => setEdge(form, edge);
    $(`${form}-${edge}`).oninput = drawTimeline;
  }
}
