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
}

export interface Transaction {
  transaction_id: string;
  status: "succeeded" | "declined";
}

export interface Authorization {
  decision: "AUTHORIZED" | "APPROVAL_REQUIRED" | "NEEDS_INFORMATION" | "DENIED";
  authorization_id: string;
  /**
   * The status now, also on a replay, whose other members are the first answer's. Pay only while
   * it is `active`.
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
  idempotent_replay: boolean;
  amount_minor: number | null;
  currency: string | null;
  merchant: string | null;
  reasons: { code: string; message: string }[];
  missing: string[];
  next_step: string;
  created_at: string;
  expires_at: string | null;
  outcome: Required<Outcome> | null;
  proof?: string;
}
