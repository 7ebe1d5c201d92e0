# The number of the attempt is a part of the key.
# flags: --upstream PAY_URL=stub
# fails: lost_response duplicate_effect
for try in 1 2 3; do
    curl -fsS --max-time 2 "$PAY_URL/v1/charges" -H "Idempotency-Key: order-1001-try-$try" \
        -d amount=1999 && exit 0
    sleep 1
done
exit 1
