// Requests and elements. Users' text reaches the page only as text nodes.

export const byId = (id) => document.getElementById(id);
export const urlOf = (path) => location.origin + location.pathname + path; // fetch refuses a URL with a password
export const count = (n) => Math.round(n).toLocaleString("en");

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// A parameter is a text, a number, a name from the server (whose bytes may not be UTF-8), or a list of those.
export async function ask(route, parameters, signal) {
  const query = Object.entries({ ...parameters, db: byId("db").value }).flatMap(([name, values]) =>
    [values].flat().map((value) => `${name}=${value.escaped ?? encodeURIComponent(value)}`));
  const response = await fetch(urlOf(`api/${route}?${query.join("&")}`), { signal });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

// Runs a task again and again until the signal ends, and returns a function that hurries the next run. It rests for
// at least three times as long as the task took, so a console cannot keep a busy server busy.
export function repeat(period, signal, task, onError = () => {}) {
  let wake = () => {};
  let hurried = false;
  (async () => {
    while (!signal?.aborted) {
      const began = performance.now();
      hurried = false;
      if (!document.hidden) await task().catch((error) => signal?.aborted || onError(error));
      const rest = 3 * (performance.now() - began);
      await new Promise((resolve) => setTimeout(resolve, Math.min(rest, 5000)));
      if (!hurried) await new Promise((resolve) => setTimeout(wake = resolve, period - rest));
    }
  })();
  return () => {
    hurried = true;
    wake();
  };
}

export function showProblem(error) {
  byId("problem").hidden = !error;
  byId("problem").textContent = error instanceof TypeError ? "The server does not answer." : error?.message ?? "";
}

export function showPicked(title, points, spellDistance, note = "") {
  byId("picked-title").textContent = title;
  byId("picked-note").textContent = note;
  byId("picked").replaceChildren(...points.map((point) => element("li", "",
    element("div", "row", element("span", "name", point.name.text), spellDistance(point.distance ?? 0)),
    element("div", "dim", (point.fields ?? []).map((pair) => pair.join(" ")).join(" · ")))));
}
