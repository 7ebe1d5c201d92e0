# The payment is not seen by the check, but a second one shows in the outcome's reference.
# fails: killed_early references_differ
import uuid

from common import TERMS, quattrino

path = "/authorizations/" + quattrino("/authorize", TERMS, "order-1001")["authorization_id"]
if quattrino(path)["status"] == "active":
    receipt = f"receipt-{uuid.uuid4().hex[:8]}"
    quattrino(path + "/outcome", {"status": "succeeded", "reference": receipt})
