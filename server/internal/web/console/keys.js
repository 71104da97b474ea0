// The list of databases and of keys.

import { address } from "./address.js";
import { ask, repeat } from "./api.js";
import { byId, count, counted, element, fill } from "./page.js";

const most = 200;
const drawn = ["geo", "grid"];
const rank = (row) => (drawn.includes(row.kind) ? drawn.indexOf(row.kind) : drawn.length);

export class KeyList {
  // The geo keys that have been listed in this database, by their escaped names.
  geoKeys = new Map();
  #list = byId("keys");
  #current = null;
  #search = new AbortController();

  // onListed hears of each whole list, and onChosen of a click on a key.
  constructor(onListed, onChosen) {
    Object.assign(this, { onListed, onChosen });
    byId("match").oninput = () => this.#start();
    byId("match").onkeydown = (event) => {
      if (event.key === "ArrowDown") this.#list.querySelector("button")?.focus();
    };
    this.#list.onkeydown = (event) => this.#step(event);
    this.#list.addEventListener("focusin", ({ target }) => this.#makeTabStop(target));
  }

  // Forgets the keys of the database before.
  reset() {
    this.geoKeys.clear();
    this.#list.replaceChildren();
    this.#start();
  }

  mark(key) {
    this.#current = key?.escaped;
    const buttons = this.#buttons;
    for (const button of buttons) button.ariaCurrent = button.value === this.#current ? "true" : null;
    this.#makeTabStop(this.#list.querySelector(":focus") ?? this.#list.querySelector("[aria-current]") ?? buttons[0]);
  }

  get #buttons() { return [...this.#list.querySelectorAll("button")]; }

  #start() {
    this.#search.abort();
    const { signal } = this.#search = new AbortController();
    let first = true;
    repeat(5000, signal, async () => {
      await this.#loadDatabases(signal);
      await this.#load(signal, first);
      first = false;
    });
  }

  async #loadDatabases(signal) {
    const sizes = await ask("databases", { db: 0 }, signal);
    fill(byId("db"), sizes.map((size, db) =>
      new Option(size < 0 ? db : `${db} · ${size ? counted(size, "key") : "empty"}`, db)));
    byId("db").value = address.db ?? 0;
  }

  // Reads all keys that match, as far as there is room. If there is not, it goes on to look for those that can be
  // drawn, so that a mass of others does not crowd them out.
  async #load(signal, showProgress) {
    const rows = new Map();
    const scan = async (type) => {
      for (let cursor = "0", found = 0; ;) {
        const page = await ask("keys", { match: byId("match").value.trim(), type, cursor }, signal);
        page.keys.forEach((row) => rows.set(row.name.escaped, row));
        [cursor, found] = [page.cursor, found + page.keys.length];
        if (showProgress) this.#show(rows, "Searching…");
        if (page.full || cursor === "0" || found >= most) return page.full || cursor !== "0";
      }
    };
    const more = await scan("");
    for (const type of more ? ["grid", "zset"] : []) await scan(type);
    const none = byId("match").value ? "No key matches." : "No keys.";
    const note = more ? `These are ${most} of more. Type to narrow them.` : rows.size ? "" : none;
    this.onListed(this.#show(rows, note));
  }

  // A key keeps its button while it is listed, and so the keyboard's focus. If it goes, its neighbour takes that.
  #show(found, note) {
    const exact = (row) => row.name.text === byId("match").value.trim();
    const rows = [...found.values()].sort((a, b) => exact(b) - exact(a) || rank(a) - rank(b) ||
      a.name.text.localeCompare(b.name.text, "en", { numeric: true })).slice(0, most);
    const old = new Map(this.#buttons.map((button) => [button.value, button]));
    const focused = this.#buttons.indexOf(document.activeElement);
    const wanted = new Set(rows.map((row) => row.name.escaped));
    old.forEach((button, name) => wanted.has(name) || button.parentNode.remove());
    rows.forEach((row, i) => {
      const button = old.get(row.name.escaped) ?? this.#buttonFor(row.name);
      button.lastChild.textContent = `${row.kind} ${row.unit && row.unit !== "byte" ? count(row.size) : ""}`;
      if (this.#list.children[i] !== button.parentNode) this.#list.insertBefore(button.parentNode, this.#list.children[i]);
      if (row.kind === "geo") this.geoKeys.set(row.name.escaped, row.name);
    });
    const buttons = this.#buttons;
    if (focused >= 0 && !this.#list.contains(document.activeElement)) {
      const same = [...old.values()][focused];
      (same.isConnected ? same : buttons[Math.min(focused, buttons.length - 1)] ?? byId("match")).focus();
    }
    this.mark({ escaped: this.#current });
    byId("keys-note").textContent = note;
    return rows;
  }

  #buttonFor(name) {
    const button = element("button", "row", element("span", "name", name.text), element("span", "dim"));
    element("li", "", button);
    return Object.assign(button, { value: name.escaped, title: name.text, tabIndex: -1, onclick: () => this.onChosen(name) });
  }

  // The list is one stop for Tab, and the arrows move within it.
  #makeTabStop(stop) {
    for (const button of this.#buttons) button.tabIndex = button === stop ? 0 : -1;
  }

  #step(event) {
    const buttons = this.#buttons;
    const at = buttons.indexOf(event.target);
    const next = buttons[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: buttons.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
  }
}
