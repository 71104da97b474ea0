// A key of any type, a page at a time.

import { address, amend } from "./address.js";
import { ask, repeat } from "./api.js";
import { byId, element, fill, onSubmit } from "./page.js";

// The address holds the cursors that lead to the page.
const cursors = () => (address.pages ? address.pages.split(",") : []);

export function showTable({ name, kind }, signal) {
  byId("rows").replaceChildren();
  byId("node-form").hidden = kind !== "relation";
  byId("node").value = address.node ?? "";
  byId("direction").value = address.direction ?? "OUT";
  const turn = (to) => {
    amend({ pages: to.join() || null });
    byId("scroller").scrollTo(0, 0);
    refresh();
  };
  const refresh = repeat(2000, signal, async () => {
    const path = cursors();
    const question = { key: name, cursor: path.at(-1), node: address.node, direction: byId("direction").value };
    const { columns, rows, next, note } = await ask("page", question, signal);
    const line = (tag, texts) => element("tr", "", ...texts.map((text) => element(tag, "", text)));
    fill(byId("rows"), [line("th", columns ?? []), ...(rows ?? []).map((row) => line("td", row))]);
    byId("page-number").textContent = `Page ${path.length + 1}`;
    byId("page-note").textContent = note || (rows || kind === "none" ? "" : "Nothing is here.");
    Object.assign(byId("previous"), { disabled: !path.length, onclick: () => turn(path.slice(0, -1)) });
    Object.assign(byId("next"), { disabled: !next, onclick: () => turn([...path, next]) });
  });
  const chooseNode = () => {
    amend({ node: byId("node").value || null, direction: byId("direction").value });
    turn([]);
  };
  byId("node-form").onchange = chooseNode;
  onSubmit("node-form", chooseNode);
}
