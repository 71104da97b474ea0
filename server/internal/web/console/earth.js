// What tells where the map is: countries, the graticule and the scale.

import { urlOf } from "./api.js";
import { heightOf, latitudeOf, metresInPixel, onPlane, spellDegrees, spellMetres, wrap } from "./mercator.js";
import { colours } from "./stage.js";

let countries = [];

export async function loadCountries() {
  if (countries.length) return;
  const file = await (await fetch(urlOf("countries.json"))).json();
  countries = file.countries.map(({ name, label, rings }) => ({
    name,
    label: [label[0], heightOf(label[1])],
    rings: rings.map((steps) => {
      let [lon, lat] = [0, 0];
      return onPlane(Array.from({ length: steps.length / 2 }, (_, i) =>
        [(lon += steps[2 * i]) / 100, (lat += steps[2 * i + 1]) / 100]));
    }),
  }));
}

// Returns lines on the plane as a path on the screen, once for each copy of the world that is in view.
export function pathOf(stage, lines, closed = true) {
  const [left, bottom, right, top] = stage.view;
  const { scale } = stage;
  const path = new Path2D();
  for (const line of lines) {
    const [l, b, r, t] = line.box;
    if (b > top || t < bottom) continue;
    for (let shift = 360 * Math.ceil((left - r) / 360); l + shift <= right; shift += 360) {
      line.forEach(([x, y], i) => path[i ? "lineTo" : "moveTo"]((x + shift - left) * scale, (top - y) * scale));
      if (closed) path.lineTo((line[0][0] + shift - left) * scale, (top - line[0][1]) * scale);
    }
  }
  return path;
}

export const landOf = (stage) => pathOf(stage, countries.flatMap(({ rings }) => rings));

function holds({ rings }, x, y) {
  let inside = false;
  for (const ring of rings.filter(({ box }) => box[1] <= y && y <= box[3])) {
    const across = x + 360 * Math.ceil((ring.box[0] - x) / 360);
    ring.forEach(([ax, ay], i) => {
      const [bx, by] = ring.at(i - 1);
      if (ay > y !== by > y && across < ax + (bx - ax) * (y - ay) / (by - ay)) inside = !inside;
    });
  }
  return inside;
}

// A country is named at its heart. If that is out of view, the one in the middle is named at the foot of the map.
export function nameCountries(stage) {
  const placeOf = ({ label: [x, y] }) => stage.toScreen(stage.x + wrap(x - stage.x), y);
  const inView = ([x, y]) => x >= 0 && y >= 0 && x <= stage.width && y <= stage.height;
  const central = countries.find((country) => holds(country, stage.x, stage.y));
  if (central && !inView(placeOf(central))) {
    stage.label(central.name, [stage.width / 2, stage.height - 64], colours.text, true);
  }
  for (const country of countries) {
    const wideEnough = country.rings.some(({ box }) => (box[2] - box[0]) * stage.scale > 3 * country.name.length + 8);
    if (wideEnough) stage.label(country.name, placeOf(country), colours.text, true);
  }
}

// Returns the round degrees between two ends, at least so far apart, and the decimals that they need.
function roundDegrees(from, to, apart) {
  const power = 10 ** Math.floor(Math.log10(apart));
  const step = apart > 10 ? [15, 30].find((n) => n >= apart) ?? 60 : [1, 2, 5, 10].map((n) => n * power).find((n) => n >= apart);
  const first = Math.ceil(from / step);
  const degrees = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
  return [degrees, Math.max(0, -Math.floor(Math.log10(step) + 1e-9))];
}

export function drawGraticule(stage, pen) {
  const [left, bottom, right, top] = stage.view;
  const [south, north] = [Math.max(latitudeOf(bottom), -80), Math.min(latitudeOf(top), 80)];
  const [meridians, lonPlaces] = roundDegrees(left, right, 110 / stage.scale);
  const [parallels, latPlaces] = roundDegrees(south, north, 90 * (latitudeOf(top) - latitudeOf(bottom)) / stage.height);
  const rule = (...box) => Object.assign(pen, { fillStyle: colours.line }).fillRect(...box);
  for (const lon of meridians) {
    const x = Math.round(stage.toScreen(lon, 0)[0]);
    rule(x, 0, 1, stage.height);
    stage.label(spellDegrees(wrap(lon), lonPlaces, "EW"), [x, stage.height - 9], colours.text, true);
  }
  for (const lat of parallels) {
    const y = Math.round(stage.toScreen(0, heightOf(lat))[1]);
    rule(0, y, stage.width, 1);
    stage.label(spellDegrees(lat, latPlaces, "NS"), [-3, y + 3], colours.text);
  }
}

export function drawScale(stage, pen) {
  const longest = 110 * metresInPixel(stage);
  const power = 10 ** Math.floor(Math.log10(longest));
  const metres = [5, 2, 1].map((n) => n * power).find((m) => m <= longest);
  pen.fillStyle = colours.bright;
  pen.fillRect(10, stage.height - 28, metres / metresInPixel(stage), 2);
  stage.label(spellMetres(metres), [3, stage.height - 27], colours.bright);
}
