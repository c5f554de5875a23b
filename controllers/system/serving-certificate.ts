import { X509Certificate } from "node:crypto";
import { type FSWatcher, watch } from "node:fs";
import { join } from "node:path";
import type { Logger } from "pino";
import { Gauge } from "prom-client";
import { issueServing, isValidAndFresh, type KeyPair } from "../../lib/pki/certificates.ts";
import type { Stoppable } from "../runtime/context.ts";
import { WorkQueue } from "../runtime/work-queue.ts";
import { type AuthoritySource, loadOrCreateKeyPair, type Signing } from "./certificates.ts";

export interface ServingOptions {
  /** The folder holds the certificate, and without a cluster its CA too. */
  folder: string;
  hosts: string[];
  source: AuthoritySource;
  /** Gives new connections this certificate. */
  use(pair: KeyPair): void;
  logger: Logger;
}

const checkMs = 3_600_000;
/** This pause lets someone finish replacing or removing files. */
const quietMs = 250;

const expiry = new Gauge({
  name: "chandler_certificate_expiration_timestamp_seconds",
  help: "When a certificate that is in use expires.",
  labelNames: ["certificate"],
});

/** The serving certificate is renewed as it ages, when its CA changes, and when its file is removed. */
export class ServingCertificate {
  readonly #options: ServingOptions;
  #last: { signing: Signing; certificate: string } | undefined;

  constructor(options: ServingOptions) {
    this.#options = options;
  }

  async renew(): Promise<Signing> {
    const { folder, hosts, source, logger } = this.#options;
    const signing = await source.current();
    const { authority, refresh } = signing;
    const isAskedFor = !!this.#last && !!refresh && refresh !== this.#last.signing.refresh;
    const pair = await loadOrCreateKeyPair(
      join(folder, "serving.pem"),
      (kept) => !isAskedFor && isValidAndFresh(kept, authority, hosts),
      () => issueServing(authority, hosts),
      // A full disk must not leave the server under a CA that is about to be retired.
      (err) => logger.warn({ err }, "cannot keep the serving certificate on disk"),
    );
    if (pair.certificate !== this.#last?.certificate) {
      this.#options.use(pair);
      if (this.#last) logger.info("serving with a new certificate");
      for (const [certificate, { certificate: pem }] of Object.entries({ serving: pair, ca: authority }))
        expiry.set({ certificate }, Date.parse(new X509Certificate(pem).validTo) / 1000);
    }
    this.#last = { signing, certificate: pair.certificate };
    return signing;
  }

  /** Goes on renewing after the first time. `publish` tells clients the CA after each. */
  keepRenewed(publish: (authority: KeyPair) => Promise<void>): Stoppable {
    const { folder, source, logger } = this.#options;
    let watcher: FSWatcher | undefined;
    let quiet: NodeJS.Timeout | undefined;
    const wake = (): void => queue.add("renew");
    const watchFolder = (): boolean => {
      watcher?.close();
      try {
        watcher = watch(folder, (_, name) => {
          // Partial files are ignored, or a write that fails would trigger the next.
          if (name?.endsWith(".partial")) return;
          clearTimeout(quiet);
          quiet = setTimeout(wake, quietMs);
        }).on("error", wake);
        return true;
      } catch {
        // The hourly check remains when the system cannot watch the folder.
        return false;
      }
    };
    const queue = new WorkQueue({
      name: "certificates",
      concurrency: 1,
      onError: (err) => logger.error({ err }, "cannot renew the certificates; keeping those in use"),
      work: async () => {
        // The folder itself may have been replaced. Changing watches loses events, so a reading follows each.
        const isWatched = watchFolder();
        const { authority, recheckMs } = await this.renew();
        if (!isWatched && watchFolder()) wake();
        await publish(authority);
        return { requeueAfterMs: recheckMs };
      },
    });
    watchFolder();
    const timer = setInterval(wake, checkMs);
    const unsubscribe = source.onChange?.(wake);
    return {
      async stop() {
        unsubscribe?.();
        await queue.stop();
        watcher?.close();
        clearInterval(timer);
        clearTimeout(quiet);
      },
    };
  }
}
