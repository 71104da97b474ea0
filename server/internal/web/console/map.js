// A geo key on a Mercator map, whose plane is in degrees of longitude.

import { ask, byId, count, element, repeat, showPicked, showProblem, urlOf } from "./page.js";
import { earthRadius, partsOf, wrap } from "./shapes.js";
import { colours } from "./stage.js";

const radians = Math.PI / 180;
const edge = 85.05; // what lies nearer a pole is drawn on the map's edge
const clamp = (n, least, most) => Math.max(least, Math.min(most, n));
const heightOf = (lat) => Math.asinh(Math.tan(clamp(lat, -edge, edge) * radians)) / radians;
const latitudeOf = (y) => (Math.abs(y) >= 180 ? 90 * Math.sign(y) : Math.atan(Math.sinh(y * radians)) / radians);
const onPlane = (ring) => ring.map(([lon, lat]) => [lon, heightOf(lat)]);
const spellMetres = (m) => (m < 1000 ? `${count(m)} m` : `${+(m / 1000).toFixed(1)} km`);

let countries = [];
const countriesLoaded = fetch(urlOf("countries.json")).then((r) => r.json()).then((file) => {
  countries = file.rings.map((steps) => {
    let [lon, lat] = [0, 0];
    return onPlane(Array.from({ length: steps.length / 2 }, (_, i) =>
      [(lon += steps[2 * i]) / 100, (lat += steps[2 * i + 1]) / 100]));
  });
});

export class MapScene {
  picture = { total: 0 };
  fences = [];
  nearest = [];
  origin = null;
  refresh = () => {};

  constructor(stage, key, signal) {
    Object.assign(this, { stage, key, signal });
    countriesLoaded.then(() => stage.redraw());
    showPicked("Nearest", [], spellMetres, key ? "Click the map to find the nearest members." : "");
  }

  async start() {
    await this.fit();
    if (!this.key) return;
    this.refresh = repeat(250, this.signal, () => this.#load(), showProblem);
    const hurryEvents = repeat(1000, this.signal, () => this.#loadEvents());
    repeat(5000, this.signal, () => this.#loadFences().then(hurryEvents));
  }

  #ask(route, parameters) { return ask(route, { key: this.key, ...parameters }, this.signal); }

  async fit() {
    const [west, south, east, north] = this.key ? await this.#ask("extent") : [-180, -60, 180, 75];
    this.stage.fit(west, heightOf(south), east, heightOf(north));
  }

  confine() {
    const { stage } = this;
    stage.scale = clamp(stage.scale, stage.width / 400, 2e7);
    stage.x = wrap(stage.x);
    stage.y = clamp(stage.y, -180, 180);
  }

  pick(x, y) {
    this.origin = { x: wrap(x), y: latitudeOf(y) };
    this.refresh();
  }

  async #load() {
    const [left, bottom, right, top] = this.stage.view;
    const [west, east] = right - left >= 360 ? [-180, 180] : [wrap(left), wrap(right)];
    [this.picture, this.nearest] = await Promise.all([
      this.#ask("map", { west, east, south: latitudeOf(bottom), north: latitudeOf(top) }),
      this.origin ? this.#ask("nearest", this.origin) : [],
    ]);
    const hint = this.picture.cells ? " · brighter cells hold more; zoom in for members" : "";
    byId("caption").textContent = `${this.key.text}: ${count(this.picture.total)} in view${hint}`;
    if (this.origin) {
      showPicked(`Nearest to ${this.origin.x.toFixed(4)}, ${this.origin.y.toFixed(4)}`, this.nearest, spellMetres);
    }
    showProblem(null);
    this.stage.redraw();
  }

  async #loadFences() {
    const { fences, total } = await this.#ask("fences");
    this.fences = fences.map((fence) => ({ ...fence, parts: partsOf(fence).map((rings) => rings.map(onPlane)) }));
    byId("events-section").hidden = total === 0;
    byId("events-note").textContent = fences.length < total ? `${fences.length} of ${count(total)} fences` : "";
  }

  async #loadEvents() {
    const streams = new Map(this.fences.map((fence) => [fence.stream.escaped, fence.stream]));
    const events = streams.size ? await this.#ask("events", { stream: [...streams.values()].slice(0, 8) }) : [];
    byId("events").replaceChildren(...events.map((event) => {
      const kind = element("span", "kind", event.event);
      kind.dataset.kind = event.event;
      return element("li", "row", element("span", "dim", new Date(event.at).toLocaleTimeString("en-GB")), kind,
        element("span", "name", event.member), element("span", "dim name", event.fence));
    }));
  }

  draw(pen, project) {
    const centre = this.stage.x;
    const place = ({ x, y }) => project(centre + wrap(x - centre), heightOf(y));
    this.#drawRings(pen, project, countries, colours.land, colours.border);
    this.#drawCells(pen, place);
    for (const rings of this.fences.flatMap((fence) => fence.parts)) {
      this.#drawRings(pen, project, rings, `${colours.fence}20`, colours.fence);
    }
    this.stage.members(this.picture.members ?? [], this.nearest, this.origin, place);
    for (const { name, parts } of this.fences.length <= 30 ? this.fences : []) {
      const [x, y] = parts.flat(2).reduce((a, b) => (b[1] > a[1] ? b : a), [0, -Infinity]);
      this.stage.label(name, project(centre + wrap(x - centre), y), colours.fence);
    }
    this.#drawScale(pen);
  }

  // Rings are drawn once for each copy of the world that is in view.
  #drawRings(pen, project, rings, fill, stroke) {
    const [left, bottom, right, top] = this.stage.view;
    pen.beginPath();
    for (const ring of rings) {
      ring.box ??= ring.reduce(
        ([l, b, r, t], [x, y]) => [Math.min(l, x), Math.min(b, y), Math.max(r, x), Math.max(t, y)],
        [Infinity, Infinity, -Infinity, -Infinity]);
      const [l, b, r, t] = ring.box;
      if (b > top || t < bottom) continue;
      for (let shift = 360 * Math.ceil((left - r) / 360); l + shift <= right; shift += 360) {
        ring.forEach(([x, y], i) => pen[i ? "lineTo" : "moveTo"](...project(x + shift, y)));
        pen.lineTo(...project(ring[0][0] + shift, ring[0][1]));
      }
    }
    Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: 1 });
    // The copies of a ring that is wider than the world overlap, and must not cancel.
    pen.fill(rings.length === 1 && rings[0].box[2] - rings[0].box[0] > 360 ? "nonzero" : "evenodd");
    pen.stroke();
  }

  #drawCells(pen, place) {
    const cells = this.picture.cells ?? [];
    const most = cells.reduce((n, cell) => Math.max(n, cell[4]), 2);
    const shades = Array.from({ length: 33 }, (_, i) => `hsl(${215 - 170 * (i / 32) ** 2} 75% ${24 + 42 * i / 32}%)`);
    for (const [west, south, east, north, members] of cells) {
      const [[x, top], [, bottom]] = [place({ x: west, y: north }), place({ x: west, y: south })];
      const width = (east - west) * this.stage.scale;
      const gap = width > 6 ? 1 : 0;
      pen.fillStyle = shades[Math.round(32 * Math.sqrt(members / most))];
      pen.fillRect(x, top, width - gap, Math.max(bottom - top - gap, 1));
    }
  }

  #drawScale(pen) {
    const { stage } = this;
    const metresInPixel = earthRadius * radians / Math.cosh(stage.y * radians) / stage.scale;
    const power = 10 ** Math.floor(Math.log10(150 * metresInPixel));
    const metres = [5, 2, 1].map((n) => n * power).find((m) => m <= 150 * metresInPixel);
    pen.fillStyle = colours.text;
    pen.fillRect(14, stage.height - 16, metres / metresInPixel, 2);
    stage.label(spellMetres(metres), [7, stage.height - 16], colours.text);
  }
}
