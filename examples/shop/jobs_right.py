"""A queue's job that charges once, however often it is delivered."""

from payments import charge


def collect(order: str) -> None:
    charge(order, key=f"order-{order}")
