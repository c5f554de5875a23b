// These messages are the part of etcd's v3 API that Chandler uses. Field numbers are etcd's, and keys are text.
import protobuf from "protobufjs";

const { root } = protobuf.parse(`
  syntax = "proto2";
  message Header { optional int64 revision = 3; }
  message Pair { optional string key = 1; optional int64 created = 2; optional int64 modified = 3; optional bytes value = 5; }

  message RangeRequest { optional string key = 1; optional string end = 2; optional int64 limit = 3; optional int64 revision = 4; optional bool keysOnly = 8; }
  message Put { optional string key = 1; optional bytes value = 2; optional int64 lease = 3; optional bool keepValue = 5; }
  message Remove { optional string key = 1; optional string end = 2; }
  message Step { optional RangeRequest read = 1; optional Put put = 2; optional Remove remove = 3; }
  message Equal { optional int32 target = 2; optional string key = 3; optional int64 created = 5; optional int64 modified = 6; optional string value = 7; }
  message TxnRequest { repeated Equal guards = 1; repeated Step steps = 2; repeated Step otherwise = 3; }

  message RangeResponse { optional Header header = 1; repeated Pair pairs = 2; optional bool more = 3; }
  message Removed { optional int64 count = 2; }
  message Result { optional RangeResponse found = 1; optional Removed removed = 3; }
  message TxnResponse { optional Header header = 1; optional bool succeeded = 2; repeated Result results = 3; }

  message LeaseGrantRequest { optional int64 seconds = 1; optional int64 id = 2; }
  message LeaseGrantResponse {}
  message LeaseRevokeRequest { optional int64 id = 1; }
  message LeaseRevokeResponse {}
  message LeaseKeepAliveRequest { optional int64 id = 1; }
  message LeaseKeepAliveResponse { optional int64 seconds = 3; }

  message WatchedKey { optional string key = 1; }
  message WatchRequest { optional WatchedKey create = 1; }
  message Event { optional Pair pair = 2; }
  message WatchResponse { optional bool canceled = 4; repeated Event events = 11; }
`);

export const services = {
  Range: "KV",
  Txn: "KV",
  LeaseGrant: "Lease",
  LeaseRevoke: "Lease",
  LeaseKeepAlive: "Lease",
  Watch: "Watch",
} as const;

export type Method = keyof typeof services;

export function encodeRequest(method: Method, request: object): Uint8Array {
  return root.lookupType(`${method}Request`).encode(request).finish();
}

export function decodeResponse<T>(method: Method, bytes: Uint8Array): T {
  const type = root.lookupType(`${method}Response`);
  return type.toObject(type.decode(bytes), { longs: Number, defaults: true }) as T;
}
