// Serves route.ts at the port in PORT, as Next.js would.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { POST } from "./route.ts";

const server = createServer(async (incoming, outgoing) => {
  const response = await POST(new Request("http://127.0.0.1/api/chat", { method: "POST", body: await text(incoming) }));
  outgoing.writeHead(response.status, Object.fromEntries(response.headers));
  for await (const chunk of response.body ?? []) outgoing.write(chunk);
  outgoing.end();
});
server.listen(Number(process.env.PORT), "127.0.0.1", () => console.log("listening"));
