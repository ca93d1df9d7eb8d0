// Lab's ledger inside Pi. Only names and paths of the session's steps are kept, never what was said.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { type Caller, call, lab } from "./daemon.ts";

const CHOSEN_MS = Math.max(0, Math.round(Number(process.env.LAB_HOOK_TIMEOUT) * 1000));
const STEP_MS = CHOSEN_MS || 800;
const BRIEF_MS = CHOSEN_MS || 2000;
const TOOL_MS = 60_000;
/** How long steps go unrecorded after one fails, so that a stuck daemon costs one wait and not many. */
const REST_MS = 30_000;

const TYPES = [
  "goal",
  "hypothesis",
  "evidence",
  "decision",
  "alternative",
  "failure",
  "revision",
  "constraint",
  "tradeoff",
  "invariant",
  "validation",
];

const text = (description: string) => Type.String({ minLength: 1, maxLength: 500, description });
const list = (description: string) => Type.Optional(Type.Array(text(description), { maxItems: 20 }));
const oneOf = (words: string[]) => Type.Unsafe<string>({ type: "string", enum: words });
const strict = { additionalProperties: false };
const said = (answer: string, details: object = {}) => ({
  content: [{ type: "text" as const, text: answer }],
  details,
});
const caller = (ctx: ExtensionContext): Caller => ({ cwd: ctx.cwd, session: ctx.sessionManager.getSessionId() });
const ask = (args: string[], ctx: ExtensionContext) => lab(args, ctx.cwd, caller(ctx).session);

/** What a call of one of Pi's own tools reads, changes or runs. */
function effects(tool: string, input: Record<string, unknown> | undefined): object {
  const { path, command, offset, limit } = input ?? {};
  if (typeof command === "string") return { command };
  if (typeof path !== "string") return {};
  const first = Math.max(1, Math.floor(Number(offset)) || 1);
  const lines = { first, last: first - 1 + Math.max(1, Math.floor(Number(limit)) || 2 ** 31) };
  if (tool === "read") return { reads: { path, lines } };
  return tool === "edit" || tool === "write" ? { changes: [path] } : {};
}

function registerTools(pi: ExtensionAPI): void {
  pi.registerTool({
    name: "record_comprehension_event",
    label: "Record a checkpoint",
    description:
      "Record a conclusion that the final code will not show: a goal, a decision and its reason, a constraint, a failed path, a validation. One short claim a call; no reasoning transcript, raw output or secret.",
    promptSnippet: "Record a decision, constraint or dead end in the project's ledger",
    parameters: Type.Object(
      {
        type: oneOf(TYPES),
        summary: text("The claim, in one sentence"),
        status: Type.Optional(oneOf(["active", "confirmed", "refuted", "superseded"])),
        because: list("A reason"),
        evidence: list("The id of a recorded build, run or checkpoint, or free text"),
        supersedes: list("The id of a checkpoint that this one replaces"),
        relatedFiles: list("PATH, or PATH:FIRST-LAST so that the claim shows as stale when those lines change"),
        relatedSymbols: list("A function, type or other name"),
      },
      strict,
    ),
    async execute(_id, params, _signal, _update, ctx) {
      const { id, notes } = await call<{ id: string; notes: string[] }>(
        caller(ctx),
        "record_checkpoint",
        params,
        TOOL_MS,
      );
      return said([`Recorded ${id}`, ...notes].join("\n"), { id });
    },
  });
  pi.registerTool({
    name: "confirm_checkpoint",
    label: "Confirm a checkpoint",
    description: "Say that a stale checkpoint still holds for the code as it is now. If it does not, supersede it.",
    parameters: Type.Object(
      { id: text("Its id"), because: text("Why it still holds"), files: list("PATH:FIRST-LAST to cite from now on") },
      strict,
    ),
    async execute(_id, params, _signal, _update, ctx) {
      return said(`Confirmed ${(await call<{ id: string }>(caller(ctx), "ledger.confirm", params, TOOL_MS)).id}`);
    },
  });
  pi.registerTool({
    name: "why",
    label: "Why this code",
    description:
      "The decisions, constraints and dead ends behind a file or a line. Ask before changing unfamiliar code.",
    parameters: Type.Object({ path: text("PATH or PATH:LINE") }, strict),
    execute: async (_id, { path }, _signal, _update, ctx) => said(await ask(["why", "--", path], ctx)),
  });
  pi.registerTool({
    name: "search_checkpoints",
    label: "Search the ledger",
    description: "Find checkpoints, current or dropped, that hold all of the words, or the one with this id.",
    parameters: Type.Object({ query: text("Words, or an id") }, strict),
    execute: async (_id, { query }, _signal, _update, ctx) => said(await ask(["search", "--", query], ctx)),
  });
}

export default function (pi: ExtensionAPI): void {
  let lastError = "";
  let restUntil = 0;
  let needsBrief = true;

  /** A call that the agent can do without. */
  async function quietly<Reply>(
    ctx: ExtensionContext,
    method: string,
    params: object,
    ms: number,
  ): Promise<Reply | undefined> {
    if (Date.now() < restUntil) return undefined;
    try {
      return await call<Reply>(caller(ctx), method, params, ms);
    } catch (error) {
      lastError = String(error);
      restUntil = Date.now() + REST_MS;
      return undefined;
    }
  }

  async function observe(ctx: ExtensionContext, type: string, data: object = {}, ms = STEP_MS): Promise<void> {
    await quietly(ctx, "ledger.observe", { type, data }, ms);
  }

  async function brief(ctx: ExtensionContext) {
    const reply = await quietly<{ text: string }>(ctx, "ledger.brief", {}, BRIEF_MS);
    needsBrief = !reply;
    return reply && { customType: "lab-brief", content: reply.text, display: false };
  }

  registerTools(pi);

  for (const [name, description, args] of [
    ["comprehension", "Show current conclusions, what has gone stale, and what was dropped", ["comprehension"]],
    ["comprehension-status", "Show the ledger's counts, paths and errors", ["comprehension", "status"]],
  ] as const) {
    pi.registerCommand(name, {
      description,
      async handler(_args, ctx) {
        await ctx.waitForIdle();
        const lost = lastError && `\nA step of this session was not recorded: ${lastError}`;
        await ask([...args], ctx).then(
          (answer) => ctx.ui.notify(answer + lost, lost ? "warning" : "info"),
          (error) => ctx.ui.notify(String(error), "error"),
        );
      },
    });
  }

  pi.on("session_start", ({ reason }, ctx) => {
    needsBrief = true;
    return observe(ctx, "session_started", { reason }, BRIEF_MS);
  });
  pi.on("before_agent_start", async (_event, ctx) => {
    const message = needsBrief ? await brief(ctx) : undefined;
    return message && { message };
  });
  pi.on("session_compact", async (_event, ctx) => {
    needsBrief = true;
    await observe(ctx, "session_started", { reason: "compact" });
    // A run that goes on after its compaction has no new start to be briefed at.
    const message = ctx.isIdle() ? undefined : await brief(ctx);
    if (message) pi.sendMessage(message, { deliverAs: "steer" });
  });
  pi.on("agent_start", (_event, ctx) => observe(ctx, "agent_started"));
  pi.on("turn_start", ({ turnIndex }, ctx) => observe(ctx, "turn_started", { turnIndex }));
  pi.on("tool_execution_start", async ({ toolCallId, toolName, args }, ctx) => {
    const target = typeof args?.path === "string" ? args.path : undefined;
    const step = { type: "tool_started", data: { toolCallId, toolName, target }, ...effects(toolName, args) };
    await quietly(ctx, "ledger.observe", step, STEP_MS);
  });
  pi.on("tool_result", async ({ toolCallId, toolName, input, isError, content }, ctx) => {
    const type = isError ? "tool_failed" : "tool_completed";
    const step = { type, data: { toolCallId, toolName }, ...effects(toolName, input) };
    const reply = await quietly<{ ask: string | null; tell: string | null }>(ctx, "ledger.observe", step, STEP_MS);
    const notice = (reply?.tell ?? "") + (reply?.ask ?? "");
    return notice ? { content: [...content, { type: "text" as const, text: notice }] } : undefined;
  });
  pi.on("turn_end", ({ turnIndex, toolResults }, ctx) =>
    observe(ctx, "turn_ended", { turnIndex, toolResultCount: toolResults.length }),
  );
  pi.on("agent_settled", (_event, ctx) => observe(ctx, "agent_settled"));
  pi.on("session_shutdown", ({ reason }, ctx) => observe(ctx, "session_shutdown", { reason }));
}
