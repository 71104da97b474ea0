// The header's figures. Asking for them each second also shows whether the server lives.

import { ask, expectSoon, repeat } from "./api.js";
import { byId, count, element, fill } from "./page.js";

function replicaFigures(info) {
  if (info.role === "slave") {
    return [[`Replica of ${info.master_host}:${info.master_port}`, `link ${info.master_link_status}`]];
  }
  return Object.keys(info).filter((field) => /^slave\d+$/.test(field)).map((field) => {
    const { ip, port, offset, lag } = Object.fromEntries(info[field].split(",").map((part) => part.split("=")));
    return [`Lag of ${ip}:${port}`, `${count(Math.max(0, info.master_repl_offset - offset))} bytes, ${lag} s`];
  });
}

function figuresOf(info) {
  if (!info) return [["Figures", "Hidden: this user may not run INFO"]];
  const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MB`;
  return [
    ["Commands", `${count(+info.instantaneous_ops_per_sec)}/s`],
    ["Traffic", `${count(+info.instantaneous_input_kbps)} in, ${count(+info.instantaneous_output_kbps)} out KB/s`],
    ["Clients", count(info.connected_clients - 1)], // this request is one
    ["Data", megabytes(info.used_memory_dataset) + (+info.maxmemory ? ` of ${megabytes(info.maxmemory)}` : "")],
    ["Resident", megabytes(info.used_memory_rss)],
    ...replicaFigures(info),
  ];
}

export function watchServer(onStatus) {
  let brief = null; // a refused INFO is not tried again, since each try is an entry in ACL LOG
  repeat(1000, null, async () => {
    const status = await expectSoon(ask("status", { db: 0, brief }));
    brief = status.info ? null : 1;
    fill(byId("figures"), figuresOf(status.info).map(([name, value]) =>
      element("div", "", element("dt", "", name), element("dd", "", value))));
    onStatus(status);
  });
}
