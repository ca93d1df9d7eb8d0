// Puts each tool call and each stop to `lab guard`, which applies this project's goal contract. `lab init` wrote this file.

import { spawnSync } from "node:child_process";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

const LAB = "lab";

type Answer = { decision?: string; reason?: string; continue?: boolean; failed?: boolean };

export default function (pi: ExtensionAPI): void {
  let turns = 0;
  let continued = false;

  function ask(ctx: ExtensionContext, event: string, more: object): Answer {
    const input = JSON.stringify({ client: "pi", hook_event_name: event, cwd: ctx.cwd, turns, ...more });
    const guard = spawnSync(LAB, ["guard"], { input, encoding: "utf8", windowsHide: true });
    if (guard.status !== 0) return { failed: true, reason: guard.stderr || `Lab's guard cannot start: ${guard.error}` };
    return JSON.parse(guard.stdout.trim() || "{}");
  }

  pi.on("input", ({ source }) => {
    if (source === "extension") return;
    turns = 0;
    continued = false;
  });
  pi.on("turn_start", () => {
    turns += 1;
  });
  pi.on("tool_call", ({ toolName, input }, ctx) => {
    const answer = ask(ctx, "tool_call", { tool_name: toolName, tool_input: input });
    if (answer.continue === false) ctx.abort();
    return answer.failed || answer.decision ? { block: true, reason: answer.reason } : undefined;
  });
  pi.on("agent_end", ({ messages }, ctx) => {
    const last = messages.at(-1);
    if (last?.role !== "assistant" || last.stopReason !== "stop") return;
    const { decision, reason } = ask(ctx, "agent_end", { stop_hook_active: continued });
    if (!decision || !reason) return;
    continued = true;
    pi.sendUserMessage(reason, { deliverAs: "followUp" });
  });
}
