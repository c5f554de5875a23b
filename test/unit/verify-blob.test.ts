// A receiver that gets all of a blob's stated bytes may act on them, whatever error follows.
import t from "tap";
import { sha256Digest } from "../../artifacts/formats/oci/digest.ts";
import { verifyBlob } from "../../artifacts/sources/oci/blob.ts";

const blob = { digest: sha256Digest(Buffer.from("abcd")), size: 4 };

async function receive(...pieces) {
  let text = "";
  try {
    const chunks = pieces.map((piece) => Buffer.from(piece));
    for await (const chunk of verifyBlob(chunks, blob, "here")) text += chunk.toString();
    return { text };
  } catch ({ message }) {
    return { text, message };
  }
}

t.test("only a blob that is whole and right is passed on to its end", async (t) => {
  t.same(await receive("ab", "cd"), { text: "abcd" });
  t.same(await receive("abcd", ""), { text: "abcd" });
  t.match(await receive("ab", "xx"), { text: /^ab$/, message: /has the wrong digest/ });
  t.match(await receive("ab", "cd", "e"), { text: /^ab$/, message: /is longer than the 4 bytes/ });
  t.match(await receive("ab", "c"), { text: /^abc$/, message: /is truncated/ });
});
