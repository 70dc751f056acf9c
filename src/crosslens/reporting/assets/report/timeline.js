// The frames of one prompt, camera by camera on the clock that the cameras share.

const seconds = (time) => `${+time.toFixed(2)} s`;

// Each picture in the order sent. A grid is one picture of several cells.
function picturesOf({ prompt, thumbnails }) {
  const cell = ([source, index, time]) => {
    const [view, file, offset] = prompt.sources[source];
    return { source, view, file, index, time: time + offset };
  };
  return prompt.parts.filter(Array.isArray).map((part, at) => {
    const isGrid = Array.isArray(part[0]);
    const cells = (isGrid ? part : [part]).map(cell);
    const { view, file, index, time } = cells[0];
    const lane = isGrid ? "Stitched" : view;
    const caption = isGrid ? `${cells.map((each) => each.view).join(", ")} at ${seconds(time)}`
      : view ? `${view} at ${seconds(time)}, frame ${index} of ${file}` : file;
    const name = thumbnails.names[at], original = thumbnails.originals[at];
    const key = isGrid ? -1 : cells[0].source;
    return { cells, lane, key, time, caption, src: name && `frames/${name}.jpg`, original: original && `frames/${original}` };
  });
}

function timeline(pictures) {
  const timed = pictures.filter((picture) => picture.lane);
  const stills = pictures.filter((picture) => !picture.lane && picture.src);
  return [
    timed.some((picture) => picture.src) && filmstrip(timed),
    timed.length > 0 && axis(timed),
    stills.length > 0 && el("h4", {}, "Further images"),
    stills.length > 0 && el("div.stills", {}, stills.map((each) => thumbnail(each, stills, each.caption))),
  ];
}

// To scale: a tick for every frame, whether or not the report holds its thumbnail.
function axis(pictures) {
  const cells = pictures.flatMap((picture) => picture.cells.map((cell) => ({ ...cell, picture })));
  const times = cells.map((cell) => cell.time).sort((a, b) => a - b);
  const [start, span] = [times[0], times.at(-1) - times[0]];
  const tick = ({ time, picture }) => el("i", {
    style: `left: ${span ? (100 * (time - start)) / span : 50}%`,
    title: picture.caption,
    onclick: () => picture.node?.scrollIntoView({ block: "nearest", inline: "center" }),
  });
  const labels = (span ? [0, 0.25, 0.5, 0.75, 1] : [0]).map((share) => seconds(start + share * span));
  return el("div.axis", {},
    [...Map.groupBy(cells, (cell) => cell.source).values()].map((own) =>
      [el("span", {}, own[0].view), el("div.track", {}, own.map(tick))]),
    el("span"), el("div.times", {}, labels.map((text) => el("span", {}, text))));
}

// Thumbnails cannot be set to scale, so frames close in time share a column, in order of time.
function columnsOf(lanes) {
  const gaps = lanes.filter((own) => own.length > 1)
    .map((own) => Math.abs(own.at(-1).time - own[0].time) / (own.length - 1));
  const reach = gaps.length ? Math.max(...gaps) / 2 : Infinity;
  const columns = new Map();
  let column = 0, opened, filled;
  for (const picture of lanes.flat().sort((a, b) => a.time - b.time)) {
    if (!column || filled.has(picture.key) || picture.time - opened > reach) {
      [column, opened, filled] = [column + 1, picture.time, new Set()];
    }
    filled.add(picture.key);
    columns.set(picture, column);
  }
  // Clips of different times or lengths would leave many gaps. They start side by side instead.
  if (columns.size > 0.7 * column * lanes.length) return columns;
  return new Map(lanes.flatMap((own) => own.map((picture, at) => [picture, at + 1])));
}

function filmstrip(pictures) {
  const lanes = [...Map.groupBy(pictures, (picture) => picture.key).values()]
    .map((own) => own.toSorted((a, b) => a.time - b.time)); // a method may look back
  const columns = columnsOf(lanes), column = Math.max(...columns.values());
  if (column === 1) { // one frame a camera reads better as a row
    const named = (picture) => thumbnail(picture, pictures, `${picture.lane}, ${seconds(picture.time)}`);
    return el("div.stills.moment", {}, pictures.map(named));
  }
  const cells = lanes.map((own, row) => own.map((picture) => {
    picture.node = thumbnail(picture, pictures, seconds(picture.time));
    picture.node.style.gridArea = `${row + 1} / ${columns.get(picture) + 1}`;
    return picture.node;
  }));
  const names = lanes.map((own, row) => el("b", { style: `grid-area: ${row + 1} / 1` }, el("span", {}, own[0].lane)));
  const shape = pictures[0].key === -1 ? ".grids" : "";
  return el(`div.film${shape}`, { style: `--columns: ${column}` }, names, cells);
}

function thumbnail(picture, all, text) {
  if (!picture.src) return el("div.thumb.absent", { title: picture.caption }, el("small", {}, text));
  const open = () => zoom(all.filter((each) => each.src), picture);
  return el("button.thumb", { title: picture.caption, onclick: open },
    el("img", { src: picture.src, alt: picture.caption, loading: "lazy" }), el("small", {}, text));
}

function zoom(pictures, picture) {
  const dialog = byId("zoom");
  const at = pictures.indexOf(picture);
  const step = (by) => zoom(pictures, pictures.at((at + by) % pictures.length));
  const size = el("span.muted");
  const tell = ({ target }) => {
    size.textContent = picture.original ? ` (as sent, ${target.naturalWidth} × ${target.naturalHeight} px)`
      : " (a thumbnail: the report had no room for this image as it was sent. A larger --frames-mb brings more)";
  };
  const image = el("img", { src: picture.original || picture.src, alt: picture.caption, onload: tell });
  dialog.replaceChildren(
    el("div.sheet", { title: "Click to fit or enlarge", onclick: () => dialog.classList.toggle("whole") }, image),
    el("p", {}, picture.caption, size),
    el("div.steps", {},
      el("button", { onclick: () => step(-1) }, "← Previous"),
      el("button", { onclick: () => step(1) }, "Next →"),
      el("button", { onclick: () => dialog.close() }, "Close")));
  dialog.onkeydown = ({ key }) => key === "ArrowLeft" ? step(-1) : key === "ArrowRight" ? step(1) : undefined;
  dialog.onclick = ({ target }) => { if (target === dialog) dialog.close(); };
  if (!dialog.open) {
    // It is a step in the history, so that Back closes it and stays at its question.
    history.pushState({ isZoomed: true }, "");
    dialog.onclose = () => { if (history.state?.isZoomed) history.back(); };
    addEventListener("popstate", () => dialog.close(), { once: true });
    dialog.showModal();
  }
  dialog.querySelector("button:last-child").focus();
}
