// Runs MCP's conformance suite against URL. The suite sends no token, so a proxy on loopback adds TOKEN.
const { execFile } = require("node:child_process");
const http = require("node:http");
const https = require("node:https");
const { promisify } = require("node:util");

// The other scenarios need tools, prompts or resources that only the suite's own sample server has.
const scenarios = [
  "server-initialize",
  "ping",
  "tools-list",
  "resources-list",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];
const [url, token] = process.argv.slice(2);

const proxy = http.createServer((request, response) => {
  const headers = { ...request.headers, authorization: `Bearer ${token}` };
  const options = { method: request.method, headers, servername: "localhost", family: 4 };
  const forwarded = https.request(url, options, (answer) => {
    response.writeHead(answer.statusCode, answer.headers);
    answer.pipe(response);
  });
  request.pipe(forwarded);
});

proxy.listen(0, "127.0.0.1", async () => {
  const suite = `${process.env.NODE_PATH}/.bin/conformance`;
  const address = `http://127.0.0.1:${proxy.address().port}/mcp`;
  let failures = 0;
  for (const scenario of scenarios) {
    try {
      await promisify(execFile)(suite, ["server", "--url", address, "--scenario", scenario]);
      console.log(`passed: ${scenario}`);
    } catch (error) {
      console.log(`failed: ${scenario}\n${error.stdout}${error.stderr}`);
      failures += 1;
    }
  }
  process.exit(failures);
});
