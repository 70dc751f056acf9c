// One clock drives all cameras. It moves only when each has its frame, so they cannot drift apart.
const player = {
  cameras: [],
  boxes: [],
  marks: [], // the evidence or events, as the timeline last drew them
  time: 0,
  isOpening: true,
  playing: false,
  stopAt: Infinity,
  chosen: null,
  enlarged: false,
  held: null, // a camera that keeps its frame while the clock moves, which changes its offset
};
const SIDES = [320, 480, 640, 960, 1280, 1920, 3840];
const TILE_GAP = 6;
let lastTick, idleTimer;

const playable = () => player.cameras.filter((camera) => camera.video);
const onStage = () => (player.enlarged && player.chosen ? [player.chosen] : player.cameras);
const gapAt = ({ gaps, offset }, time) => gaps.find(([start, end]) => start <= time - offset + ROUNDING && time - offset + ROUNDING < end);
const isRunning = (camera, time) => camera.video && time >= camera.offset - ROUNDING && time < camera.offset + camera.duration && !gapAt(camera, time);
const ownTime = (camera, time = player.time) => (camera === player.held?.camera ? player.held.seconds : Math.max(time - camera.offset, 0));
const isMoving = (camera) => player.playing && camera !== player.held?.camera;
const playRate = () => (onStage().length > 6 ? 8 : 15) / $("speed").value;

function extent() {
  const cameras = playable().filter((camera) => camera !== player.held?.camera);
  // With no video at hand, the timeline still shows when the evidence is.
  if (!cameras.length) return [0, Math.max(1, ...(sheet?.clues ?? []).map(({ end }) => end + 1))];
  return [Math.min(...cameras.map((c) => c.offset)), Math.max(...cameras.map((c) => c.offset + c.duration)) - 2 * ROUNDING];
}

function setCameras(cameras, boxes = []) {
  const chosen = player.chosen?.name;
  Object.assign(player, { cameras, boxes, held: null });
  $("stage").replaceChildren(...cameras.map(makeTile));
  chooseCamera(cameras.find((camera) => camera.name === chosen) ?? cameras[0]);
}

function makeTile(camera, at) {
  camera.canvas = element("canvas", { role: "img", ariaLabel: camera.name, width: 1, height: 1 });
  camera.overlay = element("div", "overlay");
  camera.note = element("p", "note");
  camera.told = element("p", "told");
  camera.badge = element("span", "gets");
  const number = at < 9 && element("kbd", "", String(at + 1));
  const caption = element("figcaption", { title: camera.file }, number, camera.name, camera.badge);
  camera.tile = element("figure", "tile", camera.canvas, camera.overlay, camera.note, camera.told, caption);
  camera.tile.style.aspectRatio = camera.shape = camera.video ? camera.width / camera.height : 16 / 9;
  camera.tile.onclick = () => chooseCamera(camera);
  camera.tile.ondblclick = toggleEnlarged;
  return camera.tile;
}

function chooseCamera(camera) {
  player.chosen = camera;
  for (const other of player.cameras) other.tile.classList.toggle("chosen", other === camera);
  arrangeTiles();
  drawTimeline();
  markChosenSetup();
  const lane = $("lanes").querySelector(".chosen");
  if (lane) $("lanes").scrollTop = lane.offsetTop - $("lanes").offsetTop - $("lanes").clientHeight / 3;
}

function toggleEnlarged() {
  player.enlarged = !player.enlarged;
  arrangeTiles();
}

// Give all tiles the greatest height at which their rows fit the stage.
function arrangeTiles() {
  const [shown, { clientWidth: width, clientHeight }] = [onStage(), $("stage")];
  const room = parseFloat(getComputedStyle($("stage")).maxHeight) || clientHeight; // on a phone it is as high as its tiles
  const fits = (height) => {
    let [rows, used] = [1, 0];
    for (const { shape } of shown) {
      if (shape * height > width) return false;
      if (used + shape * height > width) [rows, used] = [rows + 1, 0];
      used += shape * height + TILE_GAP;
    }
    return rows * (height + TILE_GAP) - TILE_GAP <= room;
  };
  let height = room;
  while (height > 48 && !fits(height + 1)) height -= 2;
  for (const camera of player.cameras) {
    camera.tile.hidden = !shown.includes(camera);
    camera.tile.style.height = `${height}px`;
    const pixels = Math.min(Math.max(camera.shape, 1) * height * devicePixelRatio, Math.max(camera.width, camera.height));
    camera.side = SIDES.find((side) => side >= pixels) ?? SIDES.at(-1);
  }
  paint();
}

function seek(time) {
  player.time = clamp(time, ...extent());
  if (player.held) {
    player.held.camera.offset = player.time - player.held.seconds;
    drawHeldOffset();
    drawTimeline();
  }
  followPlayhead();
  paint();
}

function setPlaying(playing, stopAt = Infinity) {
  const starts = playing && !player.playing;
  Object.assign(player, { playing, stopAt });
  $("play").textContent = playing ? "Pause" : "Play";
  if (starts) {
    showSent(false);
    if (player.time >= extent()[1]) player.time = extent()[0];
    cancelAnimationFrame(player.animation);
    lastTick = performance.now();
    player.animation = requestAnimationFrame(tick);
  }
  $("waiting").hidden = true;
  paint();
}

function tick(now) {
  if (!player.playing) return;
  const end = Math.min(player.stopAt, extent()[1]);
  const due = player.time + (clamp(now - lastTick, 0, 250) / 1000) * $("speed").value;
  const recorded = playable().flatMap(recordedSpans).filter(([, stop]) => due < stop);
  // Time in which no camera recorded is skipped.
  const time = Math.min(Math.max(due, Math.min(...recorded.map(([start]) => start))), end);
  const hasFrame = (camera) => stretches.has(playStretch(camera, ownTime(camera, time), playRate()));
  const isReady = onStage().every((camera) => !isMoving(camera) || !isRunning(camera, time) || hasFrame(camera));
  lastTick = now;
  $("waiting").hidden = isReady;
  // Frames are fetched for the clock's time, so after a gap it has to move before they can come.
  seek(isReady || time > due ? time : player.time);
  if (player.time >= end) setPlaying(false);
  else player.animation = requestAnimationFrame(tick);
}

function paint() {
  const cameras = onStage();
  const late = cameras.filter((camera) => !paintTile(camera));
  const ahead = (steps) => cameras.filter((c) => c.video).map((c) => playStretch(c, player.time - c.offset, playRate(), steps));
  const stills = late.filter((camera) => !isMoving(camera)).map((camera) => stillStretch(camera, ownTime(camera)));
  const load = (keys) => loadStretches(keys, 12 + 4 * cameras.length, paint);
  load(player.playing ? [...stills, ...ahead(0), ...ahead(1), ...ahead(2)] : stills);
  clearTimeout(idleTimer);
  if (!player.playing && !late.length && cameras.length <= 6) idleTimer = setTimeout(() => load(ahead(0)), 700);
  $("stage").ariaBusy = player.isOpening || late.length > 0;
  if (document.activeElement !== $("time")) $("time").value = formatTime(player.time, 2);
  drawPlayhead();
}

// Returns whether the tile now shows what belongs to the clock's time.
function paintTile(camera) {
  const [seconds, runs] = [ownTime(camera), isRunning(camera, player.time)];
  const played = runs && isMoving(camera) && frameIn(playStretch(camera, seconds, playRate()), seconds);
  const due = runs && (played || exactFrame(camera, seconds));
  const frame = due || (runs && nearestFrame(camera, seconds));
  if (frame?.image && frame !== camera.frame) {
    Object.assign(camera.canvas, { width: frame.image.naturalWidth, height: frame.image.naturalHeight });
    camera.canvas.getContext("2d").drawImage(frame.image, 0, 0);
  }
  camera.frame = frame?.image ? frame : null;
  const note = camera.problem ?? due?.problem ?? (runs ? "" : tellAbsence(camera));
  if (camera.note.title !== note) Object.assign(camera.note, { title: note, textContent: note.replace(/^\/\S*\//, "") });
  const isNow = (start, end) => start - ROUNDING <= player.time && player.time <= end + ROUNDING;
  const isShown = camera.shown?.some((span) => isNow(...span));
  const isSent = !player.playing && due?.image && camera.sent?.some((time) => Math.abs(time - camera.offset - due.seconds) < ROUNDING);
  const isUnseen = mode === "questions" && runs && !isShown && !isSent && !editor.isNew && sheet;
  camera.badge.textContent = isSent ? "model's frame" : isUnseen ? "not shown" : "";
  const states = { blank: note, late: runs && !due, sent: isSent, held: camera === player.held?.camera };
  for (const [name, holds] of Object.entries(states)) camera.tile.classList.toggle(name, Boolean(holds));
  const told = player.marks.filter((mark) => mark.event && mark.camera === camera.name && isNow(mark.start, mark.end)).map(({ title }) => title);
  camera.told.textContent = $("boxes").checked ? [...new Set(told)].slice(0, 3).join("\n") : "";
  drawBoxes(camera);
  return !runs || Boolean(due);
}

function tellAbsence(camera) {
  const [{ offset, duration }, gap] = [camera, gapAt(camera, player.time)];
  if (gap) return `Nothing was recorded until ${formatTime(offset + gap[1])}`;
  return player.time < offset ? `Starts at ${formatTime(offset)}` : `Ended at ${formatTime(offset + duration)}`;
}

function drawBoxes(camera) {
  const time = camera.frame && $("boxes").checked ? camera.frame.seconds + camera.offset : NaN;
  const isThere = ({ camera: name, times }) => name === camera.name && times[0] <= time + ROUNDING && time - ROUNDING <= times.at(-1);
  camera.overlay.replaceChildren(...player.boxes.filter(isThere).map(({ label, times, boxes }) => {
    const before = times.findLastIndex((other) => other <= time + ROUNDING);
    const after = Math.min(before + 1, times.length - 1);
    const share = after > before ? (time - times[before]) / (times[after] - times[before]) : 0;
    const [left, top, right, bottom] = boxes[before].map((side, at) => side + share * (boxes[after][at] - side));
    const box = element("span", `box ${top < 0.12 ? "high" : ""} ${left > 0.6 ? "far" : ""}`, element("span", "", label));
    box.style.inset = [top, 1 - right, 1 - bottom, left].map((part) => `${100 * part}%`).join(" ");
    return box;
  }));
}

function pauseAt(time) {
  player.playing = false;
  seek(time);
  setPlaying(false);
}

function stepFrame(by) {
  const camera = [player.chosen, ...onStage(), ...playable()].find((c) => c && c !== player.held?.camera && isRunning(c, player.time));
  if (!camera) return pauseAt(player.time + by / 10);
  const frame = exactFrame(camera, ownTime(camera));
  pauseAt(frame?.image ? camera.offset + (by > 0 ? frame.next : frame.previous) : player.time + by / camera.fps);
}

function stepSent(by) {
  const times = (player.chosen?.sent ?? player.cameras.flatMap((camera) => camera.sent ?? [])).toSorted((a, b) => by * (a - b));
  pauseAt(times.find((time) => by * (time - player.time) > ROUNDING) ?? player.time);
}

function changeSpeed(by) {
  $("speed").selectedIndex = clamp($("speed").selectedIndex + by, 0, $("speed").length - 1);
}

$("play").onclick = () => setPlaying(!player.playing);
$("frame-back").onclick = () => stepFrame(-1);
$("frame-on").onclick = () => stepFrame(1);
$("boxes").onchange = paint;
$("speed").onchange = () => $("speed").blur();
$("time").onfocus = () => $("time").select();
$("time").onchange = () => {
  try {
    const time = parseTime($("time").value);
    const [, end] = extent();
    if (time > end + 60) throw new Error(`The footage ends at ${formatTime(end)}. Times count from its start, and are not times of day.`);
    $("time").blur();
    pauseAt(time);
  } catch (error) {
    complain(error);
  }
};
new ResizeObserver(() => $("stage").hidden || arrangeTiles()).observe($("stage"));
