// Elements and words. Users' text reaches the page only as text nodes.

export const byId = (id) => document.getElementById(id);
export const count = (n) => Math.round(n).toLocaleString("en");
export const clamp = (n, least, most) => Math.max(least, Math.min(most, n));
export const counted = (n, unit) => `${count(n)} ${n === 1 ? unit : `${unit.replace(/(?<![ae])y$/, "ie")}s`}`;

export function spellDuration(milliseconds) {
  const [unit, size] = [["day", 864e5], ["hour", 36e5], ["minute", 6e4]].find(([, ms]) => milliseconds >= 2 * ms) ??
    ["second", 1000];
  return counted(Math.round(milliseconds / size), unit);
}

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Makes an element's children like the given ones, but keeps those that are there. Live lists are redrawn several
// times a second, and a new node would lose the focus, a selection or a click that is under way.
export function fill(parent, children) {
  children.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.append(child);
    } else if (old.nodeName !== child.nodeName || !old.cloneNode().isEqualNode(child.cloneNode())) {
      old.replaceWith(child);
    } else if (old instanceof Element) {
      old.onclick = child.onclick;
      fill(old, [...child.childNodes]);
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

export function onSubmit(form, action) {
  byId(form).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

// A panel is a section of the results, with a title, a note and a list.
export function showPanel(id, title, rows, note = "") {
  const section = byId(`${id}-section`);
  section.hidden = false;
  fill(section.querySelector("h2"), [new Text(title)]);
  fill(section.querySelector(".note"), note ? [new Text(note)] : []);
  fill(byId(id), rows);
}

export function hidePanels(...ids) {
  for (const id of ids) {
    byId(`${id}-section`).hidden = true;
    byId(id).replaceChildren();
  }
}

export function revealPanel(id) { byId(`${id}-section`).scrollIntoView({ block: "start" }); }
export function onClose(id, action) { byId(`${id}-section`).querySelector(".close").onclick = action; }

export const pairRow = ([name, value]) => element("li", "pair", element("span", "dim", name), element("span", "", value));

export function buttonRow(onclick, title, aside, detail) {
  const button = element("button", "", element("div", "row", element("span", "name", title), aside),
    element("div", "dim", detail));
  return element("li", "", Object.assign(button, { onclick }));
}

export function pointRow(point, aside, onclick) {
  const fields = point.fields ?? [];
  const words = fields.slice(0, 4).map((pair) => pair.join(" ").replace(/(?<=^.{60}).+/su, "…"));
  if (fields.length > words.length) words.push(`${words.length} of ${count(fields.length)} fields`);
  if (point.label) words.unshift(point.name.text);
  return buttonRow(onclick, point.label ?? point.name.text, aside, words.join(" · "));
}
