// Turns a fence's shape, in the words of FENCE.SET, into rings of [longitude, latitude].

const radians = Math.PI / 180;
export const earthRadius = 6372797.560856;
const metresIn = { m: 1, km: 1000, mi: 1609.34, ft: 0.3048 };
const steps = (n) => Array.from({ length: n + 1 }, (_, i) => i / n);
export const wrap = (degrees) => degrees - 360 * Math.round(degrees / 360);

function rectangle(west, south, east, north) {
  return [[[west, south], [east, south], [east, north], [west, north]]];
}

function circle(lon, lat, metres) {
  const angle = Math.min(metres / earthRadius, Math.PI);
  const [sin, cos] = [Math.sin(lat * radians), Math.cos(lat * radians)];
  return [unwrapped(steps(96).map((share) => {
    const bearing = 2 * Math.PI * share;
    const height = sin * Math.cos(angle) + cos * Math.sin(angle) * Math.cos(bearing);
    const turn = Math.atan2(Math.sin(bearing) * Math.sin(angle) * cos, Math.cos(angle) - sin * height);
    return [lon + turn / radians, Math.asin(height) / radians];
  }))];
}

// A box is as wide in metres at every latitude.
function box(lon, lat, width, height) {
  const side = steps(16).map((share) => {
    const at = Math.max(-90, Math.min(90, lat + (share - 0.5) * height / earthRadius / radians));
    const sine = Math.min(1, Math.sin(width / 4 / earthRadius) / Math.cos(at * radians));
    return [2 * Math.asin(sine) / radians, at];
  });
  return [[...side.map(([half, at]) => [lon + half, at]), ...side.reverse().map(([half, at]) => [lon - half, at])]];
}

function cells(lon, lat, precision, rings) {
  const [width, height] = [360 / 2 ** Math.ceil(2.5 * precision), 180 / 2 ** Math.floor(2.5 * precision)];
  const [west, south] = [Math.floor(lon / width) * width, Math.floor(lat / height) * height];
  const [across, up] = [rings * width, rings * height];
  return rectangle(west - across, south - up, west + width + across, south + height + up);
}

// Each edge goes the short way round, and a ring that circles the globe is closed over the nearer pole.
function unwrapped(ring) {
  if (ring.every(([lon]) => Math.abs(lon) === 180)) return ring;
  let lon = ring[0][0];
  const path = [...ring, ring[0]].map(([next, lat]) => [lon += wrap(next - lon), lat]);
  const pole = ring.reduce((sum, [, lat]) => sum + lat, 0) < 0 ? -90 : 90;
  return Math.abs(lon - ring[0][0]) > 180 ? [...path, [lon, pole], [ring[0][0], pole]] : path;
}

function ringsOfGeoJSON(object) {
  if (object?.features) return object.features.flatMap(ringsOfGeoJSON);
  if (object?.geometry) return ringsOfGeoJSON(object.geometry);
  const rings = { Polygon: object?.coordinates, MultiPolygon: object?.coordinates?.flat() }[object?.type];
  return (rings ?? []).filter((ring) => ring.length).map(unwrapped);
}

export function ringsOf(words) {
  const [lon, lat] = words.slice(1, 3).map(Number);
  const [form, ...rest] = words[0] === "FROMLONLAT" ? words.slice(3) : words;
  const [a, b, c, d] = rest.map(Number);
  const unit = metresIn[rest.at(-1)];
  switch (form) {
    case "BYRADIUS": return circle(lon, lat, a * unit);
    case "BYBOX": return box(lon, lat, a * unit, b * unit);
    case "BYCELL": return cells(lon, lat, a, c);
    case "BYBOUNDS": return rectangle(a, b, c < a ? c + 360 : c, d);
    case "BYPOLYGON": return [unwrapped(Array.from({ length: a }, (_, i) => [+rest[1 + 2 * i], +rest[2 + 2 * i]]))];
    default: return ringsOfGeoJSON(JSON.parse(rest[0].trim()));
  }
}
