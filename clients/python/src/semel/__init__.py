"""Clients for Quattrino's spend authorizations and Delivr's orders, with safe retries built in."""

from ._authorization import Actor, Authorization, Outcome, Ruling, Terms, Transaction
from ._client import ApiError
from ._delivr import AsyncDelivr, Delivr, DelivrError, Order, Quote
from ._owner import Owner
from ._quattrino import AsyncQuattrino, Quattrino, QuattrinoError

__all__ = [
    "Actor",
    "ApiError",
    "AsyncDelivr",
    "AsyncQuattrino",
    "Authorization",
    "Delivr",
    "DelivrError",
    "Order",
    "Outcome",
    "Owner",
    "Quattrino",
    "QuattrinoError",
    "Quote",
    "Ruling",
    "Terms",
    "Transaction",
]
