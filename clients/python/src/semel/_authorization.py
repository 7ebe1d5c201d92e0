"""What an agent asks for, and what it is told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Self, TypedDict

from ._client import Answer, Json

Decision = Literal["AUTHORIZED", "APPROVAL_REQUIRED", "NEEDS_INFORMATION", "DENIED"]
Status = Literal[
    "active",
    "pending_approval",
    "needs_information",
    "answered",
    "denied",
    "consumed",
    "cancelled",
    "expired",
]


class Terms(TypedDict, total=False):
    """The members of an authorize request."""

    amount_minor: int
    currency: str
    merchant: str
    purpose: str
    action_type: str
    action_class: str
    service_id: str
    task: Mapping[str, object]
    commitment: Literal["ONE_TIME", "RECURRING", "INSTALLMENTS", "OPEN_ENDED"]
    recurring: bool | Mapping[str, object]
    disclosures: Sequence[str]
    execution: Literal["external", "adapter"]
    task_id: str
    envelope_id: str
    delegated_authority_id: str
    subactions: Sequence[Mapping[str, object]]
    attributes: Mapping[str, object]
    fulfillment: Mapping[str, object]
    proof_audience: str
    ttl_seconds: int


@dataclass(frozen=True)
class Outcome:
    status: Literal["succeeded", "failed"]
    amount_minor: int
    reference: str | None
    #: Whether it was reported after the authorization had expired.
    late: bool = False

    @classmethod
    def _of(cls, body: Json) -> Self:
        return cls(body["status"], body["amount_minor"], body["reference"], body.get("late", False))


@dataclass(frozen=True)
class Transaction:
    transaction_id: str
    status: Literal["succeeded", "declined"]


@dataclass(frozen=True)
class Authorization:
    decision: Decision
    #: Empty on a dry run, which binds nothing.
    authorization_id: str
    #: Pay only while it is "active". `None` on a dry run. On a replay, `status`, `paid` and
    #: `next_step` are as they stand now, and the other fields are the first answer's.
    status: Status | None
    idempotent_replay: bool
    amount_minor: int | None
    currency: str | None
    merchant: str | None
    reasons: list[Json]
    missing: list[str]
    expires_at: datetime | None
    outcome: Outcome | None
    #: Only `execute` has one, and only if the decision is AUTHORIZED.
    transaction: Transaction | None
    proof: str | None = field(repr=False)
    #: The body as it came, with every other member.
    raw: Json = field(repr=False)
    #: Whether a payment was reported as succeeded. Ship only then: a failed one is "consumed" too.
    paid: bool = False
    #: What to do next, in words.
    next_step: str = ""
    #: From `record_outcome`: another outcome was stored before, and this report was not.
    outcome_conflict: bool = False

    @classmethod
    def _of(cls, answer: Answer) -> Self:
        body, headers = answer.body, answer.headers
        expires_at, ended, made = map(body.get, ("expires_at", "outcome", "transaction"))
        outcome = ended and Outcome._of(ended)
        return cls(
            decision=body["decision"],
            authorization_id=body.get("authorization_id") or "",
            status=headers.get("Authorization-Status", body.get("status")),
            idempotent_replay=body.get("idempotent_replay", False),
            amount_minor=body.get("amount_minor"),
            currency=body.get("currency"),
            merchant=body.get("merchant"),
            reasons=body.get("reasons", []),
            missing=body.get("missing", []),
            expires_at=expires_at and datetime.fromisoformat(expires_at),
            outcome=outcome,
            transaction=made and Transaction(made["transaction_id"], made["status"]),
            proof=body.get("proof"),
            raw=body,
            paid=headers.get("Authorization-Outcome", outcome and outcome.status) == "succeeded",
            next_step=headers.get("Authorization-Next-Step", body.get("next_step", "")),
        )
