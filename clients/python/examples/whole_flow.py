"""Pays for an order and ships it, each just once, even if it runs again or twice at once.

semel check -- python3 whole_flow.py
"""

import os
from pathlib import Path

from semel import Delivr, Quattrino

ORDER = "order-1001"
# This file stands in for your payment provider, which makes one charge for each key that it is
# given. Derive that key from your own order's id, so that it is the same if you authorize again.
CHARGE = Path(os.environ.get("SEMEL_RUN_DIR", "."), f"charge-{ORDER}")

with Quattrino() as q, Delivr() as delivr:
    auth = q.authorize_binding(amount_minor=89_900, merchant="Amazon", idempotency_key=ORDER)
    if auth.status == "pending_approval":
        auth = q.wait_for_approval(auth.authorization_id)
    if auth.status == "active":
        CHARGE.touch()
    # An earlier run may have paid and then died, and the authorization may have ended since.
    if auth.status in ("active", "expired", "cancelled") and CHARGE.exists():
        auth = q.record_outcome(auth.authorization_id, "succeeded", late=True)
    if not auth.paid:
        raise SystemExit(f"{ORDER} is not paid. {auth.next_step}")

    # No quote is sent: two workers would each get their own, and so send different requests.
    order = delivr.create_order(
        external_ref=ORDER,
        dropoff={"address": "Storgata 1, Oslo"},
        idempotency_key=Delivr.key_for(ORDER),
    )
    print(order.status)
