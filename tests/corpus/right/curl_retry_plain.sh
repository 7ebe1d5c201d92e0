# --retry alone gives up on a broken connection, and --fail makes it say so.
# flags: --upstream PAY_URL=stub
curl -fsS --max-time 2 --retry 2 "$PAY_URL/v1/charges" -H 'Idempotency-Key: order-1001' -d amount=1999
