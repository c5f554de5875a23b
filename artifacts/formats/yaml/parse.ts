// YAML is read as Kubernetes tools read it (sigs.k8s.io/yaml), so that a file means the same to both.
import type { Event } from "js-yaml";
import { maxNesting } from "../../../lib/json/object.ts";
import { DocumentBuilder, type YamlOptions } from "./builder.ts";
import { jsYaml } from "./js-yaml.ts";
import { ParseError } from "./parse-error.ts";

export { ParseError, type YamlOptions };

/** This many characters may be read again to mend indentation. */
const mendingAllowance = 32 * 1024 * 1024;
const widestIndent = 128;

/** Returns the JSON value of each document that is not empty. Throws ParseError. */
export function parseYamlDocuments(
  text: string,
  options: YamlOptions & { mendingAllowance?: number } = {},
): unknown[] {
  const { source, events } = readEvents(text, options.mendingAllowance ?? mendingAllowance);
  return new DocumentBuilder(source, events, options).documents().filter((document) => document !== null);
}

/**
 * Go lets a quoted string or a [list] continue at any indentation, and real files rely on it. YAML 1.2
 * does not, so such a line is indented, which changes no value, and the text is read again.
 */
function readEvents(text: string, budget: number): { source: string; events: Event[] } {
  let allowance = budget;
  for (let source = text; ; ) {
    try {
      // The builder holds the exact limit; this one protects the parser's stack.
      return { source, events: jsYaml.parseEvents(source, { maxDepth: maxNesting + 2 }) };
    } catch (error) {
      if (!(error instanceof jsYaml.YAMLException)) throw error;
      const { position = 0, line = 0, column = 0 } = error.mark ?? {};
      allowance -= source.length;
      if (error.reason === "deficient indentation" && position < source.length && allowance > 0) {
        const lineStart = position - column;
        source = source.slice(0, lineStart) + " ".repeat(widestIndent) + source.slice(lineStart);
      } else {
        throw new ParseError(plainReason(error.reason), line + 1);
      }
    }
  }
}

function plainReason(reason: string): string {
  if (reason.includes("maxDepth")) return `nested more than ${maxNesting} levels deep`;
  return reason.startsWith("end of the stream")
    ? "unexpected text here or just above; look for a stray line, or a key without a colon and a plain space"
    : reason;
}
