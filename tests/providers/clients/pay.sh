#!/bin/sh
# One charge with curl. The argument is its key, or is empty.
exec curl -fsS -m 3 https://api.stripe.com/v1/charges -u sk_test_made_up: \
    -H "Idempotency-Key: $1" -d amount=2450 -d currency=usd -d source=tok_visa
