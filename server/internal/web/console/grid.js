// A grid from above, with the view of one entity.

import { address } from "./address.js";
import { byId, clamp, count, counted, pointRow, showPanel } from "./page.js";
import { Scene } from "./scene.js";
import { colours } from "./stage.js";

export class GridScene extends Scene {
  routes = { member: "entity", fields: "grid-fields", find: "grid-find" };
  unit = "entity";
  period = 100;
  cellSize = null; // unknown until the first answer

  get closeScale() { return 60 / (this.cellSize ?? 1); }

  toPlane({ x, y }) { return [x, y]; }
  fromPlane(x, y) { return { x, y }; }

  spellPlace(x, y) {
    const places = clamp(Math.ceil(Math.log10(this.stage.scale)), 0, 20);
    return `x ${x.toFixed(places)}, y ${y.toFixed(places)}`;
  }

  readPlaces(text) {
    const numbers = text.split(/[\s,;]+/).map(Number);
    const valid = [2, 3].includes(numbers.length) && numbers.every(Number.isFinite);
    return valid ? [{ x: numbers[0], y: numbers[1], reading: "" }] : [];
  }

  async extent() { return [await this.ask("grid-extent")]; }

  frame(boxes) {
    const [left, bottom, right, top] = [Math.min, Math.min, Math.max, Math.max].map((outermost, side) =>
      outermost(...boxes.map((box) => box[side])));
    const pad = left === right && bottom === top ? this.cellSize ?? 1 : 0;
    this.stage.fit(left - pad, bottom - pad, right + pad, top + pad);
  }

  confine() {
    const { stage, cellSize } = this;
    if (cellSize) stage.scale = clamp(stage.scale, 1e-7 / cellSize, 1e4 / cellSize);
  }

  pick(place, reach) {
    const entity = this.memberAt(place, 3 * reach);
    if (entity) this.select(entity.name);
  }

  async load() {
    const [west, south, east, north] = this.stage.view;
    const viewer = this.selected;
    const [world, sight] = await Promise.all([
      this.ask("grid", { west, south, east, north }),
      viewer && this.ask("view", { member: viewer.name }).catch(() => null), // it may have left
    ]);
    this.signal.throwIfAborted();
    Object.assign(this, { cellSize: world.cellSize, members: world.members, origin: viewer, picked: sight?.members ?? [] });
    byId("caption").textContent = `${count(world.members.length)} of ${counted(world.total, "entity")}` +
      `${world.cut ? ", nearest the middle; zoom in for the rest" : " in view"}${address.where ? ", filtered" : ""}` +
      ` · cells of ${world.cellSize}`;
    if (!sight) return showPanel("picked", "View", [], "Click an entity for its fields and what it sees.");
    const rows = sight.members.map((point) =>
      pointRow(point, (point.distance ?? 0).toPrecision(3), () => this.select(point.name, Boolean(address.follow))));
    showPanel("picked", `What ${viewer.name.text} sees`, rows,
      sight.total > rows.length ? `The nearest ${rows.length} of ${count(sight.total)}` : counted(rows.length, "entity"));
  }

  draw(pen) {
    const { stage, cellSize, selected } = this;
    const side = cellSize * stage.scale;
    const cornerOf = (x, y) => stage.toScreen(Math.floor(x / cellSize) * cellSize, Math.floor(y / cellSize) * cellSize);
    if (side >= 6) {
      const [left, bottom] = cornerOf(...stage.view);
      pen.fillStyle = colours.line;
      for (let i = 0; i * side < stage.width + side; i++) pen.fillRect(Math.round(left + i * side), 0, 1, stage.height);
      for (let i = 0; i * side < stage.height + side; i++) pen.fillRect(0, Math.round(bottom - i * side), stage.width, 1);
    }
    if (selected) {
      const [left, bottom] = cornerOf(selected.x, selected.y);
      pen.fillStyle = `${colours.picked}24`;
      pen.fillRect(left - side, bottom - 2 * side, 3 * side, 3 * side);
    }
    this.drawMembers(pen);
  }
}
