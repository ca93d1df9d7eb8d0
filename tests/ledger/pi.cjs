// node pi.cjs PI SCRIPT: runs one session of Pi against a scripted model on loopback, and prints the
// requests that the model got.

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const http = require("node:http");
const os = require("node:os");
const { json } = require("node:stream/consumers");

const [pi, script] = process.argv.slice(2);
const { prompt, reply, calls } = JSON.parse(fs.readFileSync(script, "utf8"));
const requests = [];

const server = http.createServer(async (request, response) => {
  requests.push(await json(request));
  const [name, input] = calls.shift() ?? [];
  const call = {
    index: 0,
    id: `c${requests.length}`,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  };
  const chunks = [
    { choices: [{ index: 0, delta: name ? { tool_calls: [call] } : { content: reply } }] },
    {
      choices: [{ index: 0, delta: {}, finish_reason: name ? "tool_calls" : "stop" }],
      usage: { prompt_tokens: 9, completion_tokens: 3 },
    },
  ];
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`${chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("")}data: [DONE]\n\n`);
});

server.listen(0, "127.0.0.1", () => {
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  const mock = { baseUrl, api: "openai-completions", apiKey: "dummy", models: [{ id: "m" }] };
  fs.writeFileSync(`${os.homedir()}/.pi/agent/models.json`, JSON.stringify({ providers: { mock } }));
  const options = { env: { ...process.env, PI_OFFLINE: "1" }, stdio: ["ignore", 2, 2] };
  spawn(pi, ["--provider", "mock", "--model", "m", "-p", prompt], options).on("exit", (code) => {
    console.log(JSON.stringify(requests));
    process.exitCode = code ?? 1;
    server.close();
  });
});
