// Draws the figures of sketch.py. Only those in view are decoded, and only they have a canvas of any size.
const COLOURS = ["#f1ece4", "#f0a868", "#f0a868", "#cfd8e0", "#cfd8e0"];  // The trunk, the left limbs, the right.
const OUTLINE = "#42546a", PITCH = 0.2;
const inView = new Map();
let paused = false, clock = 0, lastTick = 0;

function decode(canvas) {
  const figure = JSON.parse(canvas.dataset.sketch);
  const values = new Int16Array(Uint8Array.from(atob(figure.points), letter => letter.charCodeAt(0)).buffer);
  const stride = values.length / figure.frames;
  let low = 0, high = 1500, wide = 0;
  for (let at = 0; at < values.length; at += 3) {
    if (at % stride === 0) continue;
    low = Math.min(low, values[at + 1]);
    high = Math.max(high, values[at + 1]);
    wide = Math.max(wide, Math.hypot(values[at], values[at + 2]));
  }
  const span = Math.max(high - low, 1.8 * wide) / 1000 + 0.65;
  return {...figure, values, stride, span, middle: (low + high) / 2000, yaw: figure.heading + 0.7, began: clock};
}

function pose({values, stride, frames, fps, began}) {
  const time = Math.min((clock - began) * fps % frames, frames - 1);
  const before = Math.floor(time), after = Math.min(before + 1, frames - 1), share = time - before;
  const value = at => values[before * stride + at] * (1 - share) + values[after * stride + at] * share;
  return Array.from({length: stride / 3}, (_, point) => [0, 1, 2].map(axis => value(3 * point + axis) / 1000));
}

function draw(figure, canvas) {
  const pen = canvas.getContext("2d"), size = canvas.width, scale = size / figure.span;
  const cos = Math.cos(figure.yaw), sin = Math.sin(figure.yaw), distance = 2.6 * figure.span;
  const project = ([x, y, z]) => {
    const towards = x * sin + z * cos, up = y - figure.middle, depth = towards + PITCH * up;
    const zoom = scale * distance / (distance - depth);
    return [size / 2 + zoom * (x * cos - z * sin), size * 0.48 - zoom * (up - PITCH * towards), depth];
  };
  const stroke = (a, b, width, colour) => {
    pen.lineWidth = width;
    pen.strokeStyle = colour;
    pen.beginPath();
    pen.moveTo(a[0], a[1]);
    pen.lineTo(b[0] + 0.01, b[1]);
    pen.stroke();
  };
  pen.clearRect(0, 0, size, size);
  pen.lineCap = "round";

  const points = pose(figure), [wayX, , wayZ] = points[0].map(value => 10 * value % 0.5);
  for (let line = -1.5; line <= 1.5; line += 0.5) {
    const x = line - wayX, z = line - wayZ, faded = off => `rgba(200,214,226,${Math.max(0, 0.8 - Math.abs(off) / 2)})`;
    stroke(project([x, 0, -1.5]), project([x, 0, 1.5]), size / 240, faded(x));
    stroke(project([-1.5, 0, z]), project([1.5, 0, z]), size / 240, faded(z));
  }
  const seen = points.map(project), fallen = points.map(([x, y, z]) => project([x + 0.3 * y * cos, 0, z - 0.3 * y * sin]));
  for (const [a, b, radius] of figure.rods) stroke(fallen[a], fallen[b], scale * radius / 1400, "#6c8095");
  const depth = rods => rods.reduce((sum, [a, b]) => sum + seen[a][2] + seen[b][2], 0) / rods.length;
  const parts = COLOURS.map((_, part) => figure.rods.filter(rod => rod[3] === part)).filter(rods => rods.length);
  for (const rods of parts.sort((one, other) => depth(one) - depth(other))) {
    for (const [a, b, radius] of rods) stroke(seen[a], seen[b], scale * radius / 500 + size / 120, OUTLINE);
    for (const [a, b, radius, part] of rods) stroke(seen[a], seen[b], scale * radius / 500, COLOURS[part]);
  }
}

function tick(now) {
  if (now - lastTick > 30) {
    clock += paused ? 0 : Math.min(now - lastTick, 250) / 1000;
    lastTick = now;
    if (!paused) inView.forEach(draw);
  }
  requestAnimationFrame(tick);
}

const watcher = new IntersectionObserver(changes => {
  for (const {target, isIntersecting, boundingClientRect} of changes) {
    const canvas = target.querySelector("canvas");
    canvas.width = canvas.height = isIntersecting ? boundingClientRect.width * Math.min(devicePixelRatio, 2) : 1;
    if (isIntersecting) draw(inView.set(canvas, decode(canvas)).get(canvas), canvas);
    else inView.delete(canvas);
  }
});
for (const canvas of document.querySelectorAll("canvas")) watcher.observe(canvas.parentElement);
requestAnimationFrame(tick);

addEventListener("pointermove", ({target, buttons, movementX}) => {
  if (!buttons || !inView.has(target)) return;
  inView.get(target).yaw -= movementX / 60;
  draw(inView.get(target), target);
});
const [search, state, pause] = ["search", "state", "pause"].map(id => document.getElementById(id));
search.oninput = state.onchange = () => {
  const words = search.value.toLowerCase();
  for (const card of document.querySelectorAll("article")) {
    card.hidden = !card.matches(state.value) || !card.textContent.toLowerCase().includes(words);
  }
};
pause.onclick = () => {
  paused = !paused;
  pause.textContent = paused ? "Play" : "Pause";
};
