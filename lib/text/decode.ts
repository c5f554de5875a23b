import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

/** Returns the encoding that `decodeText` assumes, for callers that must refuse invalid UTF-8. */
export function encodingOf(bytes: Uint8Array): "utf-8" | "utf-16le" | "utf-16be" {
  return getBOMEncoding(bytes) ?? "utf-8";
}

/** Decodes a file as UTF-8, or as UTF-16 if its byte order mark says so, and drops the mark. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}
