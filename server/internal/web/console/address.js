// What the page shows is kept after the # of its address, so a reload or a link shows the same.

// These hold names, as the server gives them. The others hold text.
const names = ["key", "member", "label", "colour"];
const parts = ["db", ...names, "as", "view", "where", "follow", "pages", "node", "direction"];

export const address = {};

export const nameOf = (escaped) => ({ escaped, text: new URLSearchParams(`name=${escaped}`).get("name") });

export function readAddress() {
  const given = new Map(location.hash.slice(1).split("&").map((part) => part.split(/=(.*)/s, 2)));
  for (const part of parts) {
    const name = given.has(part) ? nameOf(given.get(part) ?? "") : null;
    address[part] = names.includes(part) ? name : name?.text;
  }
}

const spelled = () => `#${parts.filter((part) => (address[part] ?? null) !== null).map((part) =>
  `${part}=${address[part].escaped ?? encodeURIComponent(address[part]).replaceAll("%2C", ",")}`).join("&")}`;

let pending = 0;

// Browsers limit how often an address may change, so changes are gathered.
export function amend(changes) {
  Object.assign(address, changes);
  pending ||= setTimeout(() => {
    pending = 0;
    history.replaceState(null, "", spelled());
  }, 350);
}

// Starts again in the same database, or another, as a step in the browser's history.
export function visit(place) {
  history.replaceState(null, "", spelled());
  const step = address.key ? "pushState" : "replaceState";
  Object.assign(address, Object.fromEntries(parts.map((part) => [part, null])), { db: address.db }, place);
  history[step](null, "", spelled());
}
