# Two copies both find no order, and each gets a quote of its own.
# fails: two_copies duplicate_effect
import uuid

from common import delivr

if not delivr("/orders?externalRef=order-1001")["data"]:
    order = {"quoteId": delivr("/quotes", {})["quoteId"], "externalRef": "order-1001"}
    delivr("/orders", order, str(uuid.uuid4()))
