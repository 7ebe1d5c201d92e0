"""A queue's job that charges once, however often it is delivered."""

from apis import charge
from database import record_payment


def collect(invoice: str) -> None:
    record_payment(invoice, charge(4900, key=f"invoice-{invoice}"))
