// A worker that encodes the camera's frames and sends them. A browser slows a hidden tab's timers, but not a worker's.

const TICK = 1000 / 30;
// For the preview alone, frames are smaller, and none is encoded while Kinemime still has one waiting. The newest is
// held meanwhile, and sent unless the camera's next is nearer in time.
const RECORDED = { longestSide: 1280, mostOnTheirWay: 30, mostHeld: Infinity }; // So it outlasts a second's stall.
const PREVIEWED = { longestSide: 960, mostOnTheirWay: 1, mostHeld: TICK / 2 };
const MOST_ENCODING = 2;
const QUALITY = 0.8;
const IDLE = 300; // Milliseconds without a frame, after which the state is asked for.
const MOST_FAILURES = 5;

let camera = 0;
let limits = PREVIEWED;
let mirror = false;
let pulling = false;
let encoding = 0;
let onTheirWay = 0;
let held = null;
let askedAt = 0;
let failures = 0;
let asked = 0;
let answered = 0;

async function ask(command, values = {}, body = "") {
  const turn = ++asked;
  askedAt = performance.now();
  try {
    // With no referrer at all, some browsers hide the origin too. This one is without the token.
    const how = { method: "POST", body, referrerPolicy: "strict-origin" };
    const answer = await fetch(`${command}?${new URLSearchParams(values)}`, how);
    if (answer.status === 403) return postMessage({ gone: true });
    failures = 0;
    if (!answer.ok) return;
    const state = await answer.json();
    if (turn < answered) return;
    answered = turn;
    limits = state.phase === "countdown" || state.phase === "recording" ? RECORDED : PREVIEWED;
    postMessage({ state });
  } catch {
    if (++failures >= MOST_FAILURES) postMessage({ gone: true });
  }
}

const canvas = new OffscreenCanvas(1, 1);
const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });

async function encoded(image, width, height) {
  encoding++;
  try {
    const scale = Math.min(limits.longestSide / Math.max(width, height), 1);
    [width, height] = [Math.round(scale * width), Math.round(scale * height)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.setTransform(mirror ? -1 : 1, 0, 0, 1, mirror ? width : 0, 0);
    context.drawImage(image, 0, 0, width, height);
    image.close();
    const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: QUALITY });
    return await jpeg.arrayBuffer();
  } finally {
    encoding--;
  }
}

function offer(image, width, height, time, from) {
  held?.image.close();
  held = { image, width, height, time, from, got: performance.now() };
  sendHeld();
}

async function sendHeld() {
  if (!held || encoding >= MOST_ENCODING || onTheirWay >= limits.mostOnTheirWay) return;
  const { image, width, height, time, from, got } = held;
  held = null;
  if (from !== camera || performance.now() - got > limits.mostHeld) return image.close();
  onTheirWay++;
  try {
    const bytes = await encoded(image, width, height);
    await ask("frame", { camera: from, time, age: (performance.now() - got) / 1000 }, bytes);
  } finally {
    onTheirWay--;
    sendHeld();
  }
}

async function read(frames, from) {
  const reader = frames.getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    const frame = next.value;
    offer(frame, frame.displayWidth, frame.displayHeight, frame.timestamp / 1e6, from);
  }
}

onmessage = ({ data }) => {
  if (data.image) return offer(data.image, data.image.width, data.image.height, data.time, data.camera);
  ({ camera, mirror } = data);
  pulling = !data.frames;
  if (data.frames) read(data.frames, camera);
};

setInterval(() => {
  if (pulling) postMessage({ tick: true });
  if (performance.now() - askedAt > IDLE && !onTheirWay) ask("state");
}, TICK);
