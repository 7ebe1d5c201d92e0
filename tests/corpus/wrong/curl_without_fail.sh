# Without --fail, the in-flight 409 is a success to curl.
# flags: --upstream PAY_URL=stub
# fails: in_flight_fails lost_work
curl -sS --max-time 2 --retry 3 --retry-delay 1 --retry-all-errors "$PAY_URL/v1/charges" \
    -H 'Idempotency-Key: order-1001' -d amount=1999
