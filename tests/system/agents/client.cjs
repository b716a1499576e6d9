// As client.py, with the TypeScript SDK. Version 2 speaks the stateless revision.
const readline = require("node:readline");

const [version, url, token] = process.argv.slice(2);
const sdk =
  version === "2"
    ? require("@modelcontextprotocol/client")
    : {
        ...require("@modelcontextprotocol/sdk/client/index.js"),
        ...require("@modelcontextprotocol/sdk/client/streamableHttp.js"),
      };

async function main() {
  const options = version === "2" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
  const client = new sdk.Client({ name: "test", version: "1" }, options);
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(new sdk.StreamableHTTPClientTransport(new URL(url), { requestInit }));
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [method, params] = JSON.parse(line);
    const answer = await client[method](params).catch((error) => ({ refused: error.message }));
    console.log(JSON.stringify(answer));
  }
  await client.close();
}

main();
