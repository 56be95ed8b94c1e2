// Goes through the volume of a scan's report. The page holds every axial slice as a tile of a few large images.

const STEPS_PER_MM = 100;
const NOT_SHOWN = 0xffff;
const MARKER_REACH_MM = 2;
const WHEEL_PIXELS_PER_SLICE = 30;

const explorer = document.querySelector(".explorer");
const viewer = explorer.querySelector(".viewer");
const stack = JSON.parse(document.getElementById("stack").textContent);
const [frames, rows, lines] = stack.shape;
const axes = {
  sweep: { count: frames, lengthMm: stack.extent_mm[0], words: "along the sweep", other: "lateral" },
  lateral: { count: lines, lengthMm: stack.extent_mm[2], words: "along the probe", other: "sweep" },
};
// The axial pane shows one position of the sweep, and the sagittal pane one lateral position.
const paneOf = (axis) => viewer.querySelector(`figure[data-axis=${axis}]`);
const sliderOf = (axis) => paneOf(axis).querySelector("input");

async function loadImage(url) {
  const image = new Image();
  image.src = url;
  await image.decode();
  return createImageBitmap(image);
}

function decodeDepths(base64) {
  return new DataView(Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)).buffer);
}

const depths = stack.depths.map(decodeDepths);
const sprites = {};
for (const [name, url] of Object.entries(stack.sprites)) {
  sprites[name] = await loadImage(url);
}

function drawSlice(canvas, axis, index) {
  const sprite = sprites[canvas.className];
  const tilesAcross = sprite.width / lines;
  const context = canvas.getContext("2d");
  const copy = (frame, firstLine, width, left) => {
    const tileLeft = (frame % tilesAcross) * lines;
    const tileTop = Math.floor(frame / tilesAcross) * rows;
    context.drawImage(sprite, tileLeft + firstLine, tileTop, width, rows, left, 0, width, rows);
  };
  context.clearRect(0, 0, canvas.width, canvas.height);
  if (axis === "sweep") {
    copy(index, 0, lines, 0);
  } else {
    for (let frame = 0; frame < frames; frame++) copy(frame, index, 1, frame);
  }
}

// Through the middle of each scan line, and on to the outer edges of each stretch.
function tracePath(trace, axis, index) {
  const count = axes[axes[axis].other].count;
  const stepsAt = (along) => trace.getUint16(2 * (axis === "sweep" ? index * lines + along : along * lines + index), true);
  const isShown = (along) => along >= 0 && along < count && stepsAt(along) !== NOT_SHOWN;
  let path = "";
  for (let along = 0; along < count; along++) {
    if (!isShown(along)) continue;
    const depthMm = stepsAt(along) / STEPS_PER_MM;
    if (!isShown(along - 1)) path += `M${along} ${depthMm}`;
    path += `L${along + 0.5} ${depthMm}`;
    if (!isShown(along + 1)) path += "h0.5";
  }
  return path;
}

function show(axis, wanted) {
  const { count, lengthMm, words } = axes[axis];
  const pane = paneOf(axis);
  const slider = sliderOf(axis);
  slider.value = wanted; // The slider keeps it within the scan.
  const index = slider.valueAsNumber;
  const share = (index + 0.5) / count;
  const place = `${Math.round(share * lengthMm)} mm ${words}`;
  slider.setAttribute("aria-valuetext", place);
  pane.querySelector("output").textContent = place;
  explorer.style.setProperty(`--${axis}`, `${100 * share}%`);
  pane.querySelectorAll("canvas").forEach((canvas) => drawSlice(canvas, axis, index));
  pane.querySelectorAll("path").forEach((path, number) => path.setAttribute("d", tracePath(depths[number], axis, index)));
  for (const marker of pane.querySelectorAll(".marker")) {
    marker.hidden = Math.abs(marker.dataset.acrossMm - share * lengthMm) > MARKER_REACH_MM;
  }
  document.querySelector("button[aria-current]")?.removeAttribute("aria-current");
}

const showShare = (axis, share) => show(axis, Math.floor(share * axes[axis].count));

// Calls back with the shares of an image's width and height at a click, and along a drag of the mouse.
function onPoint(image, callback) {
  const point = (event) => {
    const box = image.getBoundingClientRect();
    callback((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
  };
  image.addEventListener("click", point);
  image.addEventListener("mousemove", (event) => event.buttons === 1 && point(event));
}

function turnByWheel(axis) {
  let pixels = 0;
  return (event) => {
    if (event.ctrlKey) return; // That zooms the page.
    event.preventDefault();
    // A notch of a wheel is one slice. A touchpad sends many small steps, which add up.
    pixels += event.deltaY;
    if (Math.abs(pixels) >= WHEEL_PIXELS_PER_SLICE) {
      show(axis, sliderOf(axis).valueAsNumber + Math.sign(pixels));
      pixels = 0;
    }
  };
}

for (const axis of Object.keys(axes)) {
  const slider = sliderOf(axis);
  const image = paneOf(axis).querySelector(".ruled");
  slider.addEventListener("input", () => show(axis, slider.valueAsNumber));
  image.addEventListener("wheel", turnByWheel(axis), { passive: false });
  onPoint(image, (across) => {
    showShare(axes[axis].other, across);
    slider.focus({ preventScroll: true });
  });
  show(axis, slider.valueAsNumber);
}

for (const map of explorer.querySelectorAll(".maps .ruled")) {
  onPoint(map, (across, down) => {
    showShare("lateral", across);
    showShare("sweep", down);
  });
  map.addEventListener("click", () => {
    sliderOf("sweep").focus({ preventScroll: true });
    viewer.scrollIntoView({ block: "nearest" });
  });
}

for (const button of document.querySelectorAll("button[data-sweep-mm]")) {
  button.disabled = false;
  button.addEventListener("click", () => {
    showShare("sweep", button.dataset.sweepMm / axes.sweep.lengthMm);
    showShare("lateral", button.dataset.lateralMm / axes.lateral.lengthMm);
    button.setAttribute("aria-current", "true");
    viewer.scrollIntoView({ block: "nearest" });
  });
}

explorer.classList.add("is-live");
