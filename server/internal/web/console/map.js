// A geo key on a Mercator map.

import { address } from "./address.js";
import { repeat } from "./api.js";
import { drawGraticule, drawScale, landOf, loadCountries, nameCountries } from "./earth.js";
import { watchEvents } from "./events.js";
import {
  enclose, heightOf, latitudeOf, metresInPixel, readCoordinates, spellDegrees, spellMetres, wrap,
} from "./mercator.js";
import { byId, clamp, count, pointRow, showPanel } from "./page.js";
import { Scene } from "./scene.js";
import { colours } from "./stage.js";
import { drawStreets } from "./streets.js";
import { Zones } from "./zones.js";

const world = [-180, -90, 180, 90];
const shades = Array.from({ length: 33 }, (_, i) => `hsl(${215 - 170 * (i / 32) ** 2} 75% ${24 + 42 * i / 32}%)`);

// The server takes longitudes up to 180, with west beyond east for a box that crosses it.
function boundsOf([left, south, right, north]) {
  const [west, east] = right - left >= 360 ? [-180, 180] : [wrap(left), wrap(right)];
  return { west, south, east, north };
}

export class MapScene extends Scene {
  routes = { member: "member", fields: "fields", find: "find" };
  unit = "member";
  period = 250;
  closeScale = 3000; // a city fills the screen
  cells = [];
  zones = new Zones(this);

  constructor(stage, key, signal, otherKeys) {
    super(stage, key, signal);
    this.otherKeys = otherKeys;
  }

  start() {
    super.start();
    repeat(5000, this.signal, () => loadCountries().then(() => this.stage.redraw(), () => {}));
    if (!this.key) return;
    showPanel("picked", "Nearest", [], "Click the map for the nearest members and the zones there.");
    this.zones.watch();
    watchEvents(this, this.otherKeys);
  }

  get bounds() {
    const [left, bottom, right, top] = this.stage.view;
    return boundsOf([left, latitudeOf(bottom), right, latitudeOf(top)]);
  }

  toPlane({ x, y }) { return [this.stage.x + wrap(x - this.stage.x), heightOf(y)]; }
  fromPlane(x, y) { return { x: wrap(x), y: latitudeOf(y) }; }
  readPlaces(text) { return readCoordinates(text); }

  spellPlace(x, y) {
    const places = clamp(Math.ceil(Math.log10(this.stage.scale)), 2, 7);
    return `${spellDegrees(latitudeOf(y), places, "NS")}, ${spellDegrees(wrap(x), places, "EW")}`;
  }

  // Closes in on the members, in ever finer cells. A key without members is framed by its zones.
  async extent() {
    let boxes = [world];
    for (let round = 0; round < 4; round++) {
      const { cells, members = [] } = await this.ask("map", boundsOf(enclose(boxes)));
      const before = enclose(boxes);
      boxes = cells ?? members.map(({ x, y }) => [x, y, x, y]);
      if (!cells || enclose(boxes)[2] - enclose(boxes)[0] > (before[2] - before[0]) / 2) break;
    }
    return boxes.length ? boxes : this.zones.boxesIn(boundsOf(world));
  }

  frame(boxes) {
    const [west, south, east, north] = boxes.length ? enclose(boxes) : [-180, -60, 180, 75];
    const pad = 0.002; // so that a lone point has surroundings
    this.stage.fit(west - pad, heightOf(south) - pad, east + pad, heightOf(north) + pad);
  }

  confine() {
    const { stage } = this;
    stage.scale = clamp(stage.scale, stage.width / 420, 2e7);
    stage.x = wrap(stage.x);
    stage.y = clamp(stage.y, -180, 180);
  }

  moved() {
    super.moved();
    this.zones.refresh();
  }

  pick(place, reach) {
    if (!this.key) return;
    const member = this.memberAt(place, reach);
    this.origin = this.fromPlane(...this.stage.toPlane(...place));
    this.reach = reach / 2 * metresInPixel(this.stage);
    this.select(member?.name ?? null);
    this.reveal("selected", "zones", "picked");
  }

  async load() {
    const { origin } = this;
    const [{ total, cells = [], members = [] }, nearest] = await Promise.all([
      this.ask("map", this.bounds),
      origin ? this.ask("nearest", origin) : [],
      origin && this.zones.showAt(origin, this.reach),
    ]);
    Object.assign(this, { cells, members, picked: nearest });
    byId("caption").textContent = [
      `${total ? count(total) : "No members"} in view${address.where ? ", filtered" : ""}`, this.zones.caption,
      cells.length && "brighter cells hold more; zoom in for members",
    ].filter(Boolean).join(" · ");
    if (!origin) return;
    const rows = nearest.map((point) => pointRow(point, spellMetres(point.distance ?? 0), () => this.select(point.name, true)));
    showPanel("picked", `Nearest to ${this.spellPlace(...this.toPlane(origin))}`, rows, rows.length ? "" : "No members.");
  }

  showAnswer(answer) {
    super.showAnswer(answer);
    this.zones.mark(answer?.fences ?? []);
  }

  // Labels give way to earlier ones, so the data is labelled before the map.
  draw(pen) {
    const { stage } = this;
    const land = drawStreets(stage, pen) ? null : landOf(stage);
    if (land) Object.assign(pen, { fillStyle: colours.land }).fill(land, "evenodd");
    this.#drawCells(pen, this.cells, (share) => shades[Math.round(32 * share)]);
    this.#drawCells(pen, this.answer?.cells ?? [], (share) => `hsl(317 100% 74% / ${0.2 + 0.6 * share})`);
    const coast = this.cells.length ? `${colours.bright}b0` : `${colours.coast}70`;
    if (land) Object.assign(pen, { strokeStyle: coast, lineWidth: 1 }).stroke(land);
    this.zones.draw(pen);
    if (this.origin) stage.cross(this.screenOf(this.origin), `${colours.picked}99`);
    drawScale(stage, pen);
    this.drawMembers(pen);
    this.zones.label();
    drawGraticule(stage, pen);
    if (land) nameCountries(stage);
  }

  #drawCells(pen, cells, shadeOf) {
    const most = cells.reduce((n, cell) => Math.max(n, cell[4]), 2);
    for (const [west, south, east, north, members] of cells) {
      const [[middle, top], [, bottom]] = [north, south].map((y) => this.screenOf({ x: (west + east) / 2, y }));
      const width = (east - west) * this.stage.scale;
      const gap = width > 6 ? 1 : 0;
      pen.fillStyle = shadeOf(Math.sqrt(members / most));
      pen.fillRect(middle - width / 2, top, Math.max(width - gap, 1), Math.max(bottom - top - gap, 1));
    }
  }
}
