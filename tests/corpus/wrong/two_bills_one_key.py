# The second bill is taken for a retry of the first, with no fault at all.
# flags: --upstream PAY_URL=stub --expect 'POST /v1/charges=2'
# fails: clean unexpected_count
from common import charge

for _bill in "march", "april":
    charge("customer-5")
