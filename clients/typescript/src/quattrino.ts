// The agent's client.

import { randomUUID } from "node:crypto";
import type { Authorization, Outcome, Terms, Transaction } from "./authorization.js";
import {
  type Answer,
  ApiError,
  type CallOptions,
  type ClientOptions,
  pause,
  segment,
  Transport,
  type WriteOptions,
} from "./client.js";

const LONG_POLL_SECONDS = 30;

type DryRun = Omit<Authorization, "authorization_id" | "status">;
type Executed = Authorization & { transaction: Transaction | null };
type ExecutionRoute = "transactions" | "merchant-payments" | "services";

export class QuattrinoError extends ApiError {}

/** Its settings default to `QUATTRINO_BASE_URL` and `QUATTRINO_API_KEY`. */
export class Quattrino {
  readonly #transport: Transport;

  constructor(options: ClientOptions = {}) {
    this.#transport = new Transport(
      ["QUATTRINO_BASE_URL", "QUATTRINO_API_KEY"],
      QuattrinoError,
      options,
    );
  }

  /** Asks to spend, and reserves the money if the decision is AUTHORIZED. */
  async authorizeBinding(terms: Terms, options: WriteOptions = {}): Promise<Authorization> {
    const { idempotencyKey = `qtrn-${randomUUID()}`, signal } = options;
    return this.#post("/authorize", { ...terms, mode: "binding" }, { idempotencyKey, signal });
  }

  /** Gives the decision that a binding would get, and reserves nothing. */
  async dryRun(terms: Terms, options?: WriteOptions): Promise<DryRun> {
    return this.#post("/authorize", { ...terms, mode: "dry_run" }, options);
  }

  /**
   * Consumes an authorization through a sandbox adapter, or binds and consumes terms. The route
   * defaults to `services` if there is a `service_id`, and else to `transactions`.
   */
  async execute(
    request: Terms & { authorization_id?: string },
    options: WriteOptions & { route?: ExecutionRoute } = {},
  ): Promise<Executed> {
    const service = request.service_id;
    const { route = service ? "services" : "transactions", signal } = options;
    const path = {
      transactions: "/agent/transactions",
      "merchant-payments": "/agent/merchant-payments/purchase",
      services: service && `/agent/services/${segment(service)}/purchase`,
    }[route];
    if (!path) {
      throw new TypeError(
        "route is transactions, merchant-payments or, with service_id, services.",
      );
    }
    const { idempotencyKey = `qtrn-exec-${randomUUID()}` } = options;
    return this.#post(path, request, { idempotencyKey, signal });
  }

  /**
   * Reports how the payment went. If an outcome is already stored, gives that one. If it
   * contradicts this report, the result has `outcome_conflict`, and a process warning says so.
   */
  async recordOutcome(id: string, outcome: Outcome, options?: CallOptions): Promise<Authorization> {
    try {
      return await this.#post(`/authorizations/${segment(id)}/outcome`, outcome, options);
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "outcome_already_recorded")) throw error;
    }
    const stored = await this.getAuthorization(id, options);
    if (!contradicts(stored, outcome)) return stored;
    const [kept, refused] = [stored.outcome, outcome].map((each) => JSON.stringify(each));
    process.emitWarning(`${id} already has the outcome ${kept}, so ${refused} was not recorded.`, {
      code: "SEMEL_OUTCOME_CONFLICT",
    });
    return { ...stored, outcome_conflict: true };
  }

  /** Frees an active authorization's money, or withdraws one that waits. */
  async cancel(id: string, options?: CallOptions): Promise<Authorization> {
    return this.#post(`/authorizations/${segment(id)}/cancel`, {}, options);
  }

  async getAuthorization(id: string, options?: CallOptions): Promise<Authorization> {
    const path = `/api/v1/authorizations/${segment(id)}`;
    return asItStands(await this.#transport.call("GET", path, undefined, options));
  }

  /** Gives the authorization once it no longer waits on the owner, whatever the ruling. */
  async waitForApproval(id: string, { signal }: CallOptions = {}): Promise<Authorization> {
    const path = `/api/v1/authorizations/${segment(id)}?wait=${LONG_POLL_SECONDS}`;
    const options = { signal, waitMs: LONG_POLL_SECONDS * 1000 };
    for (;;) {
      const asked = performance.now();
      const answer = await this.#transport.call<Authorization>("GET", path, undefined, options);
      const found = asItStands(answer);
      if (found.status !== "pending_approval" && found.status !== "needs_information") return found;
      // A server that does not hold the poll is asked once a second, not in a spin.
      await pause(asked + 1000 - performance.now(), signal);
    }
  }

  async #post<T extends Authorization>(path: string, body: object, options?: WriteOptions) {
    const answer = await this.#transport.call<T>("POST", `/api/v1${path}`, body, options);
    const ignored = answer.body.ignored_fields?.join(", ");
    if (ignored) {
      const message = `The server ignored what is not a term, and may be misspelt: ${ignored}.`;
      process.emitWarning(message, { code: "SEMEL_IGNORED_FIELDS" });
    }
    return asItStands(answer);
  }
}

export function asItStands<T extends Authorization>({ body, headers }: Answer<T>): T {
  return {
    ...body,
    status: headers.get("authorization-status") ?? body.status,
    paid: (headers.get("authorization-outcome") ?? body.outcome?.status) === "succeeded",
    next_step: headers.get("authorization-next-step") ?? body.next_step,
    idempotent_replay: body.idempotent_replay ?? false,
    outcome_conflict: false,
  };
}

/** Another status, another amount, or another payment's reference. */
function contradicts({ outcome, paid, amount_minor }: Authorization, report: Outcome): boolean {
  if (!outcome) return false;
  return Boolean(
    outcome.status !== report.status ||
      (paid && outcome.amount_minor !== (report.amount_minor ?? amount_minor)) ||
      (outcome.reference && report.reference && outcome.reference !== report.reference),
  );
}
