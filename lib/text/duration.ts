const unitMs: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
const part = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)/gy;

/** Converts a Go duration, such as `1h30m`, to milliseconds. */
export function parseDuration(text: string): number {
  const parts = [...text.matchAll(part)];
  const milliseconds = parts.reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * (unitMs[unit] ?? 0),
    0,
  );
  if (parts.map(([whole]) => whole).join("") !== text || milliseconds <= 0) {
    throw new Error("must be a positive duration such as 30s, 10m or 1h30m");
  }
  return milliseconds;
}
