// Catalogs, components and servers' messages are other people's text: none of it may steer a terminal.

/** This matches control characters, those that reorder text or break lines, and those that XML cannot hold. */
const unsafe = /[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029\ufffe\uffff]/gu;

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Puts the text on one line, and escapes anything that a terminal would act on. */
export function safeLine(text: string): string {
  return text
    .split(/[\t\n\r]+/)
    .map((part) => part.trim())
    .filter((part) => part !== "")
    .join(" ")
    .replace(unsafe, escaped);
}

/** Escapes text whose line feeds and spaces matter. In JSON, the result means what the text did. */
export function safeLines(text: string): string {
  return text.replace(unsafe, (character) => (character === "\n" ? character : escaped(character)));
}
