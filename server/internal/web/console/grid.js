// A grid from above, with the view of one entity.

import { ask, byId, count, repeat, showPicked, showProblem } from "./page.js";
import { colours } from "./stage.js";

const everywhere = 1e15;
const spellDistance = (distance) => distance.toPrecision(3);

export class GridScene {
  world = { cellSize: 1, total: 0, members: [] };
  viewer = null;
  seen = []; // the viewer comes first
  refresh = () => {};

  constructor(stage, key, signal) { Object.assign(this, { stage, key, signal }); }

  async start() {
    await this.fit();
    this.refresh = repeat(100, this.signal, () => this.#load(), showProblem);
    this.pick(this.stage.x, this.stage.y);
  }

  #ask(route, parameters) { return ask(route, { key: this.key, ...parameters }, this.signal); }

  async fit() {
    const { members, cellSize } = this.world = await this.#ask("grid", { x: 0, y: 0, radius: everywhere });
    const [xs, ys] = ["x", "y"].map((axis) => (members.length ? members.map((member) => member[axis]) : [0]));
    const pad = cellSize / 2;
    this.stage.fit(Math.min(...xs) - pad, Math.min(...ys) - pad, Math.max(...xs) + pad, Math.max(...ys) + pad);
  }

  confine() {
    const { stage, world } = this;
    stage.scale = Math.max(1e-6 / world.cellSize, Math.min(stage.scale, 1e4 / world.cellSize));
  }

  pick(x, y) {
    const away = (member) => Math.hypot(member.x - x, member.y - y);
    this.viewer = this.world.members.reduce((a, b) => (a && away(a) <= away(b) ? a : b), null)?.name;
    this.refresh();
  }

  async #load() {
    const { stage, viewer } = this;
    const radius = Math.min(Math.hypot(stage.width, stage.height) / 2 / stage.scale, everywhere);
    const [world, seen] = await Promise.all([
      this.#ask("grid", { x: stage.x, y: stage.y, radius }),
      viewer ? this.#ask("view", { entity: viewer }).catch(() => []) : [], // it may have left
    ]);
    const isViewer = (point) => point.name.escaped === viewer.escaped;
    Object.assign(this, { world, seen: seen.sort((a, b) => isViewer(b) - isViewer(a)) });
    byId("caption").textContent = `${this.key.text}: ${count(world.members.length)} of ${count(world.total)} entities` +
      ` · cells of ${world.cellSize}`;
    showPicked(seen.length ? `What ${viewer.text} sees` : "View", seen.slice(1), spellDistance,
      "Click an entity to follow its view.");
    showProblem(null);
    stage.redraw();
  }

  draw(pen, project) {
    const { stage, world: { cellSize, members }, seen: [viewer] } = this;
    const side = cellSize * stage.scale;
    const cornerOf = (x, y) => project(Math.floor(x / cellSize) * cellSize, Math.floor(y / cellSize) * cellSize);
    if (side >= 6) {
      const [left, bottom] = cornerOf(...stage.view);
      pen.fillStyle = colours.line;
      for (let i = 0; i * side < stage.width + side; i++) pen.fillRect(Math.round(left + i * side), 0, 1, stage.height);
      for (let i = 0; i * side < stage.height + side; i++) pen.fillRect(0, Math.round(bottom - i * side), stage.width, 1);
    }
    if (viewer) {
      const [left, bottom] = cornerOf(viewer.x, viewer.y);
      pen.fillStyle = `${colours.picked}24`;
      pen.fillRect(left - side, bottom - 2 * side, 3 * side, 3 * side);
    }
    stage.members(members, this.seen, viewer, ({ x, y }) => project(x, y));
  }
}
