import { GridScene } from "./grid.js";
import { MapScene } from "./map.js";
import { ask, byId, count, element, repeat, showProblem } from "./page.js";
import { Stage } from "./stage.js";

const stage = new Stage(byId("stage"));
const scenes = { geo: MapScene, grid: GridScene };
let shown = new AbortController();
let listed = "";

function open(row) {
  shown.abort();
  shown = new AbortController();
  const { signal } = shown;
  byId("caption").textContent = row?.name.text ?? "Geo keys and grids are drawn here.";
  byId("events-section").hidden = true;
  byId("events").replaceChildren();
  showProblem(null);
  if (row) history.replaceState(null, "", `#${row.name.escaped}`);
  stage.scene = new scenes[row?.kind ?? "geo"](stage, row?.name, signal);
  stage.scene.start().catch((error) => signal.aborted || showProblem(error));
  markCurrent();
}

function markCurrent() {
  for (const button of byId("keys").querySelectorAll("button")) {
    button.ariaCurrent = button.value === stage.scene.key?.escaped ? "true" : null;
  }
}

async function loadKeys() {
  const { keys, more } = await ask("keys", { match: byId("match").value });
  const sizeOf = (row) => `${row.kind} ${row.size < 0 ? "" : count(row.size)}`;
  // The list is rebuilt only when its names change, so that it keeps the keyboard's focus.
  const names = keys.map((row) => `${row.kind} ${row.name.escaped}`).join();
  if (names !== listed) {
    listed = names;
    byId("keys").replaceChildren(...keys.map((row) => {
      const drawn = row.kind in scenes;
      const line = element(drawn ? "button" : "div", "row",
        element("span", "name", row.name.text), element("span", "dim"));
      if (drawn) Object.assign(line, { value: row.name.escaped, onclick: () => open(row) });
      return element("li", "", line);
    }));
  }
  byId("keys").querySelectorAll(".dim").forEach((size, i) => { size.textContent = sizeOf(keys[i]); });
  byId("keys-note").textContent = more ? "There may be more. Narrow the pattern." : keys.length ? "" : "No keys.";
  const drawable = keys.filter((row) => row.kind in scenes);
  if (!stage.scene.key && drawable.length) {
    open(drawable.find((row) => `#${row.name.escaped}` === location.hash) ?? drawable[0]);
  }
  markCurrent();
}

function replicaFigures(info) {
  if (info.role === "slave") {
    return [[`Replica of ${info.master_host}:${info.master_port}`, `link ${info.master_link_status}`]];
  }
  return Object.keys(info).filter((field) => /^slave\d+$/.test(field)).map((field) => {
    const { ip, port, offset, lag } = Object.fromEntries(info[field].split(",").map((part) => part.split("=")));
    return [`Lag of ${ip}:${port}`, `${count(Math.max(0, info.master_repl_offset - offset))} bytes, ${lag} s`];
  });
}

function showFigures(figures) {
  byId("figures").replaceChildren(...figures.map(([name, value]) =>
    element("div", "", element("dt", "", name), element("dd", "", value))));
}

async function loadFigures() {
  const info = await ask("status");
  const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MB`;
  showFigures([
    ["Commands", `${count(+info.instantaneous_ops_per_sec)}/s`],
    ["Traffic", `${count(+info.instantaneous_input_kbps)} in, ${count(+info.instantaneous_output_kbps)} out KB/s`],
    ["Clients", count(info.connected_clients - 1)], // this request is one
    ["Data", megabytes(info.used_memory_dataset) + (+info.maxmemory ? ` of ${megabytes(info.maxmemory)}` : "")],
    ["Resident", megabytes(info.used_memory_rss)],
    ...replicaFigures(info),
  ]);
}

open(null);
const reloadKeys = repeat(5000, null, loadKeys, (error) => { byId("keys-note").textContent = error.message; });
repeat(1000, null, loadFigures, (error) => showFigures([["Figures", error.message]]));
byId("match").oninput = reloadKeys;
byId("db").onchange = () => {
  open(null);
  reloadKeys();
};
byId("zoom-in").onclick = () => stage.zoom(2);
byId("zoom-out").onclick = () => stage.zoom(0.5);
byId("fit").onclick = () => stage.scene.fit().catch(showProblem);
