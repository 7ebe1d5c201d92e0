"""Pays for an order and ships it, each just once, even if the program is killed and run again.

semel check -- python3 whole_flow.py
"""

from semel import Delivr, Quattrino

ORDER = "order-1001"

with Quattrino() as q, Delivr() as delivr:
    auth = q.authorize_binding(amount_minor=89_900, merchant="Amazon", idempotency_key=ORDER)
    if auth.status == "pending_approval":
        auth = q.wait_for_approval(auth.authorization_id)
    if auth.status == "active":
        # Pay here, with auth.authorization_id as your payment provider's own key.
        auth = q.record_outcome(auth.authorization_id, "succeeded")
    if auth.status != "consumed":
        raise SystemExit(f"the purchase is {auth.status}")

    order = delivr.find_order(ORDER) or delivr.create_order(
        quote_id=delivr.create_quote(dropoff={"address": "Storgata 1, Oslo"}).quote_id,
        external_ref=ORDER,
        idempotency_key=Delivr.key_for(ORDER),
    )
    print(order.status)
