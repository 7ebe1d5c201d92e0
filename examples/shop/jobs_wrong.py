"""A queue's job that charges each time that it is delivered."""

from uuid import uuid4

from apis import charge
from database import record_payment


def collect(invoice: str) -> None:
    # The key lasts through this call's own retries, and no longer.
    record_payment(invoice, charge(4900, key=str(uuid4())))
