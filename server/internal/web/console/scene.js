// What a geo key and a grid have in common: members that can be styled, found, selected and followed.
//
// A subclass gives its routes, and these methods:
//   load, extent                     fetch the picture, and boxes that hold the whole key
//   pick, draw, confine              answer a click, paint, and limit the view
//   toPlane, fromPlane, spellPlace   convert between the key's coordinates, the stage's and words
//   frame, readPlaces                frame boxes of coordinates, and read typed ones

import { address, amend, nameOf } from "./address.js";
import { ask, repeat } from "./api.js";
import {
  buttonRow, byId, count, counted, fill, hidePanels, pairRow, pointRow, revealPanel, showPanel, spellDuration,
} from "./page.js";
import { Palette } from "./palette.js";
import { colours } from "./stage.js";

const mostFound = 50;

export class Scene {
  members = [];
  picked = []; // joined by lines to the origin
  origin = null;
  selected = null;
  answer = null;
  refresh = () => {};
  #refreshFields = () => {};
  #palette = new Palette();
  #placed = false; // the view is that of this key
  #reveal = null; // a panel to scroll to, once it is filled
  #search = new AbortController();

  constructor(stage, key, signal) { Object.assign(this, { stage, key, signal }); }

  ask(route, parameters, signal = this.signal) {
    const { label, colour, where } = address;
    return ask(route, { key: this.key, label, colour, where, ...parameters }, signal);
  }

  start() {
    const { stage } = this;
    const [x, y, zoom] = address.view?.split(",").map(Number) ?? [];
    byId("caption").textContent = "";
    this.#palette.fitTo([], null);
    this.#offerFields([]);
    this.follow(Boolean(address.follow));
    stage.measure();
    if ([x, y, zoom].every(Number.isFinite)) {
      stage.lookAt(...this.toPlane({ x, y }), 2 ** zoom);
      this.#placed = true;
    }
    if (!this.key) return this.#placed || this.frame([]);
    this.refresh = repeat(this.period, this.signal, () => this.#update());
    this.#refreshFields = repeat(5000, this.signal, () => this.#loadFields());
  }

  async #update() {
    if (!this.#placed) {
      const boxes = await this.extent();
      if (!this.#placed) this.frame(boxes); // an answer or a search may have come first
      this.#place();
      this.#refreshFields();
    }
    await this.#loadSelected();
    await this.load();
    this.#palette.fitTo(this.members, address.colour);
    if (this.#reveal?.()) this.#reveal = null;
    this.stage.redraw();
  }

  #place() {
    this.#placed = true;
    this.moved();
  }

  moved() {
    if (!this.#placed || !this.key) return;
    const { x, y } = this.fromPlane(this.stage.x, this.stage.y);
    const places = Math.max(0, Math.ceil(Math.log10(this.stage.scale)) + 1); // to a tenth of a pixel
    amend({ view: [+x.toFixed(places), +y.toFixed(places), +Math.log2(this.stage.scale).toFixed(3)].join() });
    if (!address.follow) this.refresh();
  }

  refit() {
    this.follow(false);
    if (!this.key) return this.frame([]);
    this.#placed = false;
    this.refresh();
  }

  restyle() {
    this.#palette = new Palette();
    this.refresh();
  }

  // Scrolls to the first of these panels that the next answer fills.
  reveal(...panels) {
    this.#reveal = () => {
      const shown = panels.find((id) => !byId(`${id}-section`).hidden);
      if (shown) revealPanel(shown);
      return shown;
    };
    this.refresh();
  }

  async #loadFields() {
    const fields = await this.ask(this.routes.fields, this.fromPlane(this.stage.x, this.stage.y));
    if (!address.label && fields.some(({ text }) => text === "name")) amend({ label: nameOf("name") });
    this.#offerFields(fields);
  }

  #offerFields(fields) {
    for (const [part, none] of [["label", "(member)"], ["colour", "(none)"]]) {
      const chosen = address[part]?.escaped ?? "";
      const others = chosen && !fields.some(({ escaped }) => escaped === chosen) ? [address[part]] : [];
      fill(byId(part), [{ text: none, escaped: "" }, ...fields, ...others].map((f) => new Option(f.text, f.escaped)));
      byId(part).value = chosen;
    }
  }

  select(name, follow = false) {
    amend({ member: name });
    this.selected = null;
    this.follow(follow);
    hidePanels("selected");
    if (name) this.reveal("selected");
    this.stage.redraw();
  }

  follow(wanted) {
    byId("follow").ariaPressed = wanted;
    if (wanted !== Boolean(address.follow)) amend({ follow: wanted ? "yes" : null });
  }

  async #loadSelected() {
    const { member } = address;
    const found = member && await this.ask(this.routes.member, { member });
    if (!member || member !== address.member) return;
    this.selected = found;
    if (!found) return showPanel("selected", member.text, [], "It is not in the key now.");
    const facts = [["Position", found.position.join(", ")]];
    if (found.reported) facts.push(["Reported", new Date(found.reported).toLocaleString("sv")]);
    if (found.ttl >= 0) facts.push(["Expires in", spellDuration(found.ttl)]);
    showPanel("selected", found.label ? `${found.label} (${member.text})` : member.text, [...facts, ...found.fields ?? []].map(pairRow));
    if (address.follow) this.stage.lookAt(...this.toPlane(found));
  }

  // Returns the member that is drawn nearest to a place on the screen, within so many pixels.
  memberAt([x, y], reach) {
    let nearest = null;
    for (const member of [...this.members, ...this.answer?.members ?? []]) {
      const [across, down] = this.screenOf(member);
      const away = Math.hypot(across - x, down - y);
      if (away <= reach) [nearest, reach] = [member, away];
    }
    return nearest;
  }

  #goTo(point) {
    this.stage.lookAt(...this.toPlane(point), Math.max(this.stage.scale, this.closeScale));
    this.#place();
  }

  async find(text) {
    this.#search.abort();
    this.#search = new AbortController();
    if (!text) return hidePanels("found");
    const places = this.readPlaces(text);
    if (places.length) return this.#showPlaces(places);
    if (!this.key) return showPanel("found", text, [], "Choose a geo key or a grid to search.");
    const signal = AbortSignal.any([this.signal, this.#search.signal]);
    showPanel("found", text, [], "Searching…");
    revealPanel("found");
    await this.#findMembers(text, signal).catch((error) => signal.aborted || showPanel("found", text, [], error.message));
  }

  #showPlaces(places) {
    const go = (place) => {
      this.follow(false);
      this.#goTo(place);
      this.pick(this.screenOf(place), 0);
    };
    const rows = places.map((place) => buttonRow(() => go(place), this.spellPlace(...this.toPlane(place)), "", place.reading));
    go(places[0]);
    showPanel("found", "Coordinates", rows, places.length > 1 ? "They can be read in two ways. The map shows the first." : "");
    this.reveal("found");
  }

  async #findMembers(text, signal) {
    const choose = (point) => {
      this.select(point.name, true);
      this.#goTo(point);
    };
    const named = await this.ask(this.routes.member, { member: text }, signal);
    let [best, total, searched] = [named ? [{ ...named, rank: -1 }] : [], 0, 0];
    if (named) choose(named);
    for (let cursor = "0"; cursor;) {
      const part = await this.ask(this.routes.find, { text, cursor, ...this.fromPlane(this.stage.x, this.stage.y) }, signal);
      const isNew = (match) => !best.some(({ name }) => name.escaped === match.name.escaped);
      best = [...best, ...part.matches.filter(isNew)].sort((a, b) => a.rank - b.rank).slice(0, mostFound);
      [cursor, total, searched] = [part.next, total + part.total, searched + part.searched];
      const shown = total > best.length ? `${best.length} of ${count(total)}` : count(best.length);
      showPanel("found", text, best.map((point) => pointRow(point, "", () => choose(point))),
        `${shown} found among ${counted(searched, this.unit)}${cursor ? " so far…" : "."}`);
    }
    if (!named && (best.length === 1 || (best[0]?.rank === 0 && best[1].rank > 0))) choose(best[0]);
  }

  // Marks the answer to a typed command, and frames it.
  showAnswer(answer) {
    this.answer = answer;
    const boxes = [...answer?.cells ?? [], ...(answer?.members ?? []).map(({ x, y }) => [x, y, x, y])];
    if (boxes.length) this.show(boxes);
    this.stage.redraw();
  }

  show(boxes) {
    this.follow(false);
    this.frame(boxes);
    this.#place();
  }

  screenOf(point) { return this.stage.toScreen(...this.toPlane(point)); }

  drawMembers(pen) {
    const { stage, members, picked, origin, selected } = this;
    const answered = this.answer?.members ?? [];
    const paint = (points, colourOf, radius) => points.forEach((p) => stage.dot(this.screenOf(p), colourOf(p), radius));
    const name = (points, colour) => points.forEach((p) => stage.label(p.label ?? p.name.text, this.screenOf(p), colour));
    paint(members, this.#palette.colourOf, members.length > 500 ? 2 : 3);
    pen.beginPath();
    for (const point of origin ? picked : []) {
      pen.moveTo(...this.screenOf(origin));
      pen.lineTo(...this.screenOf(point));
    }
    Object.assign(pen, { strokeStyle: `${colours.picked}99`, lineWidth: 1 }).stroke();
    paint(answered, () => colours.answer, 4);
    paint(picked, () => colours.picked, 3.5);
    if (selected) {
      paint([selected], () => `${colours.picked}55`, 11);
      paint([selected], () => colours.picked, 5);
    }
    name(selected ? [selected] : picked.slice(0, 1), colours.picked);
    name(answered.slice(0, 40), colours.answer);
    if (members.length <= (address.label?.escaped ? 400 : 60)) name(members, colours.bright);
  }
}
