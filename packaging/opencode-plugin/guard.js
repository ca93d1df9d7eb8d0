// Puts each tool call to `lab guard`, which applies this project's goal contract. `lab init` wrote this file.

import { spawnSync } from "node:child_process";

const LAB = "lab";

/** @type {(context: {directory: string}) => Promise<object>} */
export const LabGuard = async ({ directory }) => {
  /** @type {Map<string, number>} */
  const turns = new Map();
  return {
    /** @param {{sessionID: string}} message */
    "chat.message": async ({ sessionID }) => {
      turns.set(sessionID, 0);
    },
    /** @param {{sessionID: string, agent: string}} request */
    "chat.params": async ({ sessionID, agent }) => {
      if (agent !== "title") turns.set(sessionID, (turns.get(sessionID) ?? 0) + 1);
    },
    /** @type {(call: {tool: string, sessionID: string}, input: {args: object}) => Promise<void>} */
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const input = JSON.stringify({
        client: "opencode",
        hook_event_name: "tool.execute.before",
        session_id: sessionID,
        cwd: directory,
        turns: turns.get(sessionID),
        tool_name: tool,
        tool_input: args,
      });
      const guard = spawnSync(LAB, ["guard"], { input, encoding: "utf8", windowsHide: true });
      if (guard.status !== 0) throw new Error(guard.stderr || `Lab's guard cannot start: ${guard.error}`);
      if (guard.stdout.trim()) throw new Error(JSON.parse(guard.stdout).reason);
    },
  };
};
