// @ts-check
// A scripted model for the real agent CLIs, on loopback: `node mock-model.mjs MODE`. It prints its port.
// In the mode "work" it asks for one shell command and then reports success. "401" and "429" answer with that status.
import http from "node:http";

const mode = process.argv[2];
const summary = "RALPH-SUMMARY-START\nSTATUS: SUCCESS\nRALPH-SUMMARY-END";
const command = "touch A.txt";

/** @typedef {(body: any, shouldCall: boolean) => object[]} Dialect */

/** @type {Dialect} */
const anthropic = (body, shouldCall) => {
  const tool = shouldCall && body.tools?.find((/** @type {any} */ tool) => /^bash$/i.test(tool.name));
  const input = JSON.stringify({ command, description: "Make the file" });
  const usage = { input_tokens: 10, output_tokens: 5 };
  return [
    { type: "message_start", message: { id: `msg_${Date.now()}`, type: "message", role: "assistant", model: body.model, content: [], usage } },
    { type: "content_block_start", index: 0, content_block: tool ? { type: "tool_use", id: "toolu_1", name: tool.name, input: {} } : { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: tool ? { type: "input_json_delta", partial_json: input } : { type: "text_delta", text: summary } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: tool ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
};

/** @type {Dialect} */
const openai = (_, shouldCall) => {
  const call = { type: "function_call", call_id: "call_1", name: "exec_command", arguments: JSON.stringify({ cmd: command }) };
  const message = { type: "message", role: "assistant", content: [{ type: "output_text", text: summary }] };
  return [
    { type: "response.output_item.done", item: shouldCall ? call : message },
    { type: "response.completed", response: { id: "resp_1", usage: { input_tokens: 10, output_tokens: 5, total_tokens: 15 } } },
  ];
};

/** @type {Dialect} */
const google = (body, shouldCall) => {
  const part = shouldCall && body.tools ? { functionCall: { name: "run_shell_command", args: { command } } } : { text: summary };
  return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }], usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 5 } }];
};

const server = http.createServer(async (request, response) => {
  const text = Buffer.concat(await request.toArray()).toString();
  const path = request.url ?? "";
  const dialect = /\/messages(\?|$)/.test(path) ? anthropic : /\/responses/.test(path) ? openai : /streamGenerate/.test(path) ? google : null;
  if (!dialect || request.method !== "POST") {
    response.writeHead(request.headers.upgrade ? 426 : 404).end();
  } else if (mode !== "work") {
    const [type, message] = mode === "401" ? ["authentication_error", "Invalid API key"] : ["rate_limit_error", "Rate limit reached"];
    response.writeHead(Number(mode), { "content-type": "application/json" });
    response.end(JSON.stringify({ type: "error", error: { type, message, code: Number(mode) } }));
  } else {
    const hasCalled = /"(tool_result|function_call_output|functionResponse)"/.test(text);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of dialect(JSON.parse(text), !hasCalled)) {
      response.write(`${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  }
});
server.listen(0, "127.0.0.1", () => console.log(/** @type {any} */ (server.address()).port));
