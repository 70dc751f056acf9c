// Raw footage: each camera's offset, and the events that people mark.
const marking = { start: null, edited: null, chosen: "" };
const undoable = stored("undoable", []);
const MOST_UNDOABLE = 500;

const cameraNamed = (name) => player.cameras.find((camera) => camera.name === name);
const setupOf = (name) => state.scene.setups.find((setup) => setup.name === name);
const tellEvent = ({ who, action }) => `${who} ${action}`.trim();
const round = (seconds) => +seconds.toFixed(3);

// All events on the shared clock, in order.
function allEvents() {
  return state.scene.markers.map(({ marker, by }) => {
    const { offset } = cameraNamed(marker.camera) ?? setupOf(marker.camera);
    return { marker, by, text: tellEvent(marker), key: JSON.stringify(marker), camera: marker.camera, start: marker.start + offset, end: marker.end + offset };
  }).sort((a, b) => a.start - b.start);
}

const listedEvents = () => allEvents().filter(({ text, camera, by }) => matchesSearch(text, camera, by));
const chosenEvent = () => allEvents().find(({ key }) => key === marking.chosen);

function eventMarks() {
  const mark = (event) => ({ ...event, event: true, label: event.marker.action, title: event.text, choose: () => showEvent(event) });
  return allEvents().map((event) => ({ ...mark(event), tone: event.key === marking.chosen ? "accepted" : "asked" }));
}

function drawScene() {
  const events = listedEvents();
  const links = events.map((event) => {
    const head = element("span", "head", element("b", "", formatSpan(event.start, event.end)), element("span", "badge", event.camera));
    const link = element("a", { href: `#footage&t=${round(event.start)}`, tabIndex: -1 }, head, element("span", "text", event.text));
    if (event.key !== marking.chosen) return Object.assign(link, { onclick: () => (showEvent(event), false) });
    link.append(element("span", "edit", "Edit ", element("kbd", "", "F")));
    return Object.assign(link, { onclick: () => (showList(false), editEvent(), false) });
  });
  const { scrollTop } = $("list");
  fillList(links, links[events.findIndex(({ key }) => key === marking.chosen)]);
  $("list").scrollTop = scrollTop;
  const total = state.scene.markers.length;
  $("found").textContent = total ? `${events.length < total ? `${events.length} of ` : ""}${count(total, "event")}` : "No events yet. Choose a camera, then press I where one starts and O where it ends.";
  $("mark").replaceChildren(...(marking.start === null ? ["Start an event ", element("kbd", "", "I")] : ["End it here ", element("kbd", "", "O")]));
  $("command").textContent = state.scene.command;
  // Drawing the fields anew would take from somebody the one that they are typing in.
  const drawn = JSON.stringify([state.scene.setups, player.held?.camera.name]);
  if (drawn !== $("cameras").dataset.drawn) {
    const focused = [...$("cameras").querySelectorAll("input, button")].indexOf(document.activeElement);
    $("cameras").replaceChildren(...state.scene.setups.map(drawSetup));
    $("cameras").querySelectorAll("input, button")[focused]?.focus();
    $("cameras").dataset.drawn = drawn;
  }
  markChosenSetup();
}

function drawSetup({ name, offset, fps, needs_fps }) {
  const field = (className, ariaLabel, value, read) => element("input", {
    className, ariaLabel, value, title: ariaLabel, autocomplete: "off",
    onchange: ({ target }) => changeSetup(name, () => read(target.value)),
    onkeydown: ({ key, target }) => {
      if (key === "Enter") target.blur();
    },
  });
  const button = (ariaLabel, text, onclick) => element("button", { ariaLabel, title: ariaLabel, onclick }, text);
  const isHeld = player.held?.camera.name === name;
  const rate = needs_fps && element("label", fps ? "rate" : "rate notice", "Frames a second ", field("", `Frame rate of ${name}`, fps ?? "", (text) => ({ fps: parseTime(text) })));
  return element(
    "div",
    { className: "setup", name },
    field("name", `Name of ${name}`, name, (text) => ({ name: text })),
    button(`Move ${name} a frame earlier`, "‹", () => nudge(cameraNamed(name), -1)),
    field("offset", `Offset of ${name}, in seconds`, offset, (text) => ({ offset: parseTime(text) })),
    button(`Move ${name} a frame later`, "›", () => nudge(cameraNamed(name), 1)),
    element("button", { className: isHeld ? "hold primary" : "hold", onclick: () => toggleHold(cameraNamed(name)) }, isHeld ? "Let go" : "Hold"),
    rate,
  );
}

function markChosenSetup() {
  for (const row of $("cameras").children) row.classList.toggle("chosen", row.name === player.chosen?.name);
}

function drawHeldOffset() {
  const { name, offset } = player.held.camera;
  [...$("cameras").children].find((row) => row.name === name).querySelector(".offset").value = round(offset);
}

// Bring the player in line with the manifest, which somebody else may have changed.
async function applySetups(before) {
  const shape = (setups) => JSON.stringify(setups.map(({ name, fps }) => [name, fps]));
  if (mode === "questions" && sheet) return;
  if (shape(before) !== shape(state.scene.setups)) return loadFootage("");
  for (const camera of player.cameras) if (camera !== player.held?.camera) camera.offset = setupOf(camera.name).offset;
  setView(view.start, view.length);
  seek(player.time);
}

function rememberUndo(entry) {
  undoable.push(entry);
  store("undoable", undoable.slice(-MOST_UNDOABLE));
}

async function change(before, after, told) {
  try {
    const made = await ask("changes", { by: names[0], before, after });
    rememberUndo({ before: made.after, after: made.before, told });
    say(`Saved: ${told}.`, "accepted");
    return made.after;
  } finally {
    $("cameras").dataset.drawn = state.version = ""; // a refused value must not stay on show
    await refresh();
  }
}

function changeSetup(name, fields, seen) {
  enqueue(() => {
    const before = seen ?? setupOf(name);
    const after = { ...before, ...fields(before) };
    return change(before, after, `${after.name} starts at ${round(after.offset)} s`);
  });
}

function nudge(camera, by) {
  if (camera?.video && !player.held) changeSetup(camera.name, ({ offset }) => ({ offset: offset + by / camera.fps }));
}

function toggleHold(camera) {
  const { held } = player;
  if (held) {
    const { name, offset } = held.camera;
    player.held = null;
    changeSetup(name, () => ({ offset }), held.setup);
  } else if (playable().length < 2) {
    say("There is no other camera to line it up with.", "rejected");
  } else if (!camera || !isRunning(camera, player.time)) {
    say("Go to a moment at which this camera has footage.", "rejected");
  } else {
    player.held = { camera, seconds: ownTime(camera), setup: setupOf(camera.name) };
    player.enlarged = false;
    chooseCamera(camera);
    say(`${camera.name} is held. Move the others to the same moment, then press H. Esc cancels.`);
  }
  draw();
}

function cancelHold() {
  player.held = null;
  $("cameras").dataset.drawn = "";
  say("");
  applySetups(state.scene.setups);
  draw();
}

function showEvent({ key, camera, start, end }) {
  marking.chosen = key;
  showList(false);
  chooseCamera(cameraNamed(camera) ?? player.chosen);
  pauseAt(start);
  setPlaying(end > start, end);
  draw();
  revealInList();
}

function stepEvent(by) {
  const events = by > 0 ? listedEvents() : listedEvents().toReversed();
  const at = events.findIndex(({ key }) => key === marking.chosen);
  const event = at >= 0 ? events[(at + 1) % events.length] : events.find(({ start }) => by * (start - player.time) > 0) ?? events[0];
  if (event) showEvent(event);
}

function startEvent() {
  if (player.held || !player.chosen) return;
  marking.start = player.time;
  say(`An event starts at ${formatTime(player.time)}. Go to its end, and press O.`);
  draw();
}

function endEvent() {
  if (player.held || !player.chosen) return;
  const [start, end] = [marking.start ?? player.time, player.time].sort((a, b) => a - b);
  openEvent(null, start, end, player.chosen);
}

function editEvent() {
  const event = chosenEvent();
  if (event) openEvent(event.marker, event.start, event.end, cameraNamed(event.camera));
}

function openEvent(edited, start, end, camera) {
  closeEditor();
  marking.edited = edited;
  pauseAt(player.time);
  $("event-title").textContent = edited ? "Edit the event" : "New event";
  [$("event-who").value, $("event-action").value] = [edited?.who ?? "", edited?.action ?? ""];
  $("event-delete").hidden = !edited;
  suggest("people", state.scene.markers.map(({ marker }) => marker.who));
  suggest("actions", state.scene.markers.map(({ marker }) => marker.action));
  fillSpan("event", start, end, [camera]);
  showForm("event", "event-who");
}

async function saveEvent() {
  const [{ start, end, cameras }, who, action] = [readSpan("event"), $("event-who").value, $("event-action").value];
  if (!cameras.length) throw new Error("Tick each camera that shows it.");
  if (end < start) throw new Error("The event ends before it starts.");
  const markers = cameras.map(cameraNamed).map((camera) => {
    const { name, offset, duration } = camera;
    if (!recordedSpans(camera).some(([first, last]) => first <= end && start < last)) throw new Error(`${name} has no footage then.`);
    return { camera: name, who, action, start: clamp(start - offset, 0, duration), end: clamp(end - offset, 0, duration) };
  });
  const [saved] = await change(marking.edited ? [marking.edited] : [], markers, tellEvent({ who, action }));
  marking.chosen = JSON.stringify(saved);
  closeEditor();
  revealInList();
}

async function deleteEvent() {
  const marker = marking.edited ?? chosenEvent()?.marker;
  if (!marker) return;
  await change([marker], [], `deleting “${tellEvent(marker)}”`);
  closeEditor();
}

async function undoChange() {
  const entry = undoable.pop();
  store("undoable", undoable);
  if (!entry) return say("You have nothing to undo.");
  const { question, before, after, told } = entry;
  await (question ? ask("decisions", { verb: "undo", id: question, names }) : ask("changes", { by: names[0], before, after }));
  await refresh();
  say(`Undid: ${told ?? `your last step on ${question}`}.`);
}

async function showFootage(time) {
  const isLoaded = (mode === "footage" || !sheet) && player.cameras.length;
  const isMove = mode !== "footage";
  closeEditor();
  setMode("footage");
  draw();
  if (!isLoaded) loadFootage("", time).catch(complain);
  else if (time !== undefined) pauseAt(time);
  recordPlace(isMove);
}

$("mark").onclick = () => (marking.start === null ? startEvent() : endEvent());
$("event-save").onclick = once(saveEvent);
$("event-delete").onclick = once(deleteEvent);
$("event-cancel").onclick = () => (say(""), closeEditor());
$("event").onkeydown = ({ key, target, isComposing }) => {
  if (key === "Enter" && !isComposing && target.matches("input")) $("event-save").click();
};
