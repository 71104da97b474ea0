// The latest events of a key's fences.

import { repeat } from "./api.js";
import { count, element, hidePanels, showPanel } from "./page.js";

function eventRow({ at, event, member, fence, or }) {
  const kind = element("span", "kind", event);
  kind.dataset.kind = event;
  const row = element("div", "row", element("span", "dim", new Date(at).toLocaleTimeString("en-GB")), kind,
    element("span", "name", member), element("span", "dim name", fence));
  return element("li", "", row, ...(or ? [element("div", "dim", `This may be from ${or}.`)] : []));
}

// otherKeys are the geo keys whose fences may write to the same streams.
export function watchEvents(scene, otherKeys) {
  let list = { streams: [] };
  const hurry = repeat(1000, scene.signal, async () => {
    if (!list.streams.length) return hidePanels("events");
    const events = await scene.ask("events", { stream: list.streams, other: [...otherKeys.values()].slice(0, 200) });
    const cut = list.asked < list.total ? `From the streams of ${count(list.asked)} of ${count(list.total)} fences` : "";
    showPanel("events", "Latest fence events", events.map(eventRow), cut || (events.length ? "" : "None of late."));
  });
  repeat(5000, scene.signal, async () => {
    list = await scene.ask("streams");
    hurry();
  });
}
