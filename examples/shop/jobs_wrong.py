"""A queue's job that charges each time that it is delivered."""

from payments import charge


def collect(order: str) -> None:
    # The SDK's key lasts through this call's own retries, and no longer.
    charge(order)
