import t from "tap";
import { parseQuantity } from "../../lib/text/quantity.ts";

t.test("a quantity is read as Kubernetes reads it", async (t) => {
  for (const [text, value] of Object.entries({
    0: 0,
    "+12": 12,
    "-1k": -1000,
    "100m": 0.1,
    "5n": 5e-9,
    ".5Ki": 512,
    "2Gi": 2 * 2 ** 30,
    "1.1G": 1_100_000_000,
    "3.M": 3e6,
    "1E": 1e18,
    "1Ei": 2 ** 60,
    "1E3": 1000,
    "25e-1": 2.5,
  }))
    t.equal(parseQuantity(text), value, text);
});

t.test("anything else is refused with an example", async (t) => {
  for (const text of [
    "",
    ".",
    "Gi",
    "2GB",
    "2gi",
    "1K",
    "1ki",
    "2 Gi",
    "2Gi\n",
    "1e",
    "1e999",
    "0x10",
    "1,5G",
  ])
    t.throws(() => parseQuantity(text), /must be a quantity such as 512Mi/, JSON.stringify(text));
});
