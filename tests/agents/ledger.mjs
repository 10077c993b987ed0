// A small stateful server on the official SDK.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "ledger", version: "1.0.0" });
let balance = 0;

server.registerTool(
  "deposit",
  { inputSchema: { amount: z.number() }, outputSchema: { balance: z.number() } },
  ({ amount }) => {
    if (amount <= 0) {
      return { content: [{ type: "text", text: "A deposit must be positive." }], isError: true };
    }
    balance += amount;
    return { content: [], structuredContent: { balance } };
  },
);

server.registerTool("statement", {}, () => ({ content: [{ type: "text", text: `The balance is ${balance}.` }] }));

await server.connect(new StdioServerTransport());
