// A migration dies just after the first write that no earlier run made. These helpers tell the writes apart.

/** Creations of one kind have one sort, and so have patches of the same fields. A read or a dry run has none. */
export function sortOf(method, path, body = {}) {
  if (method === "GET" || /dryRun=|extensionplans/.test(path)) return undefined;
  if (method === "POST") return `POST ${body.kind}`;
  if (method === "DELETE") return `DELETE ${path.includes("operators.coreos.com/") ? "record" : "object"}`;
  return String([method, Object.keys(body), Object.keys(body.metadata ?? {})]);
}

export function keyOf(method, path, body) {
  const sort = sortOf(method, path, body);
  return sort && `${sort} ${method === "POST" ? body.metadata.name : path}`;
}
