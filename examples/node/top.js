// @ts-check
// Prints the ids of the 1,000 highest scores, best first. The files hold raw little-endian float32
// and int64, of any size that the device can hold.
//
//   node top.js scores.f32 ids.i64

import { createReadStream, statSync } from "node:fs";
import { pipeline } from "node:stream/promises";

import { connect } from "./connect.js";

/** @import { RunStreamRequest } from "./types/gpulane/v1/RunStreamRequest.js" */
/** @import { RunStreamResponse__Output } from "./types/gpulane/v1/RunStreamResponse.js" */

const TOP = 1000;
const CHUNK_BYTES = 2 << 20;

/**
 * @param {string} scores
 * @param {string} ids
 * @returns {AsyncGenerator<RunStreamRequest>}
 */
async function* requests(scores, ids) {
  const shape = [Math.floor(statSync(scores).size / 4)];
  yield {
    header: {
      // These have no elements, so their bytes follow in chunks.
      inputs: [
        { name: "scores", array: { dtype: "DTYPE_FLOAT32", shape } },
        { name: "ids", array: { dtype: "DTYPE_INT64", shape } },
      ],
      steps: [
        {
          input: "scores",
          sort: { descending: true, top: TOP, payload: { ref: "ids" }, omitSorted: true },
        },
      ],
    },
  };
  for (const [name, path] of Object.entries({ scores, ids })) {
    for await (const data of createReadStream(path, { highWaterMark: CHUNK_BYTES })) {
      yield { chunk: { name, data } };
    }
  }
}

/**
 * @param {string} scores
 * @param {string} ids
 */
async function topIds(scores, ids) {
  const client = connect();
  const call = client.runStream({ deadline: Date.now() + 600_000 });
  /** @type {Buffer[]} */
  const chunks = [];
  /** @param {AsyncIterable<RunStreamResponse__Output>} replies */
  async function collect(replies) {
    for await (const { chunk } of replies) {
      if (chunk?.name === "payload") chunks.push(chunk.data);
    }
  }
  try {
    // This reads the files only as fast as the daemon takes them, then closes our side, and throws
    // unless the call ends with OK.
    // @ts-expect-error: Node's types allow only streams of bytes here.
    await pipeline(requests(scores, ids), call, collect);
  } finally {
    call.cancel(); // If a file failed, the daemon is still waiting for it.
    client.close();
  }
  // A chunk may end within an element. The copy aligns the bytes.
  return new BigInt64Array(Uint8Array.from(Buffer.concat(chunks)).buffer);
}

try {
  if (process.argv.length !== 4) throw new Error("usage: node top.js SCORES IDS");
  for (const id of await topIds(process.argv[2], process.argv[3])) console.log(`${id}`);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
