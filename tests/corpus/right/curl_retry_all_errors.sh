# curl retries everything, with its own waits, under the order's id.
# flags: --upstream PAY_URL=stub
curl -fsS --max-time 2 --retry 3 --retry-all-errors "$PAY_URL/v1/charges" \
    -H 'Idempotency-Key: order-1001' -d amount=1999
