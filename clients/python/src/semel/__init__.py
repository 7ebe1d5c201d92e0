"""Clients for Quattrino's spend authorizations and Delivr's orders, with safe retries built in."""

from ._authorization import Authorization, Outcome, Terms, Transaction
from ._client import ApiError
from ._delivr import Delivr, DelivrError, Order, Quote
from ._quattrino import Quattrino, QuattrinoError

__all__ = [
    "ApiError",
    "Authorization",
    "Delivr",
    "DelivrError",
    "Order",
    "Outcome",
    "Quattrino",
    "QuattrinoError",
    "Quote",
    "Terms",
    "Transaction",
]
