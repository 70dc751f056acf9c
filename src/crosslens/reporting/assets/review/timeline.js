// A lane for each camera, over the part of the shared clock that is in `view`.
const view = { start: 0, length: 1 };
const RULER_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];
const MOST_STACKED = 3;
const shareOf = (time) => (time - view.start) / view.length;
const isInView = (start, end) => end >= view.start && start <= view.start + view.length;

function setView(start, length) {
  const [first, last] = extent();
  view.length = clamp(length, Math.min(2, last - first), last - first);
  view.start = clamp(start, first, last - view.length);
  drawTimeline();
}

function zoom(factor, about = player.time) {
  const length = Math.max(view.length * factor, 2);
  setView(about - clamp(shareOf(about), 0, 1) * length, length);
}

function followPlayhead() {
  const share = shareOf(player.time);
  if (share < -1e-9 || share > 1 + 1e-9) setView(player.time - view.length * (player.playing ? 0.05 : 0.5), view.length);
}

function place(made, start, end = start) {
  const [left, right] = [start, end].map((time) => 100 * clamp(shareOf(time), 0, 1));
  Object.assign(made.style, { left: `${left}%`, width: end > start ? `${right - left}%` : "" });
  return made;
}

function drawTimeline() {
  const width = $("ruler").clientWidth;
  const labels = Math.max(width / 70, 2);
  const gap = RULER_STEPS.find((seconds) => view.length / seconds <= labels) ?? RULER_STEPS.at(-1);
  const first = Math.ceil(view.start / gap);
  const times = Array.from({ length: Math.floor((view.start + view.length) / gap) - first + 1 }, (_, at) => (first + at) * gap);
  $("ruler").replaceChildren(...times.map((time) => place(element("span", "", formatTime(time, gap < 1 ? 1 : 0)), time)));
  player.marks = mode === "footage" ? eventMarks() : clueMarks();
  const marks = player.marks.filter(({ start, end }) => isInView(start, end));
  $("lanes").replaceChildren(...player.cameras.map((camera) => drawLane(camera, marks, width)));
  drawPlayhead();
}

function recordedSpans({ offset, duration, gaps }) {
  const edges = [0, ...gaps.flat(), duration].map((seconds) => seconds + offset);
  return edges.flatMap((edge, at) => (at % 2 ? [] : [[edge, edges[at + 1]]]));
}

function drawLane(camera, marks, width) {
  const spans = (className, all) => all.filter((span) => isInView(...span)).map((span) => place(element("i", className), ...span));
  const draft = draftSpan(camera);
  const track = element(
    "div",
    "track",
    ...spans("recorded", camera.video ? recordedSpans(camera) : []),
    ...spans("shown", editor.isNew ? [] : camera.shown ?? []),
    ...spans("tick", editor.isNew ? [] : (camera.sent ?? []).map((time) => [time, time])),
    ...spans("draft", draft ? [draft] : []),
  );
  const ends = []; // of each row of marks, so that those which overlap stand above each other
  for (const { camera: name, start, end, label, title, tone, choose } of marks) {
    if (name && name !== camera.name) continue;
    const free = ends.findIndex((other) => other <= start);
    const row = free >= 0 ? free : Math.min(ends.length, MOST_STACKED - 1);
    ends[row] = Math.max(end, start + view.length / 60);
    const hasRoom = label.length < 2 || ((end - start) / view.length) * width > 48;
    const mark = place(element("b", { className: `mark ${tone}`, title, choose }, hasRoom && label), start, end);
    mark.style.setProperty("--row", row);
    track.append(mark);
  }
  track.style.setProperty("--rows", Math.max(ends.length, 1));
  const name = element("button", { tabIndex: -1, title: camera.name, onclick: () => chooseCamera(camera) }, camera.name);
  return element("div", camera === player.chosen ? "lane chosen" : "lane", name, track);
}

function drawPlayhead() {
  const [share, [min, max]] = [shareOf(player.time), extent()];
  $("playhead").style.left = `${100 * share}%`;
  $("playhead").hidden = share < -0.001 || share > 1.001;
  Object.assign($("scrubber"), { min, max, value: player.time, ariaValueText: formatTime(player.time) });
  const running = $("lanes").querySelector(".draft");
  if (running && marking.start !== null) place(running, ...draftSpan(player.chosen));
}

function timeAt({ clientX }) {
  const { left, width } = $("ruler").getBoundingClientRect();
  return view.start + clamp((clientX - left) / width, 0, 1) * view.length;
}

$("timeline").onpointerdown = (event) => {
  if (event.button || !event.target.closest(".track")) return;
  $("timeline").setPointerCapture(event.pointerId);
  showSent(false);
  if (event.target.choose) event.target.choose();
  else pauseAt(timeAt(event));
};
$("timeline").onpointermove = (event) => {
  if ($("timeline").hasPointerCapture(event.pointerId) && event.movementX) pauseAt(timeAt(event));
};
$("timeline").addEventListener("wheel", (event) => {
  const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
  if (event.ctrlKey) zoom(Math.exp(event.deltaY / 200), timeAt(event));
  else if (sideways) setView(view.start + (sideways / $("ruler").clientWidth) * view.length, view.length);
  else return;
  event.preventDefault();
}, { passive: false });
$("scrubber").oninput = () => pauseAt(+$("scrubber").value);
$("zoom-in").onclick = () => zoom(0.5);
$("zoom-out").onclick = () => zoom(2);
new ResizeObserver(drawTimeline).observe($("ruler"));
