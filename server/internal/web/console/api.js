// Requests, and what the page says when they fail.

import { address } from "./address.js";
import { byId } from "./page.js";

export const urlOf = (path) => location.origin + location.pathname + path; // fetch refuses a URL with a password
const silence = "The server does not answer. What you see may be out of date.";

// A parameter is a text, a number, a name from the server (whose bytes may not be UTF-8), or a list of those.
export async function ask(route, parameters, signal) {
  const query = Object.entries({ db: address.db ?? 0, ...parameters }).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => `${name}=${value.escaped ?? encodeURIComponent(value)}`));
  const signals = [AbortSignal.timeout(30_000), signal ?? []].flat();
  let response;
  let body;
  try {
    response = await fetch(urlOf(`api/${route}?${query.join("&")}`), { signal: AbortSignal.any(signals) });
    body = await response.text();
  } catch {
    throw Object.assign(new Error(silence), { stale: true });
  }
  signal?.throwIfAborted();
  if (!response.ok) throw Object.assign(new Error(body.trim()), { stale: [401, 503].includes(response.status) });
  return JSON.parse(body);
}

const problems = new Map();

// Shows the problem of one source beside those of the others, or takes it away.
export function report(source, error) {
  if (error) problems.set(source, error);
  else problems.delete(source);
  const errors = [...problems.values()];
  const text = [...new Set(errors.map(({ message }) => message))].join("\n");
  if (byId("problem").textContent !== text) byId("problem").textContent = text;
  byId("problem").hidden = !text;
  document.body.classList.toggle("stale", errors.some(({ stale }) => stale));
}

// A server that is frozen leaves a request waiting rather than failing.
export async function expectSoon(answer) {
  const timer = setTimeout(() => report(expectSoon, { message: silence, stale: true }), 3000);
  try {
    return await answer;
  } finally {
    clearTimeout(timer);
    report(expectSoon, null);
  }
}

// Runs a task again and again until the signal ends, and returns a function that hurries the next run. It rests for
// three times as long as the task took, so a console cannot keep a busy server busy. A failure shows until the task
// next succeeds.
export function repeat(period, signal, task) {
  let wake = () => {};
  let hurried = false;
  signal?.addEventListener("abort", () => report(task, null));
  (async () => {
    while (!signal?.aborted) {
      const began = performance.now();
      hurried = false;
      const error = document.hidden ? null : await task().then(() => null, (failure) => failure);
      if (signal?.aborted) return;
      report(task, error);
      const rest = 3 * (performance.now() - began);
      await new Promise((resolve) => setTimeout(resolve, Math.min(rest, 1000)));
      const wait = error?.stale || document.hidden ? 1000 : Math.max(period - rest, Math.min(rest, 3 * period) - 1000);
      if (!hurried) await new Promise((resolve) => setTimeout(wake = resolve, wait));
    }
  })();
  return () => {
    hurried = true;
    wake();
  };
}
