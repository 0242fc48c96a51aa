// @ts-check
// A client of the daemon, straight from the .proto files. See docs/languages.md.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

/** @import { ProtoGrpcType } from "./types/service.js" Made by `npm run types`. */

const contract = loadSync("gpulane/v1/service.proto", {
  includeDirs: [join(import.meta.dirname, "../../proto")],
  longs: String, // A number cannot hold every int64.
  enums: String,
  defaults: true,
});
const { gpulane } = /** @type {ProtoGrpcType} */ (
  /** @type {unknown} */ (grpc.loadPackageDefinition(contract))
);

function credentials() {
  const { GPULANE_TLS_CA: ca, GPULANE_TOKEN: token } = process.env;
  if (!ca) return grpc.credentials.createInsecure();
  const tls = grpc.credentials.createSsl(readFileSync(ca));
  if (!token) return tls;
  const metadata = new grpc.Metadata();
  metadata.set("authorization", `Bearer ${token}`);
  return tls.compose(
    grpc.credentials.createFromMetadataGenerator((_, give) => give(null, metadata)),
  );
}

/** Close the client after use. */
export function connect() {
  return new gpulane.v1.GpuLaneService(
    process.env.GPULANE_SERVER || "127.0.0.1:7450",
    credentials(),
  );
}
