// A canvas that pans and zooms over a plane whose y points up. A scene draws on it and hears of clicks and moves.

export const colours = {
  sea: "#0a1017", land: "#111a24", border: "#33455a", line: "#1b2836", text: "#8fa0b3",
  member: "#5cc8f5", picked: "#ffc857", fence: "#6fdc9c",
};

export class Stage {
  x = 0;
  y = 0;
  scale = 1; // pixels for a unit of the plane
  scene = null;
  #queued = false;

  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    new ResizeObserver(() => this.moved()).observe(canvas);
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(2 ** (-event.deltaY / (event.deltaMode ? 10 : 300)), event.offsetX, event.offsetY);
    });
    canvas.addEventListener("pointerdown", (event) => this.#drag(event));
    canvas.addEventListener("keydown", (event) => this.#key(event));
  }

  get width() { return this.canvas.clientWidth; }
  get height() { return this.canvas.clientHeight; }
  toScreen(x, y) { return [(x - this.x) * this.scale + this.width / 2, (this.y - y) * this.scale + this.height / 2]; }
  toPlane(x, y) { return [(x - this.width / 2) / this.scale + this.x, (this.height / 2 - y) / this.scale + this.y]; }

  // The plane's left, bottom, right and top.
  get view() { return [...this.toPlane(0, this.height), ...this.toPlane(this.width, 0)]; }

  fit(left, bottom, right, top) {
    [this.x, this.y] = [(left + right) / 2, (bottom + top) / 2];
    this.scale = 0.92 * Math.min(this.width / (right - left), this.height / (top - bottom));
    this.moved();
  }

  zoom(factor, atX = this.width / 2, atY = this.height / 2) {
    const [x, y] = this.toPlane(atX, atY);
    this.scale *= factor;
    this.scene?.confine();
    const [screenX, screenY] = this.toScreen(x, y);
    this.pan(atX - screenX, atY - screenY);
  }

  pan(right, down) {
    this.x -= right / this.scale;
    this.y += down / this.scale;
    this.moved();
  }

  moved() {
    this.scene?.confine();
    this.scene?.refresh();
    this.redraw();
  }

  #drag(down) {
    const ended = new AbortController();
    let last = down;
    this.canvas.setPointerCapture(down.pointerId);
    const on = (name, listener) => this.canvas.addEventListener(name, listener, { signal: ended.signal });
    on("lostpointercapture", () => ended.abort());
    on("pointermove", (event) => {
      this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    });
    on("pointerup", (up) => {
      const still = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < 4;
      if (still) this.scene?.pick(...this.toPlane(up.offsetX, up.offsetY));
      ended.abort();
    });
  }

  #key(event) {
    const action = {
      ArrowLeft: () => this.pan(60, 0), ArrowRight: () => this.pan(-60, 0),
      ArrowUp: () => this.pan(0, 60), ArrowDown: () => this.pan(0, -60),
      "+": () => this.zoom(2), "=": () => this.zoom(2), "-": () => this.zoom(0.5),
      Enter: () => this.scene?.pick(this.x, this.y),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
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
      this.scene?.draw(pen, this.projection());
    });
  }

  // toScreen for one frame, without asking the page for the canvas's size at every point.
  projection() {
    const { scale } = this;
    const [left, top] = this.toScreen(0, 0);
    return (x, y) => [left + x * scale, top - y * scale];
  }

  dots(places, colour, radius) {
    const { pen } = this;
    pen.fillStyle = colour;
    for (const [x, y] of places) {
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  label(text, [x, y], colour) {
    const { pen } = this;
    Object.assign(pen, { fillStyle: colour, strokeStyle: colours.sea, lineWidth: 4, lineJoin: "round" });
    pen.strokeText(text.slice(0, 40), x + 7, y - 6);
    pen.fillText(text.slice(0, 40), x + 7, y - 6);
  }

  // Draws members, with their names if there is room, and joins the picked ones to a place.
  members(all, picked, from, place) {
    const { pen } = this;
    this.dots(all.map(place), colours.member, all.length > 500 ? 1.8 : 3);
    if (all.length <= 40) all.forEach((point) => this.label(point.name.text, place(point), colours.text));
    pen.beginPath();
    for (const point of picked) {
      pen.moveTo(...place(from));
      pen.lineTo(...place(point));
    }
    Object.assign(pen, { strokeStyle: `${colours.picked}99`, lineWidth: 1 });
    pen.stroke();
    this.dots(picked.map(place), colours.picked, 3.5);
    if (picked.length) this.label(picked[0].name.text, place(picked[0]), colours.picked);
  }
}
