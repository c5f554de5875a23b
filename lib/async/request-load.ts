// Background work gives way while requests arrive faster than this threshold.

const windowMs = 100;
const requestThreshold = 50;

let windowEnd = 0;
let requests = 0;
let underLoadUntil = 0;

export function countRequest(): void {
  const now = performance.now();
  if (now >= windowEnd) [windowEnd, requests] = [now + windowMs, 0];
  if (++requests >= requestThreshold) underLoadUntil = windowEnd + windowMs;
}

export function isUnderLoad(): boolean {
  return performance.now() < underLoadUntil;
}
