// Kubernetes reads URLs with Go's net/url. The URL class of JavaScript would give a policy other hosts,
// ports and paths for the same text, because it normalizes them.
import { unescape as decode } from "node:querystring";
import { ExpressionError } from "../errors.ts";
import { overload } from "../functions/overload.ts";
import { type MapKey, OpaqueType, type Value } from "../values.ts";
import { parsingFunctions } from "./parsing.ts";

interface Url {
  text: string;
  scheme: string;
  host: string;
  path: string;
  query: string;
}

const urlType = new OpaqueType<Url>(
  "kubernetes.URL",
  ({ scheme, text }) => scheme + text.slice(scheme.length),
);
const badEscape = /%(?![\da-f]{2}).{0,2}/is;
const quote = (text: string): string => JSON.stringify(text);

/** A request URI must be absolute, and has no fragment. Without a scheme, it has no host either. */
export function parseUrl(text: string, isRequestUri: boolean): Url {
  const refuse = (why: string): never => {
    throw new ExpressionError(`parse ${quote(text)}: ${why}`);
  };
  const [reference, fragment] = isRequestUri ? [text, ""] : cut(text, "#");
  if (/[^ -~\u0080-\uffff]/.test(reference)) refuse("net/url: invalid control character in URL");
  if (text === "") refuse("empty url");
  if (text.startsWith(":")) refuse("missing protocol scheme");
  const prefix = /^[a-z][a-z\d+.-]*:/i.exec(reference)?.[0] ?? "";
  const scheme = prefix.slice(0, -1).toLowerCase();
  const [rest, query] = cut(reference.slice(prefix.length), "?");
  if (!scheme && !rest.startsWith("/") && text !== "*") refuse("invalid URI for request");
  const hasAuthority = rest.startsWith("//") && (scheme !== "" || !(isRequestUri || rest.startsWith("///")));
  const authority = hasAuthority ? cut(rest.slice(2), "/")[0] : "";
  const host = authority.slice(authority.lastIndexOf("@") + 1);
  const userinfo = authority.slice(0, authority.length - host.length);
  // What follows a scheme without a slash, as in `mailto:a`, is no path.
  const path = hasAuthority ? rest.slice(2 + authority.length) : scheme && !rest.startsWith("/") ? "" : rest;
  const problem =
    checkHost(host) ?? (/[^\w.~:!$&'()*+,;=%@-]/.test(userinfo) ? "net/url: invalid userinfo" : undefined);
  if (problem) refuse(problem);
  for (const part of [userinfo, path, fragment]) {
    const escape = badEscape.exec(part)?.[0];
    if (escape) refuse(`invalid URL escape ${quote(escape)}`);
  }
  return { text, scheme, host: decode(host), path, query };
}

function checkHost(host: string): string | undefined {
  if (host.startsWith("[") && !host.includes("]")) return "missing ']' in host";
  const port = host.startsWith("[")
    ? host.slice(host.lastIndexOf("]") + 1)
    : (/:[^:]*$/.exec(host)?.[0] ?? "");
  if (!/^(:\d*)?$/.test(port)) return `invalid port ${quote(port)} after host`;
  // A host may escape only the percent sign, and bytes that are not ASCII.
  const [fault] = /%(?!25|[89a-f][\da-f]).{0,2}|[^\w.~!$&'()*+,;=:[\]<>"%\u0080-\uffff-]/is.exec(host) ?? [];
  if (fault?.startsWith("%")) return `invalid URL escape ${quote(fault)}`;
  return fault && `invalid character ${quote(fault)} in host name`;
}

function cut(text: string, separator: string): [string, string] {
  const index = text.indexOf(separator);
  return index === -1 ? [text, ""] : [text.slice(0, index), text.slice(index + 1)];
}

/** Kubernetes requires a request URI, but then reads the text again so that a fragment is split off. */
function parse(text: string): Url {
  try {
    parseUrl(text, true);
    return parseUrl(text, false);
  } catch (error) {
    throw new ExpressionError(`URL parse error during conversion from string: ${(error as Error).message}`);
  }
}

function splitHost(host: string): { hostname: string; port: string } {
  const port = /:\d*$/.exec(host)?.[0] ?? "";
  return {
    hostname: host.slice(0, host.length - port.length).replace(/^\[(.*)]$/s, "$1"),
    port: port.slice(1),
  };
}

/** A path that is validly escaped stays as it was written. Any other is escaped afresh. */
function escapePath(path: string): string {
  if (!/[^\w.~!$&'()*+,;=:@/%[\]-]/.test(path)) return path;
  return decode(path).replace(/[^\w.~$&+,;=:@/-]+/g, (run) =>
    Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
}

/** Go drops a pair that has a semicolon or a bad escape. */
function parseQuery(query: string): Value {
  const pairs = query.split("&").filter((pair) => !pair.includes(";") && !badEscape.test(pair));
  const values = new Map<MapKey, string[]>();
  for (const [key, value] of new URLSearchParams(`?${pairs.join("&")}`))
    if (!values.get(key)?.push(value)) values.set(key, [value]);
  return values;
}

const getters: Record<string, (url: Url) => Value> = {
  getScheme: ({ scheme }) => scheme,
  getHost: ({ host }) => host,
  getHostname: ({ host }) => splitHost(host).hostname,
  getPort: ({ host }) => splitHost(host).port,
  getEscapedPath: ({ path }) => escapePath(path),
  getQuery: ({ query }) => parseQuery(query),
};

export const urlFunctions = [
  ...parsingFunctions(["url", "isURL"], urlType, parse),
  ...Object.entries(getters).map(([name, get]) =>
    overload(`.${name}`, [urlType], (budget, url) => {
      budget.charge(url.text.length);
      return get(url);
    }),
  ),
];
