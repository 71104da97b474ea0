// Shows what the address names, and connects the controls to it.

import { address, amend, nameOf, readAddress, visit } from "./address.js";
import { ask, repeat } from "./api.js";
import { watchServer } from "./figures.js";
import { listenTo } from "./gestures.js";
import { GridScene } from "./grid.js";
import { KeyList } from "./keys.js";
import { MapScene } from "./map.js";
import {
  byId, count, counted, element, fill, hidePanels, onClose, onSubmit, revealPanel, showPanel, spellDuration,
} from "./page.js";
import { Stage } from "./stage.js";
import { useStreetMap } from "./streets.js";
import { showTable } from "./table.js";

const stage = new Stage(byId("stage"));
const scenes = { geo: MapScene, grid: GridScene };
const keys = new KeyList((rows) => address.key || !rows.length || open({ key: rows[0].name }), (key) => {
  byId("show-keys").ariaExpanded = false;
  open({ key });
});
let keyShown = new AbortController();
let viewShown = new AbortController();
let listedDatabase = null;
let answer = null; // a command's, until its key is on the map

function open(place) {
  visit(place);
  show();
}

function describe({ name, kind, size, unit, ttl }) {
  const facts = kind === "none" ? ["does not exist. It may have been deleted, or have expired."] :
    [kind, unit && counted(size, unit), ttl < 0 ? "no expiry" : `expires in ${spellDuration(ttl)}`].filter(Boolean);
  fill(byId("about"), [element("b", "", name.text), new Text(` ${facts.join(" · ")}`)]);
}

// Draws a key on the map or in a table. Without a key, or with a missing one, it draws the empty world.
function showView(row) {
  viewShown.abort();
  const { signal } = viewShown = new AbortController();
  const drawable = row?.kind in scenes;
  const asTable = Boolean(row) && row.kind !== "none" && (!drawable || address.as === "table");
  byId("table").hidden = !asTable;
  byId("map").hidden = byId("map-tools").hidden = asTable;
  Object.assign(byId("switch"), { hidden: !drawable, textContent: asTable ? "Map" : "Table" });
  hidePanels("selected", "found", "zones", "picked", "events");
  stage.scene = null;
  if (asTable) return showTable(row, signal);
  stage.scene = new scenes[drawable ? row.kind : "geo"](stage, drawable ? row.name : null, signal, keys.geoKeys);
  stage.scene.start();
  if (drawable && answer?.key.escaped === row.name.escaped) stage.scene.showAnswer(answer);
  if (drawable) answer = null;
}

function show() {
  keyShown.abort();
  const { signal } = keyShown = new AbortController();
  if (listedDatabase !== (address.db ?? "0")) keys.reset();
  listedDatabase = address.db ?? "0";
  keys.mark(address.key);
  document.title = address.key ? `${address.key.text} · ninegrid` : "ninegrid";
  byId("about").replaceChildren(address.key ? element("b", "", address.key.text) : "Choose a key.");
  byId("where").value = address.where ?? "";
  byId("find").value = "";
  showView(null);
  if (!address.key) return;
  let kind = null;
  repeat(1000, signal, async () => {
    const row = await ask("key", { key: address.key }, signal);
    describe(row);
    keys.mark(row.name);
    if (kind !== row.kind) showView(row);
    kind = row.kind;
  });
}

async function runCommand() {
  const line = byId("command").value;
  stage.scene?.showAnswer(null);
  const reply = await ask("command", { line, label: address.label }).catch((error) => ({ text: `(error) ${error.message}` }));
  const places = (reply.members ?? reply.cells ?? reply.fences ?? []).length;
  const note = reply.undrawn ? `The map marks ${count(places)} of ${count(places + reply.undrawn)}.` : "";
  showPanel("reply", line, [new Text(reply.text)], note);
  revealPanel("reply");
  if (!places) return;
  if (reply.key.escaped === stage.scene?.key?.escaped) return stage.scene.showAnswer(reply);
  answer = reply;
  open({ key: reply.key });
}

function restyle(changes) {
  amend(changes);
  stage.scene?.restyle();
}

const toggle = ({ target }) => { target.ariaExpanded = target.ariaExpanded !== "true"; };
const filter = () => restyle({ where: byId("where").value.trim() || null });
byId("show-keys").onclick = byId("show-tools").onclick = toggle;
byId("skip").onclick = () => byId(byId("map").hidden ? "scroller" : "stage").focus();
byId("db").onchange = () => open({ db: byId("db").value });
byId("switch").onclick = () => open({ ...address, as: address.as ? null : "table", pages: null });
byId("label").onchange = () => restyle({ label: nameOf(byId("label").value) });
byId("colour").onchange = () => restyle({ colour: byId("colour").value ? nameOf(byId("colour").value) : null });
byId("where").oninput = () => byId("where").value || filter();
byId("zoom-in").onclick = () => stage.zoom(2);
byId("zoom-out").onclick = () => stage.zoom(0.5);
byId("fit").onclick = () => stage.scene.refit();
byId("follow").onclick = () => stage.scene.follow(!address.follow);
onSubmit("where-form", filter);
onSubmit("find-form", () => stage.scene.find(byId("find").value.trim()));
onSubmit("command-form", runCommand);
onClose("selected", () => stage.scene.select(null));
onClose("found", () => stage.scene.find(""));
onClose("reply", () => {
  hidePanels("reply");
  stage.scene?.showAnswer(null);
});
listenTo(stage);
watchServer(({ basemap, credit }) => useStreetMap(basemap, credit, stage));
window.onhashchange = () => {
  readAddress();
  show();
};
window.onhashchange();
