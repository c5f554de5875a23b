import type { CertificateProvider } from "../registry/extension/render/target.ts";
import type { EtcdFlags } from "./etcd-options.ts";
import type { GroupName } from "./groups.ts";

export interface ServeFlags extends EtcdFlags {
  dataDir: string;
  bindAddress?: string;
  port: number;
  kubeconfig?: string;
  standalone?: boolean;
  register?: string;
  groups?: GroupName[];
  sourceRoot?: string;
  registryMirror?: { from: string; to: string }[];
  plainHttp?: string[];
  allowSource?: string[];
  registryCa?: string[];
  registryAuth?: string;
  webhookCerts?: CertificateProvider;
  requireImpersonation?: boolean;
  /** Both limits are in bytes. */
  memoryLimit?: number;
  namespaceQuota?: number;
  examples?: boolean;
}
