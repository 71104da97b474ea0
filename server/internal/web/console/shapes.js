// Turns a fence into parts, each an outer ring and its holes as [longitude, latitude].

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
  if (width + 2 * across >= 360) return rectangle(-180, south - up, 180, south + height + up);
  return rectangle(west - across, south - up, west + width + across, south + height + up);
}

// Removes a circle's jumps in longitude. One that goes round a pole is closed over it.
function unwrapped(ring) {
  let lon = ring[0][0];
  const path = [...ring, ring[0]].map(([next, lat]) => [lon += wrap(next - lon), lat]);
  const pole = ring.reduce((sum, [, lat]) => sum + lat, 0) < 0 ? -90 : 90;
  return Math.abs(lon - ring[0][0]) > 180 ? [...path, [lon, pole], [ring[0][0], pole]] : path;
}

// An edge is straight in degrees, so a slanted one curves on the map.
function subdivided(ring) {
  return ring.flatMap(([lon, lat], i) => {
    const [east, north] = (ring[i + 1] ?? ring[0]).map((to, axis) => to - ring[i][axis]);
    const pieces = east ? Math.min(Math.ceil(Math.abs(north)), 32) || 1 : 1;
    return steps(pieces).slice(0, -1).map((share) => [lon + share * east, lat + share * north]);
  });
}

function ringsOf(words) {
  const [lon, lat] = words.slice(1, 3).map(Number);
  const [form, ...rest] = words[0] === "FROMLONLAT" ? words.slice(3) : words;
  const [a, b, c, d] = rest.map(Number);
  const unit = metresIn[rest.at(-1)];
  switch (form) {
    case "BYRADIUS": return circle(lon, lat, a * unit);
    case "BYBOX": return box(lon, lat, a * unit, b * unit);
    case "BYCELL": return cells(lon, lat, a, c);
    case "BYBOUNDS": return rectangle(a, b, c < a ? c + 360 : c, d);
    default: return [];
  }
}

export const partsOf = ({ parts, shape }) => parts?.map((rings) => rings.map(subdivided)) ?? [ringsOf(shape)];
