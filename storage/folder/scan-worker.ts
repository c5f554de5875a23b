// This worker passes records on as it reads them, so that the log is never in memory twice.
import { parentPort, workerData } from "node:worker_threads";
import { type ScanMessage, type ScanRequest, scanRecords, type Version } from "./scan.ts";

/** Records that waited for a larger message would be copied by the garbage collector. */
const messageBytes = 2 ** 18;
const send = (message: ScanMessage): void => parentPort?.postMessage(message);

const versions: Version[] = [];
let bytes = 0;
const result = scanRecords(workerData as ScanRequest, (version) => {
  versions.push(version);
  bytes += version[1]?.value.length ?? 0;
  if (bytes < messageBytes) return;
  send(versions.splice(0));
  bytes = 0;
});
send(versions);
send(result);
