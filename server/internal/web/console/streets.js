// The street map, from the tile server that the http-basemap setting names. Without one, nothing is fetched.

import { byId, clamp } from "./page.js";

const [tileSize, deepest, mostKept] = [256, 19, 300];
const tiles = new Map(); // by z/x/y, the least recently drawn first
let template = "";
let wanted = [];
let fetching = 0;

export function useStreetMap(url, credit, stage) {
  byId("credit").textContent = url && credit;
  if (url === template) return;
  template = url;
  tiles.clear();
  stage.redraw();
}

function fetchTiles(stage) {
  fetching = 0;
  for (const [z, x, y] of wanted.splice(0)) {
    const src = template.replaceAll("{z}", z).replaceAll("{x}", x).replaceAll("{y}", y);
    tiles.set(`${z}/${x}/${y}`, Object.assign(new Image(), { src, onload: () => stage.redraw() }));
  }
  for (const name of [...tiles.keys()].slice(0, -mostKept)) tiles.delete(name);
}

// Draws a tile, or until it has come the part of a wider one that covers it. It reports whether it had either.
function drawTile(pen, z, x, y, place) {
  for (let up = 0; up <= z; up++) {
    const name = `${z - up}/${x >> up}/${y >> up}`;
    const image = tiles.get(name);
    if (!image?.complete || !image.naturalWidth) continue;
    tiles.delete(name);
    tiles.set(name, image);
    const part = image.naturalWidth / 2 ** up;
    pen.drawImage(image, (x % 2 ** up) * part, (y % 2 ** up) * part, part, part, ...place);
    return true;
  }
  return false;
}

// Reports whether anything was drawn. Tiles are fetched now and then, not for each view that a gesture passes.
export function drawStreets(stage, pen) {
  wanted = [];
  if (!template) return false;
  const z = clamp(Math.round(Math.log2(360 * stage.scale / tileSize)), 0, deepest);
  const [across, side] = [2 ** z, 360 / 2 ** z];
  const [left, bottom, right, top] = stage.view;
  let drawn = false;
  for (let y = Math.max(0, Math.floor((180 - top) / side)); y < across && 180 - y * side > bottom; y++) {
    for (let column = Math.floor((left + 180) / side); column * side - 180 < right; column++) {
      const x = ((column % across) + across) % across;
      const corner = stage.toScreen(column * side - 180, 180 - y * side).map(Math.floor);
      const size = Math.ceil(side * stage.scale) + 1;
      drawn = drawTile(pen, z, x, y, [...corner, size, size]) || drawn;
      if (!tiles.has(`${z}/${x}/${y}`)) wanted.push([z, x, y]);
    }
  }
  fetching ||= setTimeout(() => fetchTiles(stage), 250);
  pen.fillStyle = "#0a101799"; // dimmed, so that members stand out on any style
  if (drawn) pen.fillRect(0, 0, stage.width, stage.height);
  return drawn;
}
