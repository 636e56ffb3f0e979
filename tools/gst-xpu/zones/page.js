// Draws and edits the regions of a zones file, in the form that document.h gives. Whatever a user has typed
// reaches the page only as textContent or as a field's value.

const TITLES = {zone: "Zone", line: "Line", ignore: "Ignored area"};
const HINTS = {
  polygon: "Click each corner, and then the first one again or Enter. Click beside the picture for its edge. Backspace takes a corner back, and Escape gives up.",
  line: "Click the two ends of the line. Escape gives up.",
  selected: "Drag the shape or a corner. Drag a small dot for a new corner, and right-click a corner to remove it.",
  none: "Add a zone or a line, or click one to change it. An object is where the bottom of its box is, so draw on the ground.",
};
const COLOURS = ["#ffd60a", "#00c8ff", "#ff6b9d", "#46e16e", "#ff9a3c", "#b08cff"];
const NEAR = 9; // pixels of the screen
const $ = (id) => document.getElementById(id);

let file; // the document, with each region's points as pairs
let size; // of the picture
let selected = null, draft = null, pointer = null, drag = null, isChanged = false;

const colourOf = (region) => region.kind === "ignore" ? "#c3c7cf" : COLOURS[(file.regions.indexOf(region) + COLOURS.length) % COLOURS.length];
const toPixels = ([x, y]) => [x * size[0], y * size[1]];
const screenPixel = () => 1 / $("picture").getScreenCTM().a;
const tidy = (fraction) => Math.round(Math.min(Math.max(fraction, 0), 1) * 1e4) / 1e4;
const between = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
const isNear = (a, b) => Math.hypot(...toPixels([a[0] - b[0], a[1] - b[1]])) < NEAR * screenPixel();

// Near the picture's edge, it is on it.
function pointOf(event) {
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform($("picture").getScreenCTM().inverse());
  const reach = NEAR * screenPixel();
  return [at.x, at.y].map((pixels, axis) => pixels > size[axis] - reach ? 1 : tidy(pixels < reach ? 0 : pixels / size[axis]));
}

function tell(text, isFault = false) {
  $("status").textContent = text;
  $("status").classList.toggle("fault", isFault);
}

function change() {
  isChanged = true;
  tell("Not saved yet");
  drawShapes();
}

// The picture

function addShape(parent, tag, attributes, grab) {
  const shape = parent.appendChild(document.createElementNS($("picture").namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.grab = grab;
  return shape;
}

function addText(parent, text, [x, y], pixels) {
  addShape(parent, "text", {x, y, "font-size": pixels * screenPixel()}).textContent = text;
}

function addDot(parent, kind, point, radius, grab) {
  const [cx, cy] = toPixels(point);
  addShape(parent, "circle", {class: kind, cx, cy, r: radius * screenPixel()}, grab);
}

// Right is to the right of one who looks from the first point to the second.
function addDirections(group, [from, to]) {
  const length = Math.hypot(to[0] - from[0], to[1] - from[1]) || 1, middle = between(from, to);
  const [dx, dy] = [0, 1].map((axis) => (to[axis] - from[axis]) / length * screenPixel());
  const at = (out, along) => [middle[0] - out * dy + along * dx, middle[1] + out * dx + along * dy];
  for (const [name, sign] of [["right", 1], ["left", -1]]) {
    const tip = at(28 * sign, 0);
    addShape(group, "path", {class: "arrow", d: `M${middle} L${tip} M${at(21 * sign, 6)} L${tip} L${at(21 * sign, -6)}`});
    addText(group, name, at(48 * sign, 0), 12);
  }
}

function drawRegion(region) {
  const isDraft = region === draft, isLine = region.kind === "line";
  const group = addShape($("shapes"), "g", {class: region.kind + (region === selected ? " selected" : ""), color: colourOf(region)});
  const points = [...region.points, ...(isDraft && pointer ? [pointer] : [])].map(toPixels);
  const outline = {points: points.join(" ")};
  addShape(group, isLine || isDraft ? "polyline" : "polygon", {class: "outline", ...outline}, {region});
  if (isLine && points.length === 2) {
    addShape(group, "polyline", {class: "grip", ...outline}, {region});
    addDirections(group, points);
  }
  if (!isDraft) {
    const mean = [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
    addText(group, region.name, isLine ? [points[0][0], points[0][1] - 18 * screenPixel()] : mean, 15);
  }
  if (!isDraft && region !== selected) return;
  region.points.forEach((point, corner) => {
    const next = region.points[(corner + 1) % region.points.length];
    if (!isLine && !isDraft) addDot(group, "middle", between(point, next), 3.5, {region, corner: corner + 1, isNew: true});
    addDot(group, "corner", point, 6, {region, corner});
  });
}

function drawShapes() {
  $("shapes").replaceChildren();
  for (const region of [...file.regions.filter((other) => other !== selected), selected, draft]) if (region) drawRegion(region);
  $("stage").classList.toggle("drawing", draft !== null);
  for (const kind in TITLES) $(`add-${kind}`).setAttribute("aria-pressed", draft?.kind === kind);
  if (draft) $("hint").textContent = draft.kind === "line" ? HINTS.line : HINTS.polygon;
  else $("hint").textContent = selected ? HINTS.selected : HINTS.none;
  [...$("cards").children].forEach((card, i) => card.classList.toggle("selected", file.regions[i] === selected));
}

// The list

function makeCard(region) {
  const card = $("card").content.firstElementChild.cloneNode(true), fields = card.elements;
  card.style.setProperty("--colour", colourOf(region));
  card.querySelector("legend").textContent = TITLES[region.kind];
  for (const key of ["name", "labels", "anchor", "dwell"]) {
    fields[key].value = region[key] || "";
    fields[key].oninput = ({target}) => {
      region[key] = key === "dwell" ? Number(target.value) : target.value.trim();
      change();
    };
  }
  fields.turn.onclick = () => {
    region.points.reverse();
    change();
  };
  fields.remove.onclick = () => {
    file.regions.splice(file.regions.indexOf(region), 1);
    selected = null;
    drawCards();
    change();
  };
  for (const part of card.querySelectorAll("[data-for]")) if (part.dataset.for !== region.kind) part.remove();
  card.addEventListener("focusin", () => {
    selected = region;
    drawShapes();
  });
  return card;
}

const drawCards = () => $("cards").replaceChildren(...file.regions.map(makeCard));

// Drawing a new region

function begin(kind) {
  let number = 1;
  while (file.regions.some((region) => region.name === `${kind} ${number}`)) number++;
  draft = {kind, name: `${kind} ${number}`, points: [], labels: "", dwell: 0, anchor: file.anchor};
  selected = pointer = null;
  document.activeElement.blur(); // or Enter would press the button again
  drawShapes();
}

function finish() {
  if (draft.points.length < (draft.kind === "line" ? 2 : 3)) return;
  file.regions.push(draft);
  [selected, draft] = [draft, null];
  drawCards();
  change();
  const name = $("cards").lastElementChild.elements.name;
  name.focus();
  name.select();
}

function extend(point) {
  if (draft.points.length && (isNear(point, draft.points[0]) || isNear(point, draft.points.at(-1)))) return finish();
  draft.points.push(point);
  if (draft.kind === "line") finish();
  drawShapes();
}

function pressKey(event) {
  if (!draft || event.target.matches("input, select")) return;
  if (event.key === "Enter") finish();
  else if (event.key === "Backspace") draft.points.pop();
  else if (event.key === "Escape") draft = null;
  else return;
  event.preventDefault();
  drawShapes();
}

// Changing one

function press(event) {
  if (event.button !== 0) return;
  if (draft) {
    event.preventDefault(); // which would take the focus from the new name
    return extend(pointOf(event));
  }
  const grab = event.target.grab;
  selected = grab?.region || null;
  drag = grab && {...grab, from: pointOf(event), points: [...selected.points]};
  $("stage").setPointerCapture(event.pointerId);
  drawShapes();
}

function move(event) {
  pointer = pointOf(event);
  if (draft) drawShapes();
  if (!drag || (!drag.hasMoved && isNear(pointer, drag.from))) return; // A click only selects.
  drag.hasMoved = true;
  if (drag.corner === undefined) {
    const steps = [0, 1].map((axis) => {
      const values = drag.points.map((point) => point[axis]);
      return Math.min(Math.max(pointer[axis] - drag.from[axis], -Math.min(...values)), 1 - Math.max(...values));
    });
    drag.region.points = drag.points.map((point) => point.map((value, axis) => tidy(value + steps[axis])));
  } else {
    drag.region.points = [...drag.points];
    drag.region.points.splice(drag.corner, drag.isNew ? 0 : 1, pointer);
  }
  change();
}

function removeCorner(event) {
  const {region, corner, isNew} = event.target.grab || {};
  if (corner === undefined || isNew) return;
  event.preventDefault();
  if (region.points.length <= 3) return;
  region.points.splice(corner, 1);
  change();
}

// The file

async function exchange(options) {
  const answer = await fetch("zones", options).catch(() => Promise.reject(Error("gst-xpu-1.0 zones is no longer running.")));
  if (!answer.ok) throw Error(await answer.text());
  const place = file ? file.regions.indexOf(selected) : -1;
  file = await answer.json();
  for (const region of file.regions) region.points = region.points.flatMap((x, i, all) => i % 2 ? [] : [[x, all[i + 1]]]);
  selected = file.regions[place] || null;
  isChanged = false;
  document.title = $("file").textContent = file.file;
  drawCards();
  drawShapes();
}

async function save() {
  if (draft) finish();
  if (![...$("cards").querySelectorAll("input")].every((field) => field.reportValidity())) return tell("Not saved: a field is wrong.", true);
  const regions = file.regions.map((region) => ({...region, points: region.points.flat()}));
  try {
    await exchange({method: "PUT", body: JSON.stringify({revision: file.revision, regions})});
    tell("Saved");
  } catch (fault) {
    tell(`Not saved: ${fault.message}`, true);
  }
}

async function start() {
  const frame = Object.assign(new Image(), {src: "frame.jpg"});
  await frame.decode();
  size = [frame.naturalWidth, frame.naturalHeight];
  $("picture").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  await exchange();
  for (const kind in TITLES) $(`add-${kind}`).onclick = () => begin(kind);
  $("save").onclick = save;
  Object.assign($("stage"), {onpointerdown: press, onpointermove: move, oncontextmenu: removeCorner});
  $("stage").onpointerup = $("stage").onpointercancel = () => { drag = null; };
  addEventListener("keydown", pressKey);
  addEventListener("resize", drawShapes);
  addEventListener("beforeunload", (event) => { if (isChanged) event.preventDefault(); });
}

start().catch((fault) => tell(fault.message, true));
