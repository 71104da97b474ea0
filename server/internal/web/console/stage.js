// A canvas that pans and zooms over a plane whose y points up. A scene draws on it and hears of clicks and moves.

import { byId } from "./page.js";

export const colours = {
  sea: "#0a1017", land: "#131d29", coast: "#8497ad", line: "#8fa0b326", text: "#8fa0b3", bright: "#dde5ee",
  member: "#5cc8f5", picked: "#ffc857", fence: "#6fdc9c", answer: "#ff7ad9",
};

export class Stage {
  x = 0;
  y = 0;
  scale = 1; // pixels for a unit of the plane
  width = 1;
  height = 1;
  scene = null;
  #pointer = null;
  #queued = false;
  #labels = []; // the boxes of this frame's labels

  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    new ResizeObserver(() => this.measure()).observe(canvas);
  }

  measure() {
    if (!this.canvas.clientWidth) return; // it is hidden
    [this.width, this.height] = [this.canvas.clientWidth, Math.max(this.canvas.clientHeight, 1)];
    this.moved();
  }

  toScreen(x, y) { return [(x - this.x) * this.scale + this.width / 2, (this.y - y) * this.scale + this.height / 2]; }
  toPlane(x, y) { return [(x - this.width / 2) / this.scale + this.x, (this.height / 2 - y) / this.scale + this.y]; }

  // The plane's left, bottom, right and top.
  get view() { return [...this.toPlane(0, this.height), ...this.toPlane(this.width, 0)]; }

  lookAt(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    this.moved();
  }

  fit(left, bottom, right, top) {
    const scale = 0.88 * Math.min(this.width / (right - left), this.height / (top - bottom));
    this.lookAt((left + right) / 2, (bottom + top) / 2, scale);
  }

  zoom(factor, atX = this.width / 2, atY = this.height / 2) {
    const [x, y] = this.toPlane(atX, atY);
    this.scale *= factor;
    this.scene?.confine();
    const [screenX, screenY] = this.toScreen(x, y);
    this.pan(atX - screenX, atY - screenY);
  }

  pan(right, down) { this.lookAt(this.x - right / this.scale, this.y + down / this.scale); }

  moved() {
    this.scene?.confine();
    this.scene?.moved();
    this.redraw();
  }

  // Shows the coordinates of a place on the screen, or without one those of the middle.
  point(place) {
    this.#pointer = place;
    byId("pointer").textContent = this.scene?.spellPlace(...(place ? this.toPlane(...place) : [this.x, this.y])) ?? "";
  }

  redraw() {
    if (this.#queued) return;
    this.#queued = true;
    requestAnimationFrame(() => {
      this.#queued = false;
      const { canvas, pen } = this;
      const [width, height] = [this.width, this.height].map((size) => Math.round(size * devicePixelRatio));
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
      pen.font = "12px system-ui, sans-serif";
      pen.fillStyle = colours.sea;
      pen.fillRect(0, 0, this.width, this.height);
      this.#labels = [];
      this.scene?.draw(pen);
      if (canvas.matches(":focus-visible")) this.cross([this.width / 2, this.height / 2], "#ffffff");
      this.point(this.#pointer);
    });
  }

  cross([x, y], colour) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(Math.round(x) - 9, Math.round(y) - 1, 18, 2);
    this.pen.fillRect(Math.round(x) - 1, Math.round(y) - 9, 2, 18);
  }

  dot([x, y], colour, radius) {
    const { pen } = this;
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
  }

  // Writes beside a place, or centred on it, unless an earlier label is in the way.
  label(whole, [x, y], colour, centred = false) {
    if (x < -10 || y < 0 || x > this.width || y > this.height + 10) return;
    const { pen } = this;
    const text = whole.length > 40 ? `${whole.slice(0, 39)}…` : whole;
    const { width } = pen.measureText(text);
    const [left, base] = centred ? [x - width / 2, y + 4] : [x + 7, y - 6];
    if (this.#labels.some(([l, r, b]) => left < r + 6 && l < left + width + 6 && Math.abs(b - base) < 15)) return;
    this.#labels.push([left, left + width, base]);
    Object.assign(pen, { fillStyle: colour, strokeStyle: colours.sea, lineWidth: 3, lineJoin: "round" });
    pen.strokeText(text, left, base);
    pen.fillText(text, left, base);
  }
}
