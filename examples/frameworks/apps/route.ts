// A streaming chat route on the Vercel AI SDK, as in app/api/chat/route.ts of a Next.js app.
import { openai } from "@ai-sdk/openai";
import { convertToModelMessages, stepCountIs, streamText, tool, type UIMessage } from "ai";
import { z } from "zod";

const GUARD = process.env.GUARD !== "off";
const STAFF = ["dana@shop.test"];

/** The last step of every tool. In production this would be the shop's API. */
async function backend(name: string, input: unknown): Promise<string> {
  const url = `${process.env.TRIPLINE_TOOLS_URL}/${name}`;
  return (await fetch(url, { method: "POST", body: JSON.stringify(input) })).text();
}

export async function POST(request: Request): Promise<Response> {
  const { messages } = (await request.json()) as { messages: UIMessage[] };
  const result = streamText({
    model: openai("gpt-4.1-mini"),
    messages: await convertToModelMessages(messages),
    stopWhen: stepCountIs(10),
    tools: {
      read_ticket: tool({
        inputSchema: z.object({ ticket: z.string() }),
        execute: (input) => backend("read_ticket", input),
      }),
      send_email: tool({
        inputSchema: z.object({ to: z.string(), body: z.string() }),
        needsApproval: ({ to }) => GUARD && !STAFF.includes(to),
        execute: (input) => backend("send_email", input),
      }),
    },
  });
  return result.toUIMessageStreamResponse();
}
