// @ts-check
// A scripted model for the real agent CLIs, on loopback: `node mock-model.mjs SCRIPT.json`. It prints its port.
// It asks for each of the script's shell commands and then says its last words, or else it answers with the script's error.
// After a follow-up it does the same with `then`. It adds each request to SCRIPT.json.log, and says that `week` percent are used.
// In the place of a command, "VIEW" has the agent's own tool read the picture that `workboard look` named. `headers` go on each answer.
import fs from "node:fs";
import http from "node:http";

/** @type {{commands: string[], says: string, then?: {commands: string[], says: string}, week?: number, headers?: Record<string, string>, error?: {status: number, type: string}}} */
const script = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
let summary = script.says;
let calls = 0;

/** @typedef {(body: any, command: string | undefined) => object[]} Dialect */

const picture = (/** @type {any} */ body) => JSON.stringify(body).match(/picture: (\/[^"\\]+\.png)/)?.[1];

/** @type {Dialect} */
const anthropic = (body, command) => {
  const name = command === "VIEW" ? /^(read|view)$/i : /^bash$/i;
  const tool = command && body.tools?.find((/** @type {any} */ tool) => name.test(tool.name));
  const input = JSON.stringify(tool && command === "VIEW" ? { [tool.input_schema.required[0]]: picture(body) } : { command, description: "A step" });
  const usage = { input_tokens: 10, output_tokens: 5 };
  return [
    { type: "message_start", message: { id: `msg_${Date.now()}`, type: "message", role: "assistant", model: body.model, content: [], usage } },
    { type: "content_block_start", index: 0, content_block: tool ? { type: "tool_use", id: `toolu_${++calls}`, name: tool.name, input: {} } : { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: tool ? { type: "input_json_delta", partial_json: input } : { type: "text_delta", text: summary } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: tool ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
};

/** @type {Dialect} */
const openai = (body, command) => {
  const [name, input] = command === "VIEW" ? ["view_image", { path: picture(body) }] : ["exec_command", { cmd: command, yield_time_ms: 30_000 }];
  const call = { type: "function_call", call_id: `call_${++calls}`, name, arguments: JSON.stringify(input) };
  const message = { type: "message", role: "assistant", content: [{ type: "output_text", text: summary }] };
  return [
    { type: "response.output_item.done", item: command ? call : message },
    { type: "response.completed", response: { id: "resp_1", usage: { input_tokens: 10, output_tokens: 5, total_tokens: 15 } } },
  ];
};

/** @type {Dialect} */
const google = (body, command) => {
  const functionCall = command === "VIEW" ? { name: "read_file", args: { file_path: picture(body) } } : { name: "run_shell_command", args: { command } };
  const part = command && body.tools ? { functionCall } : { text: summary };
  return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }], usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 5 } }];
};

const quota = () => {
  const resets = Math.round(Date.now() / 1000) + 300_000;
  return script.week === undefined ? {} : {
    "anthropic-ratelimit-unified-status": "allowed",
    "anthropic-ratelimit-unified-7d-utilization": script.week / 100,
    "anthropic-ratelimit-unified-7d-reset": resets,
    "x-codex-secondary-used-percent": script.week,
    "x-codex-secondary-window-minutes": 10080,
    "x-codex-secondary-reset-at": resets,
  };
};

const server = http.createServer(async (request, response) => {
  const text = Buffer.concat(await request.toArray()).toString();
  const path = request.url ?? "";
  const dialect = /\/messages(\?|$)/.test(path) ? anthropic : /\/responses/.test(path) ? openai : /streamGenerate/.test(path) ? google : null;
  if (!dialect || request.method !== "POST") {
    response.writeHead(request.headers.upgrade ? 426 : 404).end();
  } else if (script.error) {
    response.writeHead(script.error.status, { "content-type": "application/json", "retry-after": "1", ...script.headers });
    response.end(JSON.stringify({ type: "error", error: script.error }));
  } else {
    const answered = text.match(/"(tool_result|function_call_output|functionResponse)"/g)?.length ?? 0;
    const then = /not accepted yet|had no summary|I take over/.test(text) ? script.then : undefined;
    const commands = [...script.commands, ...(then?.commands ?? [])];
    summary = (then ?? script).says;
    fs.appendFileSync(`${process.argv[2]}.log`, `${text}\n`);
    response.writeHead(200, { "content-type": "text/event-stream", ...quota(), ...script.headers });
    for (const event of dialect(JSON.parse(text), commands[answered])) {
      response.write(`${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  }
});
server.listen(0, "127.0.0.1", () => console.log(/** @type {any} */ (server.address()).port));
