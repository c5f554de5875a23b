import { Fields } from "./fields.ts";

/** The icon of an `olm.package` document. The media type is safe to send as a header. */
export function packageIcon(document: unknown): { mediaType: string; data: Buffer } | undefined {
  const icon = new Fields(document).object("icon");
  const data = Buffer.from(icon.text("base64data"), "base64");
  if (data.length === 0) return undefined;
  const mediaType = icon.text("mediatype").trim().toLowerCase();
  return {
    mediaType: /^image\/[\w.+-]{1,127}$/.test(mediaType) ? mediaType : "application/octet-stream",
    data,
  };
}
