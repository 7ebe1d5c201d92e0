# It authorizes again after an expiry, and the payment's key stays the same.
# flags: --upstream PAY_URL=stub
from common import TERMS, charge, quattrino

for number in range(3):
    path = (
        "/authorizations/"
        + quattrino("/authorize", TERMS, f"order-1001-{number}")["authorization_id"]
    )
    status = quattrino(path)["status"]
    if status == "active":
        payment = charge("order-1001")
        quattrino(path + "/outcome", {"status": "succeeded", "reference": payment["id"]})
    if status != "expired":
        break
