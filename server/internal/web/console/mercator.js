// The map's projection, whose plane is in degrees of longitude, and coordinates as people write them.

import { clamp, count } from "./page.js";

export const radians = Math.PI / 180;
export const earthRadius = 6372797.560856;
const edge = 85.0511; // what lies nearer a pole is drawn on the map's edge

export const wrap = (degrees) => degrees - 360 * Math.round(degrees / 360);
export const heightOf = (lat) => Math.asinh(Math.tan(clamp(lat, -edge, edge) * radians)) / radians;
export const latitudeOf = (y) => (Math.abs(y) >= 180 ? 90 * Math.sign(y) : Math.atan(Math.sinh(y * radians)) / radians);
export const metresInPixel = (stage) => earthRadius * radians / Math.cosh(stage.y * radians) / stage.scale;
export const spellMetres = (m) => (m < 1000 ? `${+m.toPrecision(3)} m` : `${m < 1e5 ? +(m / 1000).toFixed(1) : count(m / 1000)} km`);
export const spellDegrees = (degrees, places, sides) =>
  `${Math.abs(degrees).toFixed(places)}°${degrees % 180 ? ` ${sides[+(degrees < 0)]}` : ""}`;

// Returns a line of [longitude, latitude] on the plane, with the box around it.
export function onPlane(line) {
  const path = line.map(([lon, lat]) => [lon, heightOf(lat)]);
  path.box = path.reduce(([l, b, r, t], [x, y]) => [Math.min(l, x), Math.min(b, y), Math.max(r, x), Math.max(t, y)],
    [Infinity, Infinity, -Infinity, -Infinity]);
  return path;
}

// Returns the narrowest box around boxes of west, south, east and north: the one that leaves out the widest gap in
// longitude. Its east may be past 180.
export function enclose(boxes) {
  const spans = boxes.map(([west, , east]) => [wrap(west), wrap(west) + east - west]).sort((a, b) => a[0] - b[0]);
  let reached = spans.reduce((most, [, east]) => Math.max(most, east), -Infinity) - 360;
  let [widest, start] = [0, -180];
  for (const [west, east] of spans) {
    if (west - reached > widest) [widest, start] = [west - reached, west];
    reached = Math.max(reached, east);
  }
  const [south, north] = boxes.reduce(([s, n], box) => [Math.min(s, box[1]), Math.max(n, box[3])], [90, -90]);
  return [start, south, start + 360 - widest, north];
}

// Returns the places that typed coordinates can mean. Without N, S, E or W, either number may be the longitude.
export function readCoordinates(text) {
  const angle = String.raw`([-+−]?\d+(?:\.\d+)?)\s*(?:°\s*(?:([\d.]+)['′]\s*(?:([\d.]+)["″])?)?)?\s*([NSEW])?`;
  const match = new RegExp(String.raw`^\(?${angle}[\s,;]+${angle}\)?$`, "i").exec(text);
  if (!match) return [];
  const [first, second] = [match.slice(1, 5), match.slice(5)].map(([degrees, minutes = 0, seconds = 0, side = ""]) => {
    const size = +degrees.replace(/^\D/, "") + minutes / 60 + seconds / 3600;
    return { side, value: /[-−SW]/i.test(degrees + side) ? -size : size };
  });
  return [[first, second, "longitude first, as in commands"], [second, first, "latitude first"]]
    .filter(([lon, lat]) => !/[NS]/i.test(lon.side) && !/[EW]/i.test(lat.side))
    .map(([lon, lat, reading]) => ({ x: lon.value, y: lat.value, reading }))
    .filter(({ x, y }) => Math.abs(x) <= 180 && Math.abs(y) <= 90);
}
