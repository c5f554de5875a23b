// These helpers read metrics and logs, as an operator does.

/** Scrapes once. Returns `(name, labels?)`, the sum of the samples that have these labels, and its `samples`. */
export async function scrape(api) {
  const samples = [...(await api.get("/metrics")).matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(
    ([, name, labels = "", value]) => ({
      name,
      labels: Object.fromEntries(Array.from(labels.matchAll(/(\w+)="([^"]*)"/g), (pair) => pair.slice(1))),
      value: Number(value),
    }),
  );
  const sumOf = (name, labels = {}) =>
    samples
      .filter((sample) => sample.name === name)
      .filter((sample) => Object.entries(labels).every(([key, value]) => sample.labels[key] === value))
      .reduce((total, { value }) => total + value, 0);
  return Object.assign(sumOf, { samples });
}

/** Returns the whole lines that a server has logged so far. Throws if one is no JSON. */
export const logOf = (server) =>
  server.process.stderr
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
