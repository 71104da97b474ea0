// The mouse, fingers and keys on the stage.

export function listenTo(stage) {
  const { canvas } = stage;
  const pointers = new Map();
  let tap = null; // where a lone pointer went down, until it moves away
  const placeOf = (event) => [event.offsetX, event.offsetY];
  const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  const slack = (event) => (event.pointerType === "mouse" ? 4 : 10);
  // The middle of the first two pointers, and how far apart they are.
  const grip = () => {
    const [a, b = a] = pointers.values();
    return [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2, apart(a, b)];
  };
  const drag = (right, down) => {
    stage.scene?.follow(false);
    stage.pan(right, down);
  };

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    stage.zoom(2 ** (-event.deltaY / (event.deltaMode ? 10 : 300)), ...placeOf(event));
  });
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, placeOf(event));
    tap = pointers.size === 1 ? placeOf(event) : null;
  });
  canvas.addEventListener("pointermove", (event) => {
    stage.point(placeOf(event));
    if (!pointers.has(event.pointerId) || (tap && apart(tap, placeOf(event)) < slack(event))) return;
    tap = null;
    const [fromX, fromY, fromSpread] = grip();
    pointers.set(event.pointerId, placeOf(event));
    const [x, y, spread] = grip();
    drag(x - fromX, y - fromY);
    if (fromSpread && spread) stage.zoom(spread / fromSpread, x, y);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (tap) stage.scene?.pick(placeOf(event), 2 * slack(event));
    tap = null;
    pointers.delete(event.pointerId);
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => stage.point(null));
  for (const name of ["focus", "blur"]) canvas.addEventListener(name, () => stage.redraw());
  canvas.addEventListener("keydown", (event) => {
    const action = {
      ArrowLeft: () => drag(60, 0), ArrowRight: () => drag(-60, 0),
      ArrowUp: () => drag(0, 60), ArrowDown: () => drag(0, -60),
      "+": () => stage.zoom(2), "=": () => stage.zoom(2), "-": () => stage.zoom(0.5),
      Enter: () => stage.scene?.pick([stage.width / 2, stage.height / 2], 12),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    stage.point(null);
    stage.redraw();
    action();
  });
}
