// Whether requests are coming so fast that work in the background should give way to them.

const windowMs = 100;
const crowdSize = 50;

let windowEnd = 0;
let requests = 0;
let crowdedUntil = 0;

export function countRequest(): void {
  const now = performance.now();
  if (now >= windowEnd) [windowEnd, requests] = [now + windowMs, 0];
  if (++requests >= crowdSize) crowdedUntil = windowEnd + windowMs;
}

export function isUnderLoad(): boolean {
  return performance.now() < crowdedUntil;
}
