// A migration dies just after the first write that no earlier run made. These helpers tell the writes apart.

/** Writes of the same fields to the same kind have one sort. A read or a dry run has none. */
export function sortOf(method, path, body = {}) {
  if (method === "GET" || /dryRun=|extensionplans/.test(path)) return undefined;
  return String([method, body.kind, Object.keys(body), Object.keys(body.metadata ?? {})]);
}

export function keyOf(method, path, body) {
  const sort = sortOf(method, path, body);
  return sort && `${sort} ${method === "POST" ? body.metadata.name : path}`;
}
