import type { Account } from "../../../cluster/client.ts";

interface Installer {
  namespace?: string;
  install?: object & { impersonate?: { serviceAccountName: string } };
}

/** Returns the service account as which an extension's objects are written, if it names one. */
export function installerAccount({ namespace = "", install }: Installer): Account | undefined {
  return install?.impersonate && { namespace, serviceAccountName: install.impersonate.serviceAccountName };
}
