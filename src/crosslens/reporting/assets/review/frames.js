// Frames come from the server in short stretches. Times here are a video's own.
const ROUNDING = 0.001;
const FRAMES_PER_STRETCH = 40;
const STILLS_EACH_WAY = 4;
// A browser opens six connections to a server, and decisions need one too.
const MOST_LOADING = 4;
const stretches = new Map();
const loading = new Set();

// The stretch that plays a moment, or the one so many `ahead` of it. Playing shows up to `rate`
// frames a second.
function playStretch(camera, seconds, rate, ahead = 0) {
  const step = Math.max(1, Math.round(camera.fps / rate)) / camera.fps;
  const length = FRAMES_PER_STRETCH * step;
  const start = (Math.floor(seconds / length) + ahead) * length;
  const side = Math.min(camera.side, 1280);
  if (start >= camera.duration || start < 0) return null;
  return address("frames", { video: camera.video, start, step, count: FRAMES_PER_STRETCH, side });
}

// The very frame of a moment, with its neighbours, which cost little more to decode.
function stillStretch(camera, seconds) {
  const step = 1 / camera.fps;
  const start = seconds - STILLS_EACH_WAY * step;
  return address("frames", { video: camera.video, start, step, count: 2 * STILLS_EACH_WAY + 1, side: camera.side });
}

function frameIn(key, seconds) {
  const { frames, problem } = stretches.get(key) ?? {};
  return problem ? { problem } : frames && (frames.findLast((frame) => frame.seconds <= seconds + ROUNDING) ?? frames[0]);
}

const framesOf = (camera) => [...stretches.values()].flatMap((stretch) => (stretch.video === camera.video && stretch.frames) || []);

function exactFrame(camera, seconds) {
  const time = seconds + ROUNDING;
  const holds = (frame) => frame.side >= camera.side && frame.seconds <= time && time < frame.next;
  return framesOf(camera).find(holds) ?? frameIn(stillStretch(camera, seconds), seconds);
}

function nearestFrame(camera, seconds) {
  const distance = (frame) => (frame ? Math.abs(frame.seconds - seconds) : Infinity);
  return framesOf(camera).reduce((best, frame) => (distance(frame) < distance(best) ? frame : best), null);
}

// Load the first of these that are missing. Nothing queues, so a seek never waits for old wishes.
function loadStretches(keys, kept, then) {
  for (const key of keys.filter(Boolean)) {
    const stretch = stretches.get(key);
    if (stretch) {
      stretches.delete(key); // the map is in order of last use
      stretches.set(key, stretch);
    } else if (!loading.has(key) && loading.size < MOST_LOADING) {
      loadStretch(key).then(then);
    }
  }
  for (const key of [...stretches.keys()].slice(0, -kept)) stretches.delete(key);
}

async function loadStretch(key) {
  const asked = new URLSearchParams(key.split("?")[1]);
  loading.add(key);
  try {
    const frames = await Promise.all((await ask(key)).map(({ source, ...times }) => new Promise((done) => {
      const image = new Image();
      image.onload = image.onerror = () => done({ ...times, image, side: +asked.get("side") });
      image.src = source;
    })));
    stretches.set(key, { video: asked.get("video"), frames });
  } catch (error) {
    stretches.set(key, { problem: error.message });
    setTimeout(() => stretches.delete(key), 5000);
  }
  loading.delete(key);
}
