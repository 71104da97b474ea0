// The fences of a geo key: their shapes in view, and the fields of those at a click.

import { repeat } from "./api.js";
import { pathOf } from "./earth.js";
import { latitudeOf, onPlane, spellMetres } from "./mercator.js";
import { count, counted, element, hidePanels, pairRow, showPanel } from "./page.js";
import { colours } from "./stage.js";

// An edge is straight in degrees, so a slanted one curves on the map.
function curved(line) {
  return onPlane(line.flatMap(([lon, lat], i) => {
    const [east, north] = (line[i + 1] ?? line[i]).map((to, axis) => to - line[i][axis]);
    const pieces = east ? Math.min(Math.ceil(Math.abs(north)), 32) || 1 : 1;
    return Array.from({ length: pieces }, (_, n) => [lon + east * n / pieces, lat + north * n / pieces]);
  }));
}

// An area is an outer ring and its holes. A point is a line of one vertex.
function zoneOf({ name, areas = [], lines = [] }) {
  const zone = { name, areas: areas.map((rings) => rings.map(curved)), lines: lines.map(curved) };
  zone.outlines = [...zone.areas.map(([outer]) => outer), ...zone.lines];
  return zone;
}

const boxesOf = (zones) => zones.flatMap(({ outlines }) =>
  outlines.map(({ box: [left, bottom, right, top] }) => [left, latitudeOf(bottom), right, latitudeOf(top)]));

export class Zones {
  caption = "";
  refresh = () => {};
  #inView = [];
  #marked = []; // a command's answer
  #clicked = [];

  constructor(scene) { this.scene = scene; }

  watch() {
    const { scene } = this;
    let askedAt = 0;
    const hurry = repeat(3000, scene.signal, async () => {
      askedAt = performance.now();
      const { fences, more } = await scene.ask("fences", scene.bounds);
      this.#inView = fences.map(zoneOf);
      this.caption = more ? `the ${count(fences.length)} zones nearest the middle, of more` :
        fences.length ? counted(fences.length, "zone") : "";
      scene.stage.redraw();
    });
    // Shapes are large, so a moving view asks for them only now and then.
    let waiting = 0;
    this.refresh = () => {
      waiting ||= setTimeout(() => {
        waiting = 0;
        hurry();
      }, askedAt + 700 - performance.now());
    };
  }

  async boxesIn(bounds) { return boxesOf((await this.scene.ask("fences", bounds)).fences.map(zoneOf)); }

  mark(fences) {
    this.#marked = fences.map(zoneOf);
    if (fences.length) this.scene.show(boxesOf(this.#marked));
  }

  async showAt(place, reach) {
    const { fences, more } = await this.scene.ask("zones", { ...place, reach });
    this.#clicked = fences.map(({ name }) => name);
    if (!fences.length) return hidePanels("zones");
    const rows = fences.flatMap(({ name, distance, fields = [] }) => [
      element("li", "row", element("b", "name", name), distance ? `${spellMetres(distance)} away` : ""),
      ...fields.map(pairRow),
    ]);
    showPanel("zones", "Zones here", rows, more ? `These are ${fences.length} of more.` : "");
  }

  draw(pen) {
    for (const zone of this.#inView) this.#paint(pen, zone, colours.fence, this.#clicked.includes(zone.name));
    for (const zone of this.#marked) this.#paint(pen, zone, colours.answer, true);
  }

  #paint(pen, { areas, lines }, colour, strong) {
    const { stage } = this.scene;
    Object.assign(pen, { fillStyle: `${colour}${strong ? 38 : 18}`, strokeStyle: colour, lineWidth: strong ? 2 : 1 });
    for (const rings of areas) {
      const path = pathOf(stage, rings);
      // The copies of a ring that is wider than the world overlap, and must not cancel.
      pen.fill(path, rings.length === 1 && rings[0].box[2] - rings[0].box[0] > 360 ? "nonzero" : "evenodd");
      pen.stroke(path);
    }
    pen.lineWidth += 1;
    pen.stroke(pathOf(stage, lines, false));
    for (const [point] of lines.filter((line) => line.length === 1)) stage.dot(this.#screenOf(point), colour, 4);
  }

  #screenOf([x, y]) { return this.scene.screenOf({ x, y: latitudeOf(y) }); }

  label() {
    for (const { name, outlines } of this.#inView.length <= 60 ? this.#inView : []) {
      const top = outlines.flat().reduce((a, b) => (b[1] > a[1] ? b : a), [0, -Infinity]);
      this.scene.stage.label(name, this.#screenOf(top), colours.fence);
    }
  }
}
