// Lab's daemon: JSON-RPC, one message a line, over its socket or named pipe.

import { execFile } from "node:child_process";
import { connect } from "node:net";
import { promisify } from "node:util";

const LAB = "lab";

let endpoint: Promise<string> | undefined;

/** Runs a `lab` command and returns what it printed. */
export async function lab(args: string[], cwd: string, session?: string): Promise<string> {
  const env = { ...process.env, CLAUDE_CODE_SESSION_ID: "", PI_SESSION_ID: session, NO_COLOR: "1" };
  const options = { cwd, env, timeout: 60_000, maxBuffer: 1 << 28, windowsHide: true };
  return (await promisify(execFile)(LAB, args, options)).stdout.trimEnd();
}

/** `lab` starts the daemon, checks that it is this user's, and says where it listens. */
async function locate(cwd: string): Promise<string> {
  await lab(["ping"], cwd);
  return JSON.parse(await lab(["daemon", "status", "--json"], cwd)).endpoint;
}

interface Response<Reply> {
  result: Reply;
  error?: { message: string; data?: { hint?: string } };
}

/** The daemon left without beginning the call. */
class NotBegun extends Error {}

function exchange<Reply>(path: string, request: object, signal: AbortSignal): Promise<Response<Reply>> {
  return new Promise((resolve, reject) => {
    let received = "";
    const socket = connect({ path, signal }).setEncoding("utf8");
    socket.on("error", reject);
    socket.on("close", () => reject(new Error("Lab's daemon closed the connection")));
    socket.on("data", (piece: string) => {
      received += piece;
      const end = received.indexOf("\n");
      if (end < 0) return;
      const message = JSON.parse(received.slice(0, end));
      if (message.method === "closing") reject(new NotBegun("Lab's daemon is stopping"));
      else resolve(message);
      socket.destroy();
    });
    socket.write(`${JSON.stringify(request)}\n`);
  });
}

export interface Caller {
  cwd: string;
  session: string;
}

/** Calls a method, and gives up after `ms`. A daemon that has gone is started again, once. */
export async function call<Reply>(caller: Caller, method: string, own: object, ms: number): Promise<Reply> {
  const signal = AbortSignal.timeout(ms);
  const request = { jsonrpc: "2.0", id: 1, method, params: { ...own, context: caller } };
  const send = async () => {
    endpoint ??= locate(caller.cwd);
    return exchange<Reply>(await endpoint, request, signal);
  };
  const answered = send().catch((error: NodeJS.ErrnoException) => {
    if (signal.aborted) throw error;
    endpoint = undefined;
    // Only a call that was never begun is safe to send again.
    if (error.syscall !== "connect" && !(error instanceof NotBegun)) throw error;
    return send();
  });
  const late = new Promise<never>((_, reject) => {
    signal.addEventListener("abort", () => reject(new Error("Lab's daemon did not answer in time")));
  });
  const { result, error } = await Promise.race([answered, late]);
  if (error) throw new Error([error.message, error.data?.hint].filter(Boolean).join("; "));
  return result;
}
