import { readFile } from "node:fs/promises";
import { createSecureContext, type SecureContextOptions } from "node:tls";
import type { EtcdOptions } from "../storage/etcd/client.ts";

export interface EtcdFlags {
  etcdServers?: string[];
  etcdCafile?: string;
  etcdCertfile?: string;
  etcdKeyfile?: string;
  etcdPrefix?: string;
}

export const defaultPrefix = "/chandler";

/** Returns undefined when the flags do not choose etcd. */
export async function loadEtcdOptions(flags: EtcdFlags): Promise<EtcdOptions | undefined> {
  const { etcdServers: servers, etcdCafile, etcdCertfile, etcdKeyfile, etcdPrefix } = flags;
  const hasTls = [etcdCafile, etcdCertfile, etcdKeyfile].some((file) => file !== undefined);
  if (!servers) {
    if (hasTls || etcdPrefix) throw new Error("the other --etcd flags need --etcd-servers");
    return undefined;
  }
  if (!etcdCertfile !== !etcdKeyfile) throw new Error("--etcd-certfile and --etcd-keyfile need each other");
  const plain = servers.find((server) => server.startsWith("http:"));
  if (hasTls && plain)
    throw new Error(`${plain} would not use the certificates that were given: write https://`);
  await readTls(flags);
  return { servers, prefix: etcdPrefix ?? defaultPrefix, tls: () => readTls(flags) };
}

async function readTls(flags: EtcdFlags): Promise<SecureContextOptions> {
  const tls = {
    ca: await readPem("--etcd-cafile", flags.etcdCafile, "CERTIFICATE"),
    cert: await readPem("--etcd-certfile", flags.etcdCertfile, "CERTIFICATE"),
    key: await readPem("--etcd-keyfile", flags.etcdKeyfile, "PRIVATE KEY"),
  };
  try {
    createSecureContext(tls);
  } catch (error) {
    throw new Error(`cannot use --etcd-certfile with --etcd-keyfile: ${(error as Error).message}`);
  }
  return tls;
}

async function readPem(flag: string, file: string | undefined, label: string): Promise<string | undefined> {
  if (file === undefined) return undefined;
  const text = await readFile(file, "utf8").catch((error: Error) => {
    throw new Error(`cannot read ${flag}: ${error.message}`);
  });
  if (!text.includes(`${label}-----`))
    throw new Error(`${flag} ${file} holds no ${label.toLowerCase()} in PEM`);
  return text.replaceAll("\ufeff", "");
}
