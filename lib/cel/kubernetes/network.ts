import { isIP } from "node:net";
import type { Budget } from "../budget.ts";
import { ExpressionError, quoted } from "../errors.ts";
import { overload } from "../functions/overload.ts";
import { OpaqueType } from "../values.ts";
import { parsingFunctions } from "./parsing.ts";

interface Address {
  width: 32 | 128;
  bits: bigint;
}

/** The address of a CIDR may have bits set beyond its prefix. */
interface Cidr extends Address {
  prefixLength: number;
}

const ipType = new OpaqueType<Address>("net.IP", ({ width, bits }) => `${width} ${bits}`);
const cidrType = new OpaqueType<Cidr>(
  "net.CIDR",
  ({ width, bits, prefixLength }) => `${width} ${bits}/${prefixLength}`,
);

/** The URL standard writes an IPv6 address in the canonical form of RFC 5952, with no dotted part. */
const canonicalize = (ipv6: string): string => new URL(`x://[${ipv6}]`).hostname.slice(1, -1);

function parseAddress(text: string): Address {
  const family = isIP(text);
  if (family === 0) {
    throw new ExpressionError(
      `${quoted(text)} is not an IP address`,
      `IP Address ${quoted(text)} parse error during conversion from string: ParseAddr(${quoted(text)}): unable to parse IP`,
    );
  }
  if (family === 4)
    return { width: 32, bits: text.split(".").reduce((bits, byte) => (bits << 8n) | BigInt(byte), 0n) };
  if (text.includes("%"))
    throw new ExpressionError(`IP address ${quoted(text)} with zone value is not allowed`);
  const [head = "", tail = ""] = canonicalize(text)
    .split("::")
    .map((half) => half.replace(/(\w+):?/g, (_, group: string) => group.padStart(4, "0")));
  const bits = BigInt(`0x${head}${tail.padStart(32 - head.length, "0")}`);
  if (bits >> 32n === 0xffffn)
    throw new ExpressionError(`IPv4-mapped IPv6 address ${quoted(text)} is not allowed`);
  return { width: 128, bits };
}

function formatAddress({ width, bits }: Address): string {
  const hex = bits.toString(16).padStart(width / 4, "0");
  return width === 32 ? Buffer.from(hex, "hex").join(".") : canonicalize(hex.replace(/.{4}(?!$)/g, "$&:"));
}

function parseCidr(text: string): Cidr {
  const [, ip, length = ""] = /^([^/]*)\/(.*)$/s.exec(text) ?? [];
  const refuse = (why: string): ExpressionError =>
    new ExpressionError(
      `${quoted(text)} is not a CIDR: ${why}`,
      `${"network address parse error during conversion from string: ".repeat(2)}netip.ParsePrefix(${quoted(text)}): ${why}`,
    );
  if (ip === undefined) throw refuse("no '/'");
  const address = parseAddress(ip);
  if (!/^(0|[1-9]\d*)$/.test(length)) throw refuse(`bad bits after slash: ${quoted(length)}`);
  if (Number(length) > address.width) throw refuse("prefix length out of range");
  return { ...address, prefixLength: Number(length) };
}

function mask({ width, bits }: Address, prefixLength: number): bigint {
  const hostBits = BigInt(width - prefixLength);
  return (bits >> hostBits) << hostBits;
}

function containsAddress(cidr: Cidr, address: Address): boolean {
  return cidr.width === address.width && mask(cidr, cidr.prefixLength) === mask(address, cidr.prefixLength);
}

function containsCidr(cidr: Cidr, other: Cidr): boolean {
  return other.prefixLength >= cidr.prefixLength && containsAddress(cidr, other);
}

function within(...ranges: string[]): (address: Address) => boolean {
  const cidrs = ranges.map(parseCidr);
  return (address) => cidrs.some((cidr) => containsAddress(cidr, address));
}

const isUnspecified = within("0.0.0.0/32", "::/128");
const isLoopback = within("127.0.0.0/8", "::1/128");
const isLinkLocalUnicast = within("169.254.0.0/16", "fe80::/10");
const isMulticastOrBroadcast = within("224.0.0.0/4", "255.255.255.255/32", "ff00::/8");
const addressTests: Record<string, (address: Address) => boolean> = {
  isUnspecified,
  isLoopback,
  isLinkLocalUnicast,
  // An IPv6 multicast address has four bits of flags before its scope.
  isLinkLocalMulticast: ({ width, bits }) =>
    width === 32 ? bits >> 8n === 0xe00000n : ((bits >> 112n) & 0xff0fn) === 0xff02n,
  isGlobalUnicast: (address) =>
    ![isUnspecified, isLoopback, isLinkLocalUnicast, isMulticastOrBroadcast].some((test) => test(address)),
};

/** An IPv6 address goes through the URL parser, which takes far longer than a step. */
const conversionCost = 20;

function charged<A extends unknown[], R>(run: (...operands: A) => R): (budget: Budget, ...operands: A) => R {
  return (budget, ...operands) => {
    budget.charge(conversionCost);
    return run(...operands);
  };
}

export const networkFunctions = [
  ...parsingFunctions(["ip", "isIP"], ipType, parseAddress),
  overload(
    "ip.isCanonical",
    ["string"],
    charged((text) => formatAddress(parseAddress(text)) === text),
  ),
  overload("string", [ipType], charged(formatAddress)),
  overload(".family", [ipType], (_, { width }) => (width === 32 ? 4n : 6n)),
  ...Object.entries(addressTests).map(([name, test]) =>
    overload(`.${name}`, [ipType], (_, address) => test(address)),
  ),

  ...parsingFunctions(["cidr", "isCIDR"], cidrType, parseCidr),
  overload(
    "string",
    [cidrType],
    charged((cidr) => `${formatAddress(cidr)}/${cidr.prefixLength}`),
  ),
  overload(".ip", [cidrType], (_, cidr) => ipType.wrap(cidr)),
  overload(".prefixLength", [cidrType], (_, { prefixLength }) => BigInt(prefixLength)),
  overload(".masked", [cidrType], (_, cidr) =>
    cidrType.wrap({ ...cidr, bits: mask(cidr, cidr.prefixLength) }),
  ),
  overload(".containsIP", [cidrType, ipType], (_, cidr, address) => containsAddress(cidr, address)),
  overload(
    ".containsIP",
    [cidrType, "string"],
    charged((cidr, text) => containsAddress(cidr, parseAddress(text))),
  ),
  overload(".containsCIDR", [cidrType, cidrType], (_, cidr, other) => containsCidr(cidr, other)),
  overload(
    ".containsCIDR",
    [cidrType, "string"],
    charged((cidr, text) => containsCidr(cidr, parseCidr(text))),
  ),
];
