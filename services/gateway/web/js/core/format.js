// Words for numbers and times. Times are in UTC, as on the command line.

export const number = (n) => n.toLocaleString('en-US');
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const percent = (fraction) => (fraction > 0 && fraction < 0.005 ? '<1%' : `${Math.round(fraction * 100)}%`);
export const replicaName = (p) => `${p.workload}/${p.replica}`;
export const byName = new Intl.Collator('en', { numeric: true }).compare;

const iso = (time) => new Date(time).toISOString();
export const day = (time) => iso(time).slice(0, 10);
export const clock = (time) => iso(time).slice(11, 19);
export const stamp = (time) => `${day(time)} ${clock(time)} UTC`;

export function duration(millis) {
  for (const [unit, length] of [['d', 86400e3], ['h', 3600e3], ['min', 60e3]]) {
    if (millis >= 2 * length) return `${Math.round(millis / length)} ${unit}`;
  }
  return `${Math.round(millis / 1000)} s`;
}

function size(bytes) {
  let unit = 0;
  for (; bytes >= 1024 && unit < 5; unit++) bytes /= 1024;
  return Number(bytes.toFixed(bytes < 10 ? 1 : 0)) + ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi'][unit];
}

export const resources = [
  { name: 'cpu', key: 'cpuMillis', amount: (millis) => String(millis / 1000) },
  { name: 'memory', key: 'memoryBytes', amount: size },
  { name: 'disk', key: 'diskBytes', amount: size },
];

export const usedFraction = (host, { key }) => (host.capacity[key] ? (host.used[key] ?? 0) / host.capacity[key] : 0);

// load is the used fraction of a host's fullest resource.
export const load = (host) => Math.max(...resources.map((resource) => usedFraction(host, resource)));
