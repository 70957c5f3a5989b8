// Draws the timeline, and opens the window that is dragged over in speedscope. Names go into the page only as text.
"use strict";

const MARGIN = { left: 96, right: 16, top: 10, bottom: 24 };
const MIN_DRAG_PX = 4;
const TICK_SPACING_PX = 110;
const TICK_STEPS_MS = [10, 50, 100, 500, 1e3, 2e3, 5e3, 1e4, 15e3, 3e4, 6e4, 12e4, 3e5, 6e5, 9e5, 18e5, 36e5, 72e5,
  108e5, 216e5, 432e5, 864e5, 1728e5, 6048e5];
// The year 1990. An earlier time is on the input's own clock, and reads "@SECONDS".
const FIRST_DATE_MS = 631152e6;

const $ = (id) => document.getElementById(id);
const state = { timeline: null, windows: [{}], selection: null, dragFromMs: null, profileUrl: null, turn: 0 };

// Such characters turn text round, or make two names look alike.
function visible(text) {
  return String(text).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (hidden) => `\\u{${hidden.codePointAt(0).toString(16)}}`);
}

function parseTime(text) {
  return text.startsWith("@") ? Math.round(Number(text.slice(1)) * 1e3) : Date.parse(text);
}

function element(name, text, className) {
  const made = document.createElement(name);
  made.textContent = visible(text);
  made.className = className ?? "";
  return made;
}

function shape(name, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.textContent = text;
  return $("plot").appendChild(made);
}

function clock(ms, stepMs, withDate = false) {
  if (ms < FIRST_DATE_MS) return `@${(ms / 1e3).toFixed(stepMs < 1e3 ? 2 : 0)}`;
  const options = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  if (stepMs < 6e4) options.second = "2-digit";
  if (stepMs < 1e3) options.fractionalSecondDigits = 2;
  if (withDate) Object.assign(options, { month: "short", day: "numeric" });
  return new Date(ms).toLocaleString([], options);
}

function say(message) {
  $("profile").replaceChildren(element("p", message));
}

async function request(path, query) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`).catch(() => {
    throw new Error("tracectl view does not answer. Start it again, and open the new address.");
  });
  if (!response.ok) throw new Error((await response.json()).message);
  return response;
}

// The timeline's place on the screen.
function geometry() {
  const { buckets, stepNs } = state.timeline;
  const box = $("plot").getBoundingClientRect();
  const stepMs = stepNs / 1e6;
  const startMs = parseTime(buckets[0].time);
  const lengthMs = buckets.length * stepMs;
  const width = box.width - MARGIN.left - MARGIN.right;
  return {
    stepMs, startMs, lengthMs, width,
    bottom: box.height - MARGIN.bottom,
    x: (ms) => MARGIN.left + ((ms - startMs) / lengthMs) * width,
    msAt: (clientX) => startMs + Math.min(Math.max((clientX - box.left - MARGIN.left) / width, 0), 1) * lengthMs,
  };
}

// A sliver of a bucket with one sample in it must not look like a spike.
function cpus(cpuNs, bucket) {
  return cpuNs / Math.max(bucket.heldNs, state.timeline.stepNs / 2);
}

// `load` is in weight for each nanosecond, which is CPUs only for CPU time.
function loadText(load) {
  const { time, unit } = state.timeline;
  if (time) return `${Number(load.toPrecision(3))} ${time === "cpu" ? "CPU" : "threads"}`;
  return `${(load * 1e9).toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 })} ${visible(unit)}/s`;
}

function drawAxes(g, topCpus, y) {
  const magnitude = 10 ** Math.floor(Math.log10(topCpus / 4));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= topCpus / 4);
  for (let line = 0; line * step <= topCpus; line++) {
    const height = y(line * step);
    shape("line", { x1: MARGIN.left, x2: MARGIN.left + g.width, y1: height, y2: height, class: "grid" });
    const label = line === 0 ? "0" : loadText(line * step);
    shape("text", { x: MARGIN.left - 8, y: height + 4, "text-anchor": "end" }, label);
  }

  const tickMs = TICK_STEPS_MS.find((ms) => (ms / g.lengthMs) * g.width >= TICK_SPACING_PX) ?? g.lengthMs / 4;
  const zoneMs = g.startMs < FIRST_DATE_MS ? 0 : new Date(g.startMs).getTimezoneOffset() * 6e4;
  for (let ms = Math.ceil((g.startMs - zoneMs) / tickMs) * tickMs + zoneMs; g.x(ms) < MARGIN.left + g.width - 20; ms += tickMs) {
    shape("line", { x1: g.x(ms), x2: g.x(ms), y1: g.bottom, y2: g.bottom + 5, class: "grid" });
    shape("text", { x: g.x(ms), y: g.bottom + 17, "text-anchor": "middle" }, clock(ms, tickMs, g.lengthMs > 864e5));
  }
}

function draw() {
  $("plot").replaceChildren();
  if (!state.timeline) return;

  const { buckets, series } = state.timeline;
  const g = geometry();
  const topCpus = 1.08 * Math.max(state.timeline.time ? 0.01 : 1e-9, ...buckets.map((bucket) => cpus(bucket.cpuNs, bucket)));
  const y = (value) => g.bottom - (value / topCpus) * (g.bottom - MARGIN.top);
  const bar = (index, from, to) =>
    `M${g.x(g.startMs + index * g.stepMs)} ${from}V${to}H${g.x(g.startMs + (index + 1) * g.stepMs)}V${from}Z`;
  const bars = (className, pathOf) => shape("path", { class: className, d: buckets.map(pathOf).join("") });

  drawAxes(g, topCpus, y);
  bars("gap", (bucket, index) => (bucket.heldNs === 0 ? bar(index, g.bottom, MARGIN.top) : ""));
  const below = buckets.map(() => 0);
  series.forEach(({ cpuNs }, rank) =>
    bars(`s${rank}`, (bucket, index) => bar(index, y(below[index]), y((below[index] += cpus(cpuNs[index], bucket))))),
  );
  bars("loss", (bucket, index) => (bucket.lost > 0 ? bar(index, g.bottom, g.bottom + 4) : ""));
  shape("rect", { id: "selection", class: "selection", y: MARGIN.top, height: g.bottom - MARGIN.top, width: 0 });
  drawSelection();
}

function drawSelection() {
  const g = geometry();
  const [from, to] = (state.selection ?? [0, 0]).map((ms) => g.x(Math.min(Math.max(ms, g.startMs), g.startMs + g.lengthMs)));
  $("selection").setAttribute("x", from);
  $("selection").setAttribute("width", to - from);
}

function keyLine(name, colour, figure, tag = "div") {
  const line = element(tag, "");
  line.append(element("i", "", colour), element("span", name), element("small", figure));
  return line;
}

function showTimeline() {
  const { host, since, until, series, buckets, totalNs, lost, peak, stepNs } = state.timeline;
  const lines = series.map((one, rank) => keyLine(one.name, `s${rank}`, `${((100 * one.totalNs) / totalNs).toFixed(1)}%`, "li"));
  if (buckets.some((bucket) => bucket.heldNs === 0)) lines.push(keyLine("not recorded", "gap", "", "li"));
  if (lost > 0) lines.push(keyLine("samples lost", "loss", lost.toLocaleString(), "li"));

  document.title = `${visible(host ?? "timeline")} · nettraced`;
  $("host").textContent = visible(host ?? "nettraced");
  const [fromMs, toMs] = [Math.max(parseTime(since), parseTime(buckets[0].time)), parseTime(until)];
  $("range").textContent = `${clock(fromMs, stepNs / 1e6, true)} to ${clock(toMs, stepNs / 1e6, true)}`;
  $("legend").replaceChildren(...lines);
  $("peak").hidden = !peak;
  draw();
}

// Returns whether the window has anything in it.
async function load() {
  try {
    state.timeline = await (await request("timeline", { ...state.windows.at(-1), by: $("by").value })).json();
    showTimeline();
    return true;
  } catch (error) {
    $("chosen").textContent = visible(error.message);
    return false;
  }
}

async function goTo(query) {
  state.windows.push(query);
  if (!(await load())) state.windows.pop();
  $("back").disabled = state.windows.length < 2;
}

function selectionQuery() {
  const [since, until] = state.selection.map((ms) => new Date(ms).toISOString());
  return { since, until };
}

async function openSelection() {
  const [fromMs, toMs] = state.selection;
  const turn = ++state.turn;
  const seconds = (toMs - fromMs) / 1e3;
  const stepMs = seconds < 10 ? 100 : 1e3;
  const length = seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
  const title = `${clock(fromMs, stepMs)} to ${clock(toMs, stepMs)} (${length})`;

  drawSelection();
  $("chosen").textContent = title;
  $("zoom").hidden = false;
  $("download").hidden = true;
  say("Reading that window…");
  try {
    const profile = await (await request("profile", selectionQuery())).blob();
    if (turn !== state.turn) return;

    URL.revokeObjectURL(state.profileUrl);
    $("download").href = state.profileUrl = URL.createObjectURL(profile);
    $("download").hidden = false;
    if (!state.timeline.hasSpeedscope) return say("speedscope is not installed here. Download the profile, and open it there.");

    const frame = element("iframe", "");
    frame.title = "speedscope";
    frame.src = `speedscope/index.html#profileURL=${encodeURIComponent(state.profileUrl)}&view=left-heavy`;
    $("profile").replaceChildren(frame);
  } catch (error) {
    if (turn === state.turn) say(error.message);
  }
}

function bucketAt(clientX) {
  const g = geometry();
  return Math.min(Math.floor((g.msAt(clientX) - g.startMs) / g.stepMs), state.timeline.buckets.length - 1);
}

function showTip(clientX) {
  const index = bucketAt(clientX);
  const { buckets, series, stepNs } = state.timeline;
  const bucket = buckets[index];
  const figure = (cpuNs) => loadText(cpus(cpuNs, bucket));
  const lines = series.flatMap((one, rank) => (one.cpuNs[index] > 0 ? [keyLine(one.name, `s${rank}`, figure(one.cpuNs[index]))] : []));
  if (bucket.lost > 0) lines.push(keyLine("samples lost", "loss", bucket.lost));

  const total = bucket.heldNs > 0 ? figure(bucket.cpuNs) : "not recorded";
  $("tip").replaceChildren(element("b", `${clock(parseTime(bucket.time), stepNs / 1e6)} · ${total}`), ...lines);
  $("tip").hidden = false;
  $("tip").style.left = `${clientX > innerWidth / 2 ? clientX - $("tip").offsetWidth - 16 : clientX + 16}px`;
}

function dragTo(clientX) {
  const ms = geometry().msAt(clientX);
  state.selection = [Math.min(state.dragFromMs, ms), Math.max(state.dragFromMs, ms)];
}

$("plot").onpointerdown = (event) => {
  if (!state.timeline || event.button !== 0) return;
  $("plot").setPointerCapture(event.pointerId);
  $("tip").hidden = true;
  state.dragFromMs = geometry().msAt(event.clientX);
};

$("plot").onpointermove = (event) => {
  if (!state.timeline) return;
  if (state.dragFromMs === null) return showTip(event.clientX);
  dragTo(event.clientX);
  drawSelection();
};

$("plot").onpointerup = (event) => {
  if (state.dragFromMs === null) return;
  const g = geometry();
  dragTo(event.clientX);
  state.dragFromMs = null;
  // A click takes the bar under it.
  if (g.x(state.selection[1]) - g.x(state.selection[0]) < MIN_DRAG_PX) {
    const startMs = g.startMs + bucketAt(event.clientX) * g.stepMs;
    state.selection = [startMs, startMs + g.stepMs];
  }
  openSelection();
};

$("plot").onpointerleave = () => ($("tip").hidden = true);
$("peak").onclick = () => {
  state.selection = [state.timeline.peak.since, state.timeline.peak.until].map(parseTime);
  openSelection();
};
$("zoom").onclick = () => goTo(selectionQuery());
$("back").onclick = () => {
  state.windows.pop();
  $("back").disabled = state.windows.length < 2;
  load();
};
$("by").onchange = load;
for (const button of document.querySelectorAll("[data-last]")) button.onclick = () => goTo({ last: button.dataset.last });
onresize = draw;

say("Drag over the timeline to open that window in speedscope.");
load();
