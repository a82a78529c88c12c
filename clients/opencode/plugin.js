const isOurs = (tool) => tool.startsWith("rethread_");
const windowOf = (model) => model?.limit?.input || model?.limit?.context;

function used(tokens) {
  return tokens && tokens.input + tokens.output + tokens.cache.read + tokens.cache.write;
}

function wordsOf(parts) {
  const typed = parts.find((part) => part.metadata?.rethreadTyped)?.metadata.rethreadTyped;
  return typed ?? parts.flatMap((part) => (part.type === "text" && !part.synthetic ? part.text : [])).join("\n");
}

async function version1({ directory }) {
  const windows = new Map();
  const summarising = new Set();
  let stops = Promise.resolve();
  const sessionOf = (thread) => ({ thread, folder: directory, context_window: windows.get(thread) });
  return {
    async "chat.params"({ sessionID, agent, message, model }) {
      if (agent === message.agent) windows.set(sessionID, windowOf(model));
    },
    // OpenCode stores only what a command expands to.
    async "command.execute.before"({ command, arguments: given }, { parts }) {
      const part = parts.find(({ type }) => type === "text");
      if (part) part.metadata = { ...part.metadata, rethreadTyped: `/${command} ${given}`.trim() };
    },
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (isOurs(tool)) args._meta = { "ai.opencode/sessionID": sessionID };
    },
    async "experimental.session.compacting"({ sessionID }, { context }) {
      const text = await relay({ ...sessionOf(sessionID), moment: "before_compaction" });
      if (text) context.push(text);
      summarising.add(sessionID);
    },
    async "experimental.chat.messages.transform"(_, { messages }) {
      for (const part of messages.flatMap((message) => message.parts)) {
        if (part.type === "tool" && isOurs(part.tool)) delete part.state.input?._meta;
      }
      const sessionID = messages[0]?.info.sessionID;
      if (!sessionID || summarising.delete(sessionID)) return;
      const outline = messages.map(({ info, parts }) => ({
        id: info.id,
        isSummary: info.summary === true && !info.error,
        prompt: info.role === "user" && wordsOf(parts),
      }));
      const texts = await additions(sessionOf(sessionID), outline, used(messages.at(-1).info.tokens));
      const ours = (text, { info }) => ({
        info: { id: `${info.id}-rethread`, role: "user", sessionID, time: info.time },
        parts: [{ type: "text", text, synthetic: true }],
      });
      messages.splice(0, messages.length, ...interleaved(messages, texts, ours));
    },
    async event({ event }) {
      if (event.type !== "session.idle") return;
      const stop = relay({ ...sessionOf(event.properties.sessionID), moment: "stop", heard: false });
      stops = stops.then(() => stop);
    },
    dispose: () => stops, // nothing waits for an event's handler
  };
}

async function version2({ session, mcp, tool, model, location }) {
  if (!session) return; // version 1 calls this too, with less to offer
  const sessionOf = (thread) => ({ thread, folder: location.directory });
  const ours = (text) => ({ role: "user", content: [{ type: "text", text }] });

  async function isStarting() {
    const state = (await mcp.list()).data.find(({ name }) => name === "rethread")?.status.status;
    return ["pending", "connected"].includes(state) && !(await tool.list()).some(({ id }) => isOurs(id));
  }

  // Otherwise the model reaches our tools only from scripts.
  await mcp.transform((servers) => servers.update("rethread", (server) => (server.codemode = false)));

  // A request does not wait for servers to start, so the first would lack our tools.
  let deadline;
  await session.hook("prompt", async () => {
    deadline ??= Date.now() + PATIENCE_MS;
    while (Date.now() < deadline && (await isStarting())) {
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  });

  await session.hook("context", async (request) => {
    const { sessionID, messages } = request;
    const [stored, models] = await Promise.all([session.context({ sessionID }), model.list()]);
    const types = new Map(stored.map(({ id, type }) => [id, type]));
    const outline = messages.map(({ id, content }) => ({
      id: id ?? content[0]?.id, // results have only the id of their call
      isSummary: types.get(id) === "compaction",
      prompt: types.get(id) === "user" && wordsOf(content),
    }));
    const inUse = models.data.find((one) => ["id", "providerID"].every((key) => one[key] === request.model[key]));
    const current = { ...sessionOf(sessionID), context_window: windowOf(inUse) };
    request.messages = interleaved(messages, await additions(current, outline, used(stored.at(-1)?.tokens)), ours);
  });

  await session.hook("compaction", async ({ sessionID, system }) => {
    const text = await relay({ ...sessionOf(sessionID), moment: "before_compaction" });
    if (text) system.push({ type: "text", text }); // a message would be cut off with the recent ones
  });

  await session.hook("experimental.idle", async ({ sessionID }) => {
    await relay({ ...sessionOf(sessionID), moment: "stop", heard: false });
  });
}

export default { id: "rethread", server: version1, setup: version2 };
