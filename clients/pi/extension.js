function sessionOf(ctx) {
  return {
    thread: ctx.sessionManager.getSessionId(),
    transcript: ctx.sessionManager.getSessionFile() ?? "",
    folder: ctx.cwd,
    context_window: ctx.model?.contextWindow,
  };
}

function wordsOf({ content }) {
  return typeof content === "string" ? content : content.map((block) => block.text ?? "").join("\n");
}

const ours = (content, { timestamp }) => ({ role: "custom", customType: "rethread", content, timestamp });

export default function (pi) {
  pi.on("tool_call", (event, ctx) => {
    if (event.toolName.startsWith("mcp__rethread__")) event.input._meta = { session: sessionOf(ctx) };
  });

  // Pi stores only what a command expands to, and another extension's message as the user's.
  let inputs = [];
  pi.on("input", ({ text, source }) => void inputs.push({ text, typed: source === "extension" ? "" : text }));
  pi.on("message_end", ({ message }) => {
    if (message.role !== "user") return;
    const words = wordsOf(message);
    const input = inputs.find(({ text }) => words.startsWith(text)) ?? inputs.find(({ text }) => text.startsWith("/"));
    inputs = inputs.filter((other) => other !== input);
    if (input && !(input.typed && words.startsWith(input.typed))) {
      return { message: { ...message, rethreadTyped: input.typed } };
    }
  });

  pi.on("context", async ({ messages }, ctx) => {
    const compaction = ctx.sessionManager.getBranch().findLast((entry) => entry.type === "compaction");
    const outline = messages.map((message) => ({
      id: `${message.role} ${message.timestamp} ${message.toolCallId}`,
      isSummary: message.role === "compactionSummary" && !compaction?.details?.isRethreadHint,
      prompt: message.role === "user" && (message.rethreadTyped ?? wordsOf(message)),
    }));
    const texts = await additions(sessionOf(ctx), outline, ctx.getContextUsage()?.tokens);
    if (!texts.some(Boolean)) return;
    return { messages: interleaved(messages, texts, ours) };
  });

  pi.on("session_before_compact", async ({ preparation, customInstructions }, ctx) => {
    // With instructions, the user is asking for a summary.
    const summary = RESET && !customInstructions && (await relay({ ...sessionOf(ctx), moment: "reset" }));
    const { firstKeptEntryId, tokensBefore, messagesToSummarize, turnPrefixMessages } = preparation;
    if (summary) return { compaction: { summary, firstKeptEntryId, tokensBefore, details: { isRethreadHint: true } } };
    const text = await relay({ ...sessionOf(ctx), moment: "before_compaction" });
    const summarised = messagesToSummarize.length ? messagesToSummarize : turnPrefixMessages;
    if (text && summarised.length) summarised.push(ours(text, summarised.at(-1)));
  });

  pi.on("agent_settled", (_, ctx) => {
    inputs = [];
    return relay({ ...sessionOf(ctx), moment: "stop", heard: false });
  });
}
