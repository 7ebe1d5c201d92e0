// What all clients share: their settings, their error and the retry loop.

import { setTimeout as sleep } from "node:timers/promises";

/** Above 500, so that a loop which retries `status >= 500` also retries a lost answer. */
const NETWORK_FAILURE = 599;
const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 8000;
/** A server that asks for a longer wait than this gets no retry: the caller should decide. */
const MAX_RETRY_AFTER_MS = 120_000;
const IN_FLIGHT = ["idempotent_request_in_progress", "idempotency_key_in_flight"];

export type Json = Record<string, unknown>;

export interface ClientOptions {
  baseUrl?: string;
  apiKey?: string;
  /** For all of one attempt. 10,000 by default. */
  timeoutMs?: number;
  /** 4 by default. */
  maxRetries?: number;
}

export interface CallOptions {
  /** Ends the call and its retries. What the server has begun is not undone. */
  signal?: AbortSignal;
}

export interface WriteOptions extends CallOptions {
  /** Name your unit of work. The default covers only this call's own retries. */
  idempotencyKey?: string;
}

interface RequestOptions extends WriteOptions {
  /** How long the server may take, beyond the timeout. */
  waitMs?: number;
  headers?: Record<string, string>;
}

interface Told {
  code?: string;
  message?: string;
  details?: Json;
  request_id?: string;
}

/** A refusal, or a failure that outlasted the retries. A decision such as DENIED is neither. */
export class ApiError extends Error {
  readonly status: number;
  readonly code: string;
  readonly details: Json;
  readonly requestId?: string;
  /** Whether the same request, sent again later with the same key, can succeed. */
  readonly retryable: boolean;
  /** The key that the call used, a default one too. Send it again to go on retrying. */
  idempotencyKey?: string;

  constructor(status: number, told: Told, options?: { cause?: unknown }) {
    const code = told.code ?? "http_error";
    super(`${status} ${code}: ${told.message ?? "The answer has no message."}`, options);
    this.name = new.target.name;
    this.status = status;
    this.code = code;
    this.details = told.details ?? {};
    this.requestId = told.request_id;
    this.retryable = status >= 500 || status === 408 || status === 429 || IN_FLIGHT.includes(code);
  }
}

export interface Answer<T> {
  body: T;
  headers: { get(name: string): string | null };
}

interface Failure {
  error: ApiError;
  retryAfterMs: number;
}

export class Transport {
  readonly #baseUrl: string;
  readonly #apiKey: string;
  readonly #timeoutMs: number;
  readonly #maxRetries: number;
  readonly #Error: typeof ApiError;

  /** `variables` are those that the URL and the key default to. */
  constructor(variables: [string, string], error: typeof ApiError, options: ClientOptions) {
    this.#baseUrl = setting(options.baseUrl, "baseUrl", variables[0]).replace(/\/+$/, "");
    this.#apiKey = setting(options.apiKey, "apiKey", variables[1]);
    this.#timeoutMs = options.timeoutMs ?? 10_000;
    this.#maxRetries = options.maxRetries ?? 4;
    this.#Error = error;
    if (!/^https?:\/\//i.test(this.#baseUrl)) {
      throw new TypeError("baseUrl must start with http:// or https://.");
    }
  }

  /** Sends the same bytes until they have a final answer, or the retries run out. */
  async call<T>(
    method: string,
    path: string,
    body?: object,
    { idempotencyKey, signal, waitMs = 0, headers: more }: RequestOptions = {},
  ): Promise<Answer<T>> {
    // Made here, so that a malformed URL or header throws once and is not taken for a lost answer.
    const url = new URL(this.#baseUrl + path);
    const headers = new Headers({ ...more, authorization: `Bearer ${this.#apiKey}` });
    if (body) headers.set("content-type", "application/json");
    if (idempotencyKey !== undefined) headers.set("idempotency-key", idempotencyKey);
    const request: RequestInit = {
      method,
      headers,
      body: JSON.stringify(body),
      redirect: "manual",
    };

    for (let retries = 0; ; retries++) {
      const result = await within(this.#timeoutMs + waitMs, signal, (either) =>
        this.#attempt<T>(url, { ...request, signal: either }),
      );
      if ("body" in result) return result;
      signal?.throwIfAborted();
      const { error, retryAfterMs } = result;
      if (!error.retryable || retries >= this.#maxRetries || retryAfterMs > MAX_RETRY_AFTER_MS) {
        throw Object.assign(error, { idempotencyKey });
      }
      const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** retries, MAX_BACKOFF_MS);
      await pause(retryAfterMs + (backoffMs * (1 + Math.random())) / 2, signal);
    }
  }

  async #attempt<T>(url: URL, request: RequestInit): Promise<Answer<T> | Failure> {
    try {
      const response = await fetch(url, request);
      if (response.ok) {
        const isCsv = new Headers(request.headers).get("accept") === "text/csv";
        const body = isCsv ? new Uint8Array(await response.arrayBuffer()) : await response.json();
        return { body: body as T, headers: response.headers };
      }
      // A proxy's own error has no envelope.
      const envelope = (await response.json().catch(() => null)) as { error?: Told } | null;
      const error = new this.#Error(response.status, envelope?.error ?? {});
      const asked = response.headers.get("retry-after") ?? error.details.retry_after_seconds;
      return { error, retryAfterMs: millisecondsToWait(String(asked)) };
    } catch (cause) {
      const told = { code: "network_error", message: String(cause) };
      return { error: new this.#Error(NETWORK_FAILURE, told, { cause }), retryAfterMs: 0 };
    }
  }
}

/**
 * Runs `work` with a signal that ends at the deadline, or with the caller's. The timer holds it:
 * Node can collect an `AbortSignal.timeout` inside an `AbortSignal.any`, which then never fires.
 */
async function within<T>(
  ms: number,
  signal: AbortSignal | undefined,
  work: (either: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  const late = () => new DOMException(`No whole answer came within ${ms} ms.`, "TimeoutError");
  const timer = setTimeout(() => deadline.abort(late()), ms);
  const either = signal ? AbortSignal.any([signal, deadline.signal]) : deadline.signal;
  try {
    return await work(either);
  } finally {
    clearTimeout(timer);
  }
}

/** `Retry-After` is a number of seconds or a date. */
function millisecondsToWait(retryAfter: string): number {
  const seconds = Number(retryAfter);
  const ms = Number.isNaN(seconds) ? Date.parse(retryAfter) - Date.now() : seconds * 1000;
  return Math.max(0, ms || 0);
}

/** Rejects with the signal's own reason, as `fetch` does. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return sleep(Math.max(0, ms), undefined, { signal }).catch(() => signal?.throwIfAborted());
}

/** An id as one segment of a path, whatever it holds. */
export function segment(id: string): string {
  if (!id || id === "." || id === "..") throw new TypeError(`${JSON.stringify(id)} is not an id.`);
  return encodeURIComponent(id);
}

function setting(given: string | undefined, option: string, variable: string): string {
  const value = (given ?? process.env[variable])?.trim();
  if (!value) throw new TypeError(`Pass ${option}, or set ${variable}.`);
  return value;
}
