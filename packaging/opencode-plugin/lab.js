// Lab's ledger inside OpenCode. Only names and paths of the session's steps are kept, never what was said.

import { execFile } from "node:child_process";

const LAB = "lab";

/** @typedef {{tool: string, sessionID: string, callID: string, args?: object}} Call */

/** @type {(context: {directory: string}) => Promise<object>} */
export const LabLedger = async ({ directory }) => {
  /**
   * Tells `lab hook` of a step, and gives what the agent should know. A failure gives nothing.
   * @type {(event: string, session: string, more?: object) => Promise<string>}
   */
  const tell = (event, session, more) =>
    new Promise((resolve) => {
      const hook = execFile(LAB, ["hook"], { windowsHide: true }, (error, stdout) =>
        resolve(error || !stdout.trim() ? "" : JSON.parse(stdout).hookSpecificOutput.additionalContext),
      );
      const step = { client: "opencode", hook_event_name: event, session_id: session, cwd: directory, ...more };
      hook.stdin?.on("error", () => resolve("")).end(JSON.stringify(step));
    });
  /** @type {(call: Call, args?: object) => object} */
  const described = (call, args) => ({ tool_name: call.tool, tool_use_id: call.callID, tool_input: args });
  /**
   * Each session's brief stays as it was, so that the prompt's cache holds.
   * @type {Map<string, Promise<string>>}
   */
  const briefs = new Map();
  return {
    /** @param {{mcp?: object}} config */
    config: async (config) => {
      config.mcp = { lab: { type: "local", command: [LAB, "mcp"], timeout: 1_800_000 }, ...config.mcp };
    },
    /** @type {(shell: {sessionID?: string}, output: {env: Record<string, string>}) => Promise<void>} */
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = sessionID;
    },
    /** @type {(request: {sessionID?: string}, output: {system: string[]}) => Promise<void>} */
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!sessionID) return;
      if (!briefs.has(sessionID)) briefs.set(sessionID, tell("session.created", sessionID, { source: "startup" }));
      const brief = await briefs.get(sessionID);
      if (brief) system.push(brief);
    },
    /** @type {(call: Call, input: {args: object}) => Promise<void>} */
    "tool.execute.before": async (call, { args }) => {
      await tell("tool.execute.before", call.sessionID, described(call, args));
    },
    /** @type {(call: Call, result?: {output?: string}) => Promise<void>} */
    "tool.execute.after": async (call, result) => {
      const notice = await tell("tool.execute.after", call.sessionID, described(call, call.args));
      if (notice && typeof result?.output === "string") result.output += `\n\n${notice}`;
    },
    /** @param {{event: {type: string, properties: {sessionID: string}}}} input */
    event: async ({ event }) => {
      if (event.type === "session.compacted") briefs.delete(event.properties.sessionID);
      if (event.type === "session.idle") await tell("session.idle", event.properties.sessionID);
    },
  };
};
