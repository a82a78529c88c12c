// Replaces a full window by Rethread's hint and recap. The server decides; with no answer, Claude Code writes its summary.

const SERVER = 'plugin:rethread:rethread'
const COMPACT = 'mcp__plugin_rethread_rethread__compact'
const CARRY_ON = '[Rethread] This is the new window that you asked for. Carry on with the task.'

async function fetchHint($, agentId) {
  const payload = { hook_event_name: 'Reset', session_id: await $.session.id(), agent_id: agentId ?? '' }
  try {
    const result = await $.mcp.call(SERVER, 'hook', { client: 'claude-code', payload }, { asApp: true })
    return result.isError ? '' : (result.content[0]?.text ?? '')
  } catch {
    return ''
  }
}

export function register(on, options) {
  if (!options.reset) return
  let asked

  on('session.compact', async ($, e, next) => {
    if (e.trigger === 'precompute') return { skip: 'A hint made ahead of time would be out of date.' }
    const wantsSummary = e.instructions || (asked === 'summary' && !e.agentId)
    const hint = wantsSummary ? '' : await fetchHint($, e.agentId)
    if (!hint) return next(e)
    // A prompt that the model has yet to see stays whole, with its images.
    const last = e.messages.at(-1)
    const isUnread = e.trigger === 'auto' && last?.role === 'user' && !last.toolResults?.length
    return { messages: [{ role: 'user', text: hint, toolUses: [] }, ...(isUnread ? [last] : [])] }
  })

  // A compaction can start only between turns, so a call of `compact` ends the turn.
  on('tool.run', { tool: COMPACT }, async ($, e, next) => {
    const result = await next(e)
    if (e.agentId || result.isError || result.deny) return result
    asked = e.strategy ?? 'auto'
    return { ...result, isEnd: true, content: [{ type: 'text', text: 'A new window starts now.' }] }
  })

  on('turn.complete', async ($, e, next) => {
    const result = await next(e)
    if (e.agentId || !asked) return result
    if (e.reason === 'aborted') {
      asked = undefined
      return result
    }
    // Not awaited, since the command runs only once this turn is over.
    void $.command.run({ command: 'compact' }).finally(() => {
      asked = undefined
      return $.prompt.submit({ text: CARRY_ON })
    })
    return result
  })
}
