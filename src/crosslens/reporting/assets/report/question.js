// One question: its options, what each run was shown, and what each replied.

const FEW_RUNS = 6;
const isFreeText = (kind) => kind === "open" || kind === "description";
const asText = (value) => typeof value === "string" ? value : JSON.stringify(value);
const facts = (pairs) => el("dl", {}, pairs.filter(Boolean).map(([name, value]) =>
  [el("dt", {}, name), el("dd", {}, asText(value))]));

function spell(answer, kind) {
  if (kind === "order") return answer.join(" → ");
  if (kind === "interval") return `${answer[0]} to ${answer[1]} s`;
  if (kind === "moment") return Array.isArray(answer) ? `${answer.join(" to ")} s` : `${answer} s`;
  return kind === "multi" ? [...answer].join(", ") : asText(answer);
}

function questionView(index, row, details, asked) {
  const tags = index.facets.map(([name, values], at) => row.values[at] !== null &&
    el("span.badge", {}, at ? `${name}: ` : "", values[row.values[at]]));
  const original = details.copyOf &&
    el("a", { href: `#${new URLSearchParams({ q: details.copyOf })}` }, `A rotation of ${details.copyOf}`);
  const answers = details.answers.map((answer, run) => answer && answerCard(index, run, row.marks[run], answer, details));
  const cards = el("div.answers", {}, answers), shown = shownView(index, row, asked);
  return [
    el("p.tags", {}, tags, original),
    el("h2", {}, details.text),
    options(index, details),
    details.rubric.length > 0 && el("details", {}, el("summary", {}, "Scoring notes"), facts(details.rubric)),
    // Below many answers, the frames that they all share would be out of reach.
    index.runs.length > FEW_RUNS && asked.length === 1 ? [shown, cards] : [cards, shown],
  ];
}

function options(index, { kind, options, key, answers }) {
  const isLettered = (kind === "choice" || kind === "multi") && options.length > 0;
  const items = options.map((text, at) => {
    const letter = kind === "order" ? String(at + 1) : String.fromCharCode(65 + at);
    const holds = (answer) => isLettered && typeof answer === "string" && answer.includes(letter);
    const who = index.runs.filter((_, run) => holds(answers[run]?.read));
    const chosen = index.runs.length <= FEW_RUNS ? who.map(([name, colour]) => dot(colour, `Chosen by ${name}`))
      : who.length > 0 && el("small.badge", { title: who.map(([name]) => name).join("\n") }, countOf(who.length, "run"));
    return el(holds(key) ? "li.key" : "li", {},
      el("b", {}, letter), el("span", {}, text), holds(key) && el("small", {}, "key"), chosen);
  });
  const line = key === null ? "The key is withheld." : !isLettered && [el("b", {}, isFreeText(kind) ? "Reference: " : "Key: "), spell(key, kind)];
  return [items.length > 0 && el("ul.options", {}, items), line && el("p.keyline", {}, line)];
}

// The runs' data differ on this question, so each card says what its own run had.
function disputeView({ text, options, key }, details) {
  return el("div.notice", {}, facts([
    text !== details.text && ["its question", text],
    String(options) !== String(details.options) && ["its options", options.join("; ")],
    ["its key", key === null ? "withheld" : spell(key, details.kind)]]));
}

function answerCard(index, run, [outcome], answer, details) {
  const [name, colour] = index.runs[run], { kind } = details;
  const credit = ([measure, value, rule]) => {
    const isPlain = measure === null && value === rule && (value === 0 || value === 1);
    const ruled = value === rule ? "" : `, but ${+rule.toFixed(3)} by the authors' rule`;
    return !isPlain && [measure ?? "credit", `${+value.toFixed(3)}${ruled}`];
  };
  const hasReply = "reply" in answer;
  const read = hasReply && !isFreeText(kind) && ["answer read", "read" in answer ? spell(answer.read, kind) : "none"];
  const length = [answer.tokens && countOf(answer.tokens, "token"), answer.cutOff && "cut off"].filter(Boolean);
  return el("section.card.answer", { style: `--run: ${colour}` },
    el("h3", {}, el("span", {}, name), el("span.outcome", { style: `--tone: ${index.colours[outcome]}` }, outcomeName(outcome))),
    answer.reason && el("p.notice", {}, answer.reason),
    answer.asked && disputeView(answer.asked, details),
    answer.reasoning && el("details", {}, el("summary", {}, "Reasoning"), el("pre", { tabindex: 0 }, answer.reasoning)),
    hasReply && el("pre.reply", { "aria-label": "Raw reply" }, answer.reply || el("span.muted", {}, "(an empty reply)")),
    facts([read, ...answer.credits.map(credit), length.length > 0 && ["reply", length.join(", ")]]),
    isFreeText(kind) && "read" in answer && answer.read !== answer.reply.trim() &&
      el("details", {}, el("summary", {}, "The answer read"), el("pre", {}, answer.read)),
    answer.calls && callsView(answer.calls),
    (answer.verdicts ?? []).map(([judge, value, pairs]) => el("div.verdict", {},
      el("h4", {}, `Verdict of ${judge}`, value !== null && `: ${+value.toFixed(3)}`), facts(pairs))),
    answer.error && el("div.verdict", {},
      el("h4", {}, `Kind of error (model-labelled): ${answer.error[0]}`), el("p", {}, answer.error[1])));
}

// What a method sent and got back, call by call.
function callsView(calls) {
  const part = (piece) => {
    if (typeof piece === "string") return piece;
    const times = piece.seconds.filter((seconds) => seconds !== null);
    const when = times.length > 1 ? `, ${times[0]} to ${times.at(-1)} s` : times.length ? `, ${times[0]} s` : "";
    return el("span.chip", {}, piece.is_video && "a video of ", countOf(piece.seconds.length, piece.is_video ? "frame" : "image"), piece.view && ` of ${piece.view}`, when);
  };
  const cost = ({ input_tokens, output_tokens, dollars }) =>
    `${countOf(input_tokens, "token")} in, ${output_tokens} out${dollars ? `, $${+dollars.toPrecision(2)}` : ""}`;
  return el("details.calls", {}, el("summary", {}, countOf(calls.length, "call")),
    calls.map((call, at) => el("div.verdict", {},
      el("h4", {}, `${at + 1}. ${call.model}`, call.turn > 1 && `, turn ${call.turn}`),
      el("pre", { tabindex: 0 }, call.sent.map(part)),
      call.reply !== null && el("pre.reply", {}, call.reply),
      call.error && el("p.notice", {}, call.error),
      el("p.muted", {}, `${call.seconds === null ? "never ended" : `${call.seconds.toFixed(2)} s`}, ${cost(call.usage)}`))));
}

// Runs that were sent the same prompt share one view of it.
function shownView(index, row, asked) {
  const bare = index.runs.filter((_, run) => row.marks[run] && !asked.some(({ runs }) => runs.includes(run)));
  const lacking = [...Map.groupBy(bare, ([, , isImported]) => isImported)].map(([isImported, own]) =>
    el("p.muted", {}, `${own.map(([name]) => name).join(", ")}: no prompt is stored${isImported ? `, since ${own[1] ? "their" : "its"} replies were imported` : ""}.`));
  const views = asked.map((each) => {
    const pictures = picturesOf(each);
    const who = each.runs.length === index.runs.length ? each.runs.length > 1 && "to every run"
      : each.runs.map((run) => el("span", {}, dot(index.runs[run][1]), index.runs[run][0]));
    const asVideo = index.runs[each.runs[0]][3];
    const frames = asVideo ? pictures.filter((picture) => picture.lane) : [];
    const amounts = [
      frames.length && `${countOf(frames.length, "frame")} as ${countOf(new Set(frames.map((each) => each.key)).size, "video")}`,
      pictures.length > frames.length && countOf(pictures.length - frames.length, "image"),
    ];
    return el("section.card.shown", {},
      el("h3", {}, `Shown ${amounts.filter(Boolean).join(" and ") || "no images"}`, el("small", {}, who)),
      pictures.length > 0 && each.thumbnails.reason && el("p.notice", {}, `Thumbnails: ${each.thumbnails.reason}`),
      timeline(pictures),
      promptView(each.prompt, pictures, asVideo));
  });
  return [views, lacking];
}

let promptsAreOpen = false;

function promptView({ system, settings, parts }, pictures, asVideo) {
  const pieces = [];
  let next = 0, run = 0, chip = null;
  for (const part of parts) {
    if (typeof part === "string") {
      pieces.push(part);
      run = 0;
      continue;
    }
    if (!run++) pieces.push(chip = el("span.chip", { title: pictures[next].caption }));
    chip.textContent = asVideo && pictures[next].lane ? `video of ${countOf(run, "frame")}` : run > 1 ? `${run} images` : "image";
    next++;
  }
  return el("details.prompt", { open: promptsAreOpen, ontoggle: ({ target }) => { promptsAreOpen = target.open; } },
    el("summary", {}, "Prompt"),
    system && [el("h4", {}, "System"), el("pre", {}, system), el("h4", {}, "User")],
    el("pre", { tabindex: 0 }, pieces),
    facts(Object.entries(settings)));
}
