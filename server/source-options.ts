import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { type Credential, parseDockerConfig } from "../artifacts/formats/oci/docker-config.ts";
import { parseCertificates } from "../cluster/trust.ts";
import type { SourceOptions } from "../controllers/runtime/sources.ts";
import { messageOf } from "../lib/errors/message.ts";
import { decodeText } from "../lib/text/decode.ts";
import { examplesFolder } from "./examples.ts";
import type { ServeFlags } from "./flags.ts";

export type SourceFlags = Pick<
  ServeFlags,
  "sourceRoot" | "registryMirror" | "plainHttp" | "allowSource" | "registryCa" | "registryAuth" | "examples"
>;

/** Reads the files that the flags name, so that a mistake in one stops the start. */
export async function loadSourceOptions(flags: SourceFlags): Promise<Omit<SourceOptions, "cluster">> {
  const { sourceRoot, registryAuth } = flags;
  if (sourceRoot && !(await stat(sourceRoot).catch(() => undefined))?.isDirectory())
    throw new Error(`--source-root ${sourceRoot} is not a folder`);
  const serverCredentials = async (): Promise<Credential[]> =>
    registryAuth ? readFlagFile("--registry-auth", registryAuth, parseDockerConfig) : [];
  await serverCredentials();
  return {
    mirrors: flags.registryMirror ?? [],
    plainHttpHosts: flags.plainHttp ?? [],
    allowedHosts: flags.allowSource ?? [],
    caCertificates: (
      await Promise.all(
        (flags.registryCa ?? []).map((file) => readFlagFile("--registry-ca", file, readAuthorities)),
      )
    ).flat(),
    serverCredentials,
    roots: [...(sourceRoot ? [resolve(sourceRoot)] : []), ...(flags.examples ? [examplesFolder] : [])],
  };
}

function readAuthorities(text: string): string[] {
  const certificates = parseCertificates(text);
  if (certificates.length === 0) throw new Error("it holds no PEM certificate");
  return certificates.map(String);
}

async function readFlagFile<T>(flag: string, file: string, parse: (text: string) => T): Promise<T> {
  try {
    return parse(decodeText(await readFile(file)));
  } catch (error) {
    throw new Error(`${flag} ${file}: ${messageOf(error)}`);
  }
}
