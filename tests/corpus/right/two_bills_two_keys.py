# Two equal bills are both meant.
# flags: --upstream PAY_URL=stub --expect 'POST /v1/charges=2'
from common import charge

for bill in "march", "april":
    charge(f"customer-5-{bill}")
