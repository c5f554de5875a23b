import { readFile } from "node:fs/promises";
import type { OutgoingHttpHeaders } from "node:http";
import type { RequestOptions } from "node:https";
import type { KubeConfig } from "@kubernetes/client-node";
import type { KubeContext } from "./kubeconfig.ts";

/** Tokens and certificates in files rotate, so they are read again this often. */
const lifetimeMs = 60_000;

/** Credentials turn a context into the TLS options and headers of a request. */
export class Credentials {
  readonly #context: KubeContext;
  #library: Promise<KubeConfig> | undefined;
  #cached: { options: RequestOptions; readAt: number } | undefined;

  constructor(context: KubeContext) {
    this.#context = context;
  }

  async requestOptions(): Promise<RequestOptions> {
    if (!this.#cached || Date.now() - this.#cached.readAt > lifetimeMs)
      this.#cached = { options: await this.#read(), readAt: Date.now() };
    return this.#cached.options;
  }

  invalidate(): void {
    this.#cached = undefined;
  }

  async #read(): Promise<RequestOptions> {
    const { cluster, user } = this.#context;
    try {
      const options = await readStaticOptions(this.#context);
      // The library takes a second to load, so it serves only login plugins and proxies.
      if (user.exec || user["auth-provider"] || cluster["proxy-url"]) {
        this.#library ??= loadLibraryConfig(this.#context);
        await (await this.#library).applyToHTTPSOptions(options);
      }
      return options;
    } catch (error) {
      const source = user.exec ? `from the command ${user.exec.command}` : "of the kubeconfig";
      throw new Error(`cannot get the credentials ${source}: ${(error as Error).message || "it failed"}`);
    }
  }
}

async function readStaticOptions({ cluster, user }: KubeContext): Promise<RequestOptions> {
  const pem = async (data?: string, file?: string): Promise<Buffer | undefined> =>
    data ? Buffer.from(data, "base64") : file ? readFile(file) : undefined;
  const token = user.tokenFile ? (await readFile(user.tokenFile, "utf8")).trim() : user.token;
  const headers: OutgoingHttpHeaders = {
    Authorization: token && `Bearer ${token}`,
    "Impersonate-User": user.as,
    "Impersonate-Uid": user["as-uid"],
    "Impersonate-Group": user["as-groups"],
  };
  return {
    ca: await pem(cluster["certificate-authority-data"], cluster["certificate-authority"]),
    cert: await pem(user["client-certificate-data"], user["client-certificate"]),
    key: await pem(user["client-key-data"], user["client-key"]),
    // As in Go, a trusted CA need not be a root.
    allowPartialTrustChain: true,
    rejectUnauthorized: cluster["insecure-skip-tls-verify"] !== true,
    ...(cluster["tls-server-name"] && { servername: cluster["tls-server-name"] }),
    ...(user.username && { auth: `${user.username}:${user.password ?? ""}` }),
    headers: Object.fromEntries(Object.entries(headers).filter(([, value]) => value)),
  };
}

async function loadLibraryConfig({ cluster, user: { exec, ...user } }: KubeContext): Promise<KubeConfig> {
  const config = new (await import("@kubernetes/client-node")).KubeConfig();
  // This variable tells a plugin which version of ExecCredential to print.
  const info = { kind: "ExecCredential", apiVersion: exec?.apiVersion, spec: { interactive: false } };
  config.loadFromClusterAndUser(
    { name: "cluster", server: cluster.server, proxyUrl: cluster["proxy-url"], skipTLSVerify: false },
    {
      name: "user",
      authProvider: user["auth-provider"],
      exec: exec && {
        ...exec,
        env: [...(exec.env ?? []), { name: "KUBERNETES_EXEC_INFO", value: JSON.stringify(info) }],
      },
    },
  );
  return config;
}
