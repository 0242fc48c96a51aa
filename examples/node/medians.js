// @ts-check
// Finds the median of each line of standard input. Each line is a call, and all share one stream.
//
//   printf '3 1 2\n9 7 8 5 6\n' | node medians.js

import { createInterface } from "node:readline";

import { connect } from "./connect.js";

/** @import { ExchangeRequest } from "./types/gpulane/v1/ExchangeRequest.js" */
/** @import { ExchangeResponse__Output } from "./types/gpulane/v1/ExchangeResponse.js" */

// The daemon refuses calls past its --max-calls, so only so many are under way at once.
const MAX_CALLS = 64;

const client = connect();
const stream = client.exchange();

/**
 * The calls that have yet to be answered, by their ids.
 * @type {Map<string, {resolve: (answer: ExchangeResponse__Output) => void, reject: (error: Error) => void}>}
 */
const waiting = new Map();
let lastId = 0;
/** @type {Error | undefined} */
let ended;

/** @param {Error} error */
function end(error) {
  ended ??= error;
  for (const { reject } of waiting.values()) reject(ended);
  waiting.clear();
}

// Answers come in any order.
stream.on("data", (/** @type {ExchangeResponse__Output} */ answer) => {
  waiting.get(answer.id)?.resolve(answer);
  waiting.delete(answer.id);
});
stream.on("error", end);
// A program that runs for long would open another stream, and send the unanswered calls again.
stream.on("status", () => end(new Error("the daemon has ended the stream")));

/**
 * @param {ExchangeRequest} request
 * @returns {Promise<ExchangeResponse__Output>}
 */
function call(request) {
  return new Promise((resolve, reject) => {
    if (ended) return reject(ended);
    const id = String(++lastId);
    waiting.set(id, { resolve, reject });
    stream.write({ ...request, id, timeoutSeconds: 60 });
  });
}

/**
 * Of an even count, the upper one. A call that fails leaves the stream open for the others.
 * @param {string} line
 */
async function median(line) {
  const values = line.split(/\s+/).filter(Boolean).map(Number);
  const middle = { values: [Math.floor(values.length / 2)] };
  const { run, failure } = await call({
    run: {
      inputs: [{ array: { dtype: "DTYPE_FLOAT64", shape: [values.length], values } }],
      steps: [{ sort: {} }, { gather: { indices: middle } }],
    },
  });
  return failure ? `error: ${failure.message}` : String(run?.outputs[0]?.array?.values[0]);
}

/** @type {Promise<string>[]} */
const underWay = [];
try {
  for await (const line of createInterface({ input: process.stdin })) {
    const answer = median(line);
    // A failure is reported when its turn comes.
    answer.catch(() => {});
    if (underWay.push(answer) === MAX_CALLS) console.log(await underWay.shift());
  }
  for (const answer of underWay) console.log(await answer);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
stream.end();
client.close();
