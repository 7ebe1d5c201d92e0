# It authorizes again after an expiry, and so pays under a new key.
# flags: --upstream PAY_URL=stub
# fails: restart_expired duplicate_effect
from common import TERMS, charge, quattrino

for number in range(3):
    authorization = quattrino("/authorize", TERMS, f"order-1001-{number}")["authorization_id"]
    status = quattrino(f"/authorizations/{authorization}")["status"]
    if status == "active":
        charge(authorization)
        quattrino(f"/authorizations/{authorization}/outcome", {"status": "succeeded"})
    if status != "expired":
        break
