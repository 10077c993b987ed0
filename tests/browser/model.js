// A scripted model behind Anthropic's streaming API. It runs one command, and then apologises if the order was late.

import { createServer } from "node:http";
import { parentPort } from "node:worker_threads";

/** @param {string} request */
function nextMove(request) {
  if (!request.includes('"type":"tool_result"')) {
    return {
      block: { type: "tool_use", id: "call_1", name: "Bash", input: {} },
      delta: { type: "input_json_delta", partial_json: JSON.stringify({ command: "echo looked > notes.txt" }) },
      reason: "tool_use",
    };
  }
  const text = request.includes("My parcel is late") ? "So sorry." : "Check the website.";
  return { block: { type: "text", text: "" }, delta: { type: "text_delta", text }, reason: "end_turn" };
}

const server = createServer(async (request, response) => {
  const { block, delta, reason } = nextMove(Buffer.concat(await request.toArray()).toString());
  const usage = { input_tokens: 60, output_tokens: 10 };
  const message = { id: `message_${reason}`, type: "message", role: "assistant", model: "served", content: [], usage };
  response.setHeader("content-type", "text/event-stream");
  for (const event of [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: reason }, usage },
    { type: "message_stop" },
  ]) {
    response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
});
server.listen(0, "127.0.0.1", () => parentPort?.postMessage(server.address()));
