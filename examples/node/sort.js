// @ts-check
// Sorts a few numbers in one small call.
//
//   node sort.js 3 1 2

import { connect } from "./connect.js";

const numbers = Float64Array.from(process.argv.slice(2), Number);
/** @type {import("./types/gpulane/v1/Array.js").Array} */
const input = {
  dtype: "DTYPE_FLOAT64",
  shape: [numbers.length],
  data: Buffer.from(numbers.buffer),
};

const client = connect();
client.sort({ input }, { deadline: Date.now() + 60_000 }, (error, reply) => {
  client.close();
  if (!reply?.sorted) {
    console.error(error?.message);
    process.exitCode = 1;
    return;
  }
  // The bytes lie anywhere in the message, and a Float64Array needs them aligned, so copy them.
  const sorted = new Float64Array(Uint8Array.from(reply.sorted.data).buffer);
  console.log(sorted.join(" "));
});
