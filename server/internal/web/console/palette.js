// Colours members by the value of a field, and keeps the legend.

import { byId, element, fill } from "./page.js";
import { colours } from "./stage.js";

const hues = ["#5cc8f5", "#ff8a5c", "#b5e35c", "#c79bff", "#f5ef7a", "#4fe0c8", "#ff6b81", "#ffffff"];
const [other, missing] = ["#8fa0b3", "#4a5869"];
const ramp = (share) => `hsl(${Math.round(250 - 200 * share)} 85% 65%)`;

export class Palette {
  colourOf = () => colours.member;
  #hueOf = new Map();

  // A few values get a colour each, and keep it while they are in view. Many numbers get a ramp.
  fitTo(members, field) {
    const counts = new Map();
    for (const { colour } of members) if (colour !== undefined) counts.set(colour, (counts.get(colour) ?? 0) + 1);
    const values = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
    const numeric = values.length > hues.length && values.every((value) => value.trim() && Number.isFinite(+value));
    const [colourOf, legend] = numeric ? this.#byNumber(values.map(Number)) : this.#byValue(values);
    if (members.some(({ colour }) => colour === undefined)) legend.push([missing, `no ${field?.text}`]);
    this.colourOf = ({ colour }) => (!field ? colours.member : colour === undefined ? missing : colourOf(colour));
    fill(byId("legend"), (field ? legend : []).map(([colour, text]) => {
      const swatch = element("span", "swatch");
      swatch.style.background = colour;
      return element("li", "", swatch, text);
    }));
  }

  #byNumber(numbers) {
    const [least, most] = [Math.min(...numbers), Math.max(...numbers)];
    const legend = [1, 0.5, 0].map((share) => [ramp(share), `${+(least + share * (most - least)).toPrecision(6)}`]);
    return [(value) => ramp((value - least) / (most - least || 1)), legend];
  }

  #byValue(values) {
    const named = values.slice(0, hues.length).sort();
    const hueOf = this.#hueOf;
    for (const value of named.filter((name) => !hueOf.has(name))) {
      if (hueOf.size === hues.length) hueOf.delete([...hueOf.keys()].find((old) => !named.includes(old)));
      hueOf.set(value, hues.find((hue) => ![...hueOf.values()].includes(hue)));
    }
    const legend = named.map((value) => [hueOf.get(value), value]);
    if (values.length > named.length) legend.push([other, `${values.length - named.length} more`]);
    return [(value) => (named.includes(value) ? hueOf.get(value) : other), legend];
  }
}
