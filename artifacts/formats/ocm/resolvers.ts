// Resolvers send referenced components to other repositories than the root's.
import { RE2JS } from "re2js";
import { parseConstraint } from "../../../lib/versions/constraint.ts";
import { parseLooseVersion } from "../../../lib/versions/version.ts";
import type { RepositoryLocation } from "./repository-spec.ts";

export interface Resolver {
  repository: RepositoryLocation;
  /** The pattern is a glob, in which `*` also matches `/`. */
  componentNamePattern: string;
  versionConstraint?: string;
}

export type Route = (name: string, version: string) => RepositoryLocation | undefined;

const maxPatternLength = 512;

/** The first resolver that matches wins. A bad pattern or constraint throws. */
export function compileResolvers(resolvers: Resolver[]): Route {
  const routes = resolvers.map(({ repository, componentNamePattern, versionConstraint }) => ({
    repository,
    names: compileGlob(componentNamePattern),
    versions: versionConstraint ? parseConstraint(versionConstraint) : undefined,
  }));
  return (name, written) => {
    const version = parseLooseVersion(written);
    return routes.find(
      ({ names, versions }) => names.matches(name) && (!versions || (version && versions(version))),
    )?.repository;
  };
}

function compileGlob(glob: string): RE2JS {
  if (glob.length > maxPatternLength) {
    throw new Error(`a componentNamePattern is longer than ${maxPatternLength} characters`);
  }
  let openBraces = 0;
  const expression = glob.replace(/\\.|\[[^\]]+\]|\*+|./gsu, (token) => {
    if (token.startsWith("*")) return ".*";
    if (token === "?") return ".";
    if (token.startsWith("[")) return token.replace(/^\[!/, "[^");
    if (token === "{") {
      openBraces++;
      return "(?:";
    }
    if (openBraces > 0 && token === ",") return "|";
    if (openBraces > 0 && token === "}") {
      openBraces--;
      return ")";
    }
    return RE2JS.quote(token.replace(/^\\(?=.)/, ""));
  });
  try {
    return RE2JS.compile(expression);
  } catch (cause) {
    throw new Error(`the componentNamePattern "${glob}" is not a valid glob; check its [ ] and { }`, {
      cause,
    });
  }
}
