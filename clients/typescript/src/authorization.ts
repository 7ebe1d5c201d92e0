// What an agent asks for, and what it is told. Members have the names that they have on the wire.

export interface Terms {
  amount_minor?: number;
  currency?: string;
  merchant?: string;
  purpose?: string;
  action_type?: string;
  action_class?: string;
  service_id?: string;
  task?: {
    max_amount_minor?: number;
    merchants?: string[];
    expires_at?: string;
    description?: string;
  };
  commitment?: "ONE_TIME" | "RECURRING" | "INSTALLMENTS" | "OPEN_ENDED";
  recurring?: boolean | { interval?: string; max_occurrences?: number };
  disclosures?: string[];
  execution?: "external" | "adapter";
  task_id?: string;
  envelope_id?: string;
  delegated_authority_id?: string;
  subactions?: {
    amount_minor: number;
    merchant?: string;
    action_type?: string;
    purpose?: string;
  }[];
  attributes?: Record<string, unknown>;
  fulfillment?: { country?: string; [member: string]: unknown };
  proof_audience?: string;
  ttl_seconds?: number;
}

export interface Outcome {
  status: "succeeded" | "failed";
  amount_minor?: number;
  reference?: string | null;
  /** In a report: record it even after an expiry. In a stored outcome: it was recorded so. */
  late?: boolean;
}

export interface Transaction {
  transaction_id: string;
  status: "succeeded" | "declined";
}

export interface Authorization {
  decision: "AUTHORIZED" | "APPROVAL_REQUIRED" | "NEEDS_INFORMATION" | "DENIED";
  authorization_id: string;
  /**
   * Pay only while it is `active`. On a replay, `status`, `paid` and `next_step` are as they stand
   * now, and the other members are the first answer's.
   */
  status:
    | "active"
    | "pending_approval"
    | "needs_information"
    | "answered"
    | "denied"
    | "consumed"
    | "cancelled"
    | "expired";
  /** Whether a payment was reported as succeeded. Ship only then: a failed one is `consumed` too. */
  paid?: boolean;
  idempotent_replay: boolean;
  amount_minor: number | null;
  currency: string | null;
  merchant: string | null;
  reasons: { code: string; message: string }[];
  missing: string[];
  next_step: string;
  created_at: string;
  expires_at: string | null;
  outcome: (Outcome & Required<Omit<Outcome, "late">>) | null;
  /** From `recordOutcome`: another outcome was stored before, and this report was not. */
  outcome_conflict?: boolean;
  proof?: string;
}
