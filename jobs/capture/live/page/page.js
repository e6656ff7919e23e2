// Opens the camera, hands it to sender.js, and shows the state that Kinemime answers with.

const FAULTS = {
  NotAllowedError: "refused",
  SecurityError: "refused",
  NotFoundError: "missing",
  OverconstrainedError: "missing",
  NotReadableError: "busy",
  AbortError: "busy",
};
const WANTED = { width: { ideal: 1280 }, height: { ideal: 720 }, frameRate: { ideal: 30, max: 30 } };
const [picture, landmarks, number, message, controls, cameras, mirror, countdown, seconds, again, record, stop] = [
  "picture", "landmarks", "number", "message", "controls", "cameras", "mirror", "countdown", "seconds", "again",
  "record", "stop",
].map((id) => document.getElementById(id));

const sender = new Worker("sender.js");
let camera = 0; // The number that Kinemime gave this tab's camera.
let track = null;
let shown = { phase: "waiting" };
let sound = null;
let isGrabbing = false;

async function ask(command, values = {}) {
  const how = { method: "POST", body: "", referrerPolicy: "strict-origin", keepalive: true };
  const answer = await fetch(`${command}?${new URLSearchParams(values)}`, how);
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

async function openCamera() {
  track?.stop();
  const mine = (camera = (await ask("camera")).camera);
  document.body.classList.toggle("mirrored", mirror.checked);
  try {
    const chosen = cameras.value ? { exact: cameras.value } : localStorage.camera;
    const stream = await navigator.mediaDevices.getUserMedia({ video: { ...WANTED, deviceId: chosen } });
    const [opened] = stream.getVideoTracks();
    if (mine !== camera || shown.phase === "over") return opened.stop();
    track = opened;
    track.onended = () => ask("fault", { camera: mine, fault: "unplugged" });
    picture.srcObject = stream;
    const frames = window.MediaStreamTrackProcessor && new MediaStreamTrackProcessor({ track }).readable;
    sender.postMessage({ camera, mirror: mirror.checked, frames }, frames ? [frames] : []);
  } catch (error) {
    await ask("fault", { camera: mine, fault: FAULTS[error.name] ?? "failed" });
  }
  await listCameras();
}

async function listCameras() {
  const devices = (await navigator.mediaDevices.enumerateDevices()).filter((each) => each.kind === "videoinput");
  const inUse = track?.readyState === "live" ? track.getSettings().deviceId : cameras.value;
  const named = (each, place) => each.label || `Camera ${place + 1}`;
  cameras.replaceChildren(
    ...devices.map((each, place) => new Option(named(each, place), each.deviceId, false, each.deviceId === inUse)),
  );
}

// For a browser that cannot hand the camera's frames to a worker.
async function grab() {
  if (isGrabbing || track?.readyState !== "live" || picture.readyState < picture.HAVE_CURRENT_DATA) return;
  isGrabbing = true;
  try {
    const time = performance.now() / 1000;
    const image = await createImageBitmap(picture);
    sender.postMessage({ image, time, camera }, [image]);
  } catch {
    // The video has no frame yet.
  } finally {
    isGrabbing = false;
  }
}

function show(state) {
  if (shown.phase === "over") return;
  if (camera && state.camera > camera && state.phase !== "over") return end("Live has moved to another tab.");
  const isBusy = state.phase === "countdown" || state.phase === "recording";
  if (state.phase === "countdown" && state.number !== shown.number) beep(660, 0.1);
  if ((state.phase === "recording") !== (shown.phase === "recording")) beep(990, 0.4);
  shown = state;
  document.body.dataset.phase = state.phase;
  number.textContent = state.number ?? "";
  if (message.textContent !== state.message) message.textContent = state.message;
  message.classList.toggle("trouble", Boolean(state.trouble));
  for (const field of [cameras, mirror, countdown, seconds]) field.disabled = isBusy;
  record.disabled = state.phase !== "following";
  stop.hidden = !isBusy;
  again.hidden = !(state.phase === "waiting" && state.trouble);
  record.hidden = isBusy || !again.hidden;
  if (!document.hidden) draw(state.lines ?? []);
  if (state.phase === "over") {
    message.textContent += " You can close this tab.";
    sender.terminate();
    track?.stop();
    picture.srcObject = null;
    draw([]);
  }
}

function end(text) {
  show({ phase: "over", message: text });
}

function draw(lines) {
  const [width, height] = [picture.videoWidth || 1, picture.videoHeight || 1];
  if (landmarks.width !== width || landmarks.height !== height) Object.assign(landmarks, { width, height });
  const context = landmarks.getContext("2d");
  context.clearRect(0, 0, width, height);
  context.beginPath();
  for (const line of lines) {
    context.moveTo(line[0] * width, line[1] * height);
    for (let at = 2; at < line.length; at += 2) context.lineTo(line[at] * width, line[at + 1] * height);
  }
  const lineWidth = Math.max(width, height) / 400;
  Object.assign(context, { lineWidth, strokeStyle: "#4be3a0", lineJoin: "round", lineCap: "round" });
  context.stroke();
}

// The performer may be facing away from the screen.
function beep(pitch, length) {
  if (!sound) return;
  const tone = new OscillatorNode(sound, { frequency: pitch });
  tone.connect(new GainNode(sound, { gain: 0.15 })).connect(sound.destination);
  tone.start();
  tone.stop(sound.currentTime + length);
}

sender.onmessage = ({ data }) => {
  if (data.tick) grab();
  else if (data.gone) end("Live is off.");
  else show(data.state);
};
controls.onsubmit = (event) => {
  event.preventDefault();
  sound ??= new AudioContext();
  ask("record", { countdown: countdown.value, seconds: seconds.value }).then(show);
};
stop.onclick = () => ask("stop").then(show);
again.onclick = openCamera;
cameras.onchange = mirror.onchange = ({ target }) => {
  Object.assign(localStorage, { camera: cameras.value, mirror: mirror.checked });
  target.blur(); // Or it would take the space bar.
  openCamera();
};
navigator.mediaDevices.ondevicechange = async () => {
  await listCameras();
  if (!again.hidden) openCamera();
};
onkeydown = (event) => {
  if (event.code !== "Space" || event.repeat || event.target.matches("button, select, [type=checkbox]")) return;
  event.preventDefault();
  (stop.hidden ? record : stop).click();
};
onpagehide = () => shown.phase !== "over" && ask("fault", { camera, fault: "closed" });

const { settings } = await ask("state");
countdown.value = settings.countdown;
seconds.value = settings.seconds ?? "";
mirror.checked = settings.mirror || localStorage.mirror === "true";
await openCamera();
