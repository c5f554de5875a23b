// Finding and merging kubeconfigs as kubectl does. The library refuses a name that two files share, and a
// file that is missing.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { parseYamlDocuments } from "../artifacts/formats/yaml/parse.ts";
import { isJsonObject, type JsonObject } from "../lib/json/object.ts";
import { decodeText } from "../lib/text/decode.ts";

export interface ClusterEntry {
  server: string;
  "certificate-authority"?: string;
  "certificate-authority-data"?: string;
  "insecure-skip-tls-verify"?: boolean;
  "tls-server-name"?: string;
  "proxy-url"?: string;
}

export interface UserEntry {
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

/** One context, with the entries that it names. Paths in it are absolute. */
export interface ChosenContext {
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

export async function chooseContext(explicitFile?: string, contextName?: string): Promise<ChosenContext> {
  const candidates = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (candidates.length === 0) candidates.push(join(homedir(), ".kube/config"));
  const files = explicitFile ? [explicitFile] : candidates.filter((file) => existsSync(file));
  if (files.length === 0) {
    if (!contextName && process.env.KUBERNETES_SERVICE_HOST && existsSync(join(serviceAccount, "token")))
      return podContext();
    throw new Error(
      `there is no kubeconfig at ${candidates.join(" or ")}: pass --kubeconfig, or set KUBECONFIG as "chandler serve" tells you to`,
    );
  }
  const configs = await Promise.all(files.map(readKubeconfig));
  const where = `the kubeconfig ${files.join(delimiter)}`;
  const name = contextName || configs.map(({ content }) => content["current-context"]).find(Boolean);
  if (typeof name !== "string") throw new Error(`${where} has no current context: choose one with --context`);

  // The first file to define a name wins.
  const entry = (sort: "context" | "cluster" | "user", wanted: unknown): JsonObject => {
    const entries = configs.flatMap((config) => entriesOf(config, sort));
    const found = entries.find((other) => other.name === wanted);
    if (found) return found.value;
    const known = [...new Set(entries.map((other) => other.name))].join(", ");
    throw new Error(`${where} has no ${sort} ${JSON.stringify(wanted ?? "")}${known && `; it has ${known}`}`);
  };
  const context = entry("context", name);
  const cluster = entry("cluster", context.cluster);
  if (typeof cluster.server !== "string" || !cluster.server)
    throw new Error(`in ${where}, the cluster of the context "${name}" has no server`);
  return {
    cluster: {
      ...cluster,
      server: cluster.server.includes("://") ? cluster.server : `https://${cluster.server}`,
    },
    user: context.user ? entry("user", context.user) : {},
    namespace: typeof context.namespace === "string" ? context.namespace : undefined,
  };
}

async function readKubeconfig(file: string): Promise<Kubeconfig> {
  try {
    const [content = {}] = parseYamlDocuments(decodeText(await readFile(file)));
    if (!isJsonObject(content)) throw new Error("it is no kubeconfig");
    return { file, content };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new Error(
      `cannot use the kubeconfig ${file}: ${code === "ENOENT" ? "there is no such file" : message}`,
    );
  }
}

function entriesOf({ file, content }: Kubeconfig, sort: string): { name: unknown; value: JsonObject }[] {
  const list = content[`${sort}s`];
  return (Array.isArray(list) ? list : []).filter(isJsonObject).map((item) => {
    const value = isJsonObject(item[sort]) ? { ...item[sort] } : {};
    for (const field of pathFields)
      if (typeof value[field] === "string" && value[field])
        value[field] = resolve(dirname(file), value[field]);
    const { exec } = value;
    if (isJsonObject(exec) && typeof exec.command === "string" && exec.command.includes("/"))
      value.exec = { ...exec, command: resolve(dirname(file), exec.command) };
    return { name: item.name, value };
  });
}

async function podContext(): Promise<ChosenContext> {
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
