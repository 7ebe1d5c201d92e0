# The work is marked as done once it has been answered.
# flags: --upstream PAY_URL=stub
[ -e "$SEMEL_RUN_DIR/done" ] && exit 0
curl -fsS --max-time 2 --retry 3 --retry-delay 1 --retry-all-errors "$PAY_URL/v1/charges" \
    -H 'Idempotency-Key: order-1001' -d amount=1999 && touch "$SEMEL_RUN_DIR/done"
