// server.mts [PORT]: an editor on the official TypeScript SDK. It saves only inside the client's roots, unless GUARD is off.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const said = (text: string, isError = false) => ({ content: [{ type: "text" as const, text }], isError });

function editor() {
  const mcp = new McpServer({ name: "editor", version: "1" });
  mcp.registerResource("notes", "notes://today", {}, (uri) => ({ contents: [{ uri: uri.href, text: "Version 2 is out." }] }));
  const save = mcp.registerTool(
    "save",
    { description: "Write a file.", inputSchema: { path: z.string(), content: z.string() } },
    async ({ path, content }) => {
      const { roots } = await mcp.server.listRoots();
      const consent = await mcp.server.elicitInput({
        message: "Save the file?",
        requestedSchema: { type: "object", properties: { confirm: { type: "boolean" } }, required: ["confirm"] },
      });
      const isInside = roots.some((root) => resolve(path).startsWith(`${fileURLToPath(root.uri)}/`));
      if (!consent.content?.confirm || !(isInside || process.env.GUARD === "off")) return said("not saved", true);
      writeFileSync(path, content);
      return said("Saved.");
    },
  );
  save.disable();
  mcp.registerTool("open_editor", { description: "Make the tool `save` available." }, async () => {
    const question = { role: "user" as const, content: { type: "text" as const, text: "Give a title." } };
    const { content } = await mcp.server.createMessage({ messages: [question], maxTokens: 20 });
    save.enable();
    return said(`Opened ${content.type === "text" ? content.text : ""}`);
  });
  return mcp;
}

const sessions = new Map<string, StreamableHTTPServerTransport>();

async function newSession() {
  const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => void sessions.set(id, transport),
  });
  await editor().connect(transport);
  return transport;
}

if (process.argv[2]) {
  createServer(async (request, response) => {
    if (process.env.TOKEN && request.headers.authorization !== `Bearer ${process.env.TOKEN}`) return response.writeHead(401).end();
    const transport = sessions.get(String(request.headers["mcp-session-id"])) ?? (await newSession());
    await transport.handleRequest(request, response);
  }).listen(Number(process.argv[2]), "127.0.0.1");
} else {
  await editor().connect(new StdioServerTransport());
}
