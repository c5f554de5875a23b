// Kubeconfigs are found and merged here as kubectl does it. @kubernetes/client-node ignores some fields,
// and refuses a name that two files share and a file that is missing.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { boolYaml11Tag, CORE_SCHEMA, loadAll, mergeTag, YAMLException } from "js-yaml";
import { isJsonObject, type JsonObject } from "../lib/json/object.ts";
import { decodeText } from "../lib/text/decode.ts";

interface ClusterEntry {
  server: string;
  "certificate-authority"?: string;
  "certificate-authority-data"?: string;
  "insecure-skip-tls-verify"?: boolean;
  "tls-server-name"?: string;
  "proxy-url"?: string;
}

interface UserEntry {
  "client-certificate"?: string;
  "client-certificate-data"?: string;
  "client-key"?: string;
  "client-key-data"?: string;
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  as?: string;
  "as-uid"?: string;
  "as-groups"?: string[];
  exec?: { apiVersion?: string; command: string; env?: { name: string; value: string }[] | null };
  "auth-provider"?: JsonObject;
}

/** A context holds the entries that it names, with absolute paths. */
export interface KubeContext {
  cluster: ClusterEntry;
  user: UserEntry;
  namespace?: string;
}

interface Kubeconfig {
  file: string;
  content: JsonObject;
}

const serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount";
const pathFields = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
const yamlOptions = { schema: CORE_SCHEMA.withTags(boolYaml11Tag, mergeTag), json: true };

/** Only without `explicitFile` does this consult $KUBECONFIG, the home folder and the pod's service account. */
export async function chooseContext(explicitFile?: string, contextName?: string): Promise<KubeContext> {
  const candidates = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (candidates.length === 0) candidates.push(join(homedir(), ".kube/config"));
  const files = explicitFile ? [explicitFile] : candidates.filter((file) => existsSync(file));
  if (files.length === 0) {
    if (!contextName && process.env.KUBERNETES_SERVICE_HOST && existsSync(join(serviceAccount, "token")))
      return readPodContext();
    throw new Error(
      `there is no kubeconfig at ${candidates.join(" or ")}: pass --kubeconfig, or set KUBECONFIG; a standalone server writes one into its data folder, by default .chandler/kubeconfig`,
    );
  }
  const configs = await Promise.all(files.map((file) => readKubeconfig(file, !explicitFile)));
  const where = `the kubeconfig ${files.join(delimiter)}`;
  const name = contextName || configs.map(({ content }) => content["current-context"]).find(Boolean);
  if (typeof name !== "string")
    throw new Error(`${where} has no current context: choose one with "kubectl config use-context"`);

  // The first file to define a name wins.
  const entry = (sort: "context" | "cluster" | "user", wanted: unknown): JsonObject => {
    const entries = configs.flatMap((config) => readEntries(config, sort));
    const found = entries.find((other) => other.name === wanted);
    if (found) return found.value;
    const known = [...new Set(entries.map((other) => other.name))].join(", ");
    throw new Error(`${where} has no ${sort} ${JSON.stringify(wanted ?? "")}${known && `; it has ${known}`}`);
  };
  const context = entry("context", name);
  const cluster = entry("cluster", context.cluster);
  if (typeof cluster.server !== "string" || !cluster.server)
    throw new Error(`in ${where}, the cluster of the context "${name}" has no server`);
  const server = cluster.server.includes("://") ? cluster.server : `https://${cluster.server}`;
  if (!/^https?:/.test(server) || !URL.canParse(server))
    throw new Error(`the kubeconfig's server, ${server}, is not an HTTP or HTTPS address`);
  return {
    cluster: { ...cluster, server },
    user: context.user ? entry("user", context.user) : {},
    namespace: typeof context.namespace === "string" ? context.namespace : undefined,
  };
}

async function readKubeconfig(file: string, mayBeEmpty: boolean): Promise<Kubeconfig> {
  try {
    const content = loadAll(decodeText(await readFile(file)), yamlOptions).find(Boolean);
    if (isJsonObject(content)) return { file, content };
    if (!content && mayBeEmpty) return { file, content: {} };
    throw new Error("it is empty, or is not a kubeconfig");
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    let why = code === "ENOENT" ? "there is no such file" : message;
    if (code === "EISDIR") why = "it is a folder, not a file";
    // The parser's message quotes the file, which holds credentials.
    if (error instanceof YAMLException) why = `line ${(error.mark?.line ?? 0) + 1}: ${error.reason}`;
    throw new Error(`cannot use the kubeconfig ${file}: ${why}`);
  }
}

function readEntries({ file, content }: Kubeconfig, sort: string): { name: unknown; value: JsonObject }[] {
  const list = content[`${sort}s`];
  return (Array.isArray(list) ? list : []).filter(isJsonObject).map((item) => {
    const value = isJsonObject(item[sort]) ? { ...item[sort] } : {};
    // The first release read the token's file under this name only.
    if (value["token-file"]) value.tokenFile ??= value["token-file"];
    for (const field of pathFields)
      if (typeof value[field] === "string" && value[field])
        value[field] = resolve(dirname(file), value[field]);
    const { exec } = value;
    if (isJsonObject(exec) && typeof exec.command === "string" && exec.command.includes("/"))
      value.exec = { ...exec, command: resolve(dirname(file), exec.command) };
    return { name: item.name, value };
  });
}

export async function readPodContext(): Promise<KubeContext> {
  const { KUBERNETES_SERVICE_HOST: host = "", KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  return {
    cluster: {
      server: `https://${host.includes(":") ? `[${host}]` : host}:${port}`,
      "certificate-authority": join(serviceAccount, "ca.crt"),
    },
    user: { tokenFile: join(serviceAccount, "token") },
    namespace: (await readFile(join(serviceAccount, "namespace"), "utf8")).trim(),
  };
}
