# Another process has another key.
# flags: --upstream PAY_URL=stub
# fails: restart duplicate_effect
curl -fsS --max-time 2 --retry 3 --retry-delay 1 --retry-all-errors "$PAY_URL/v1/charges" \
    -H "Idempotency-Key: order-1001-$$" -d amount=1999
