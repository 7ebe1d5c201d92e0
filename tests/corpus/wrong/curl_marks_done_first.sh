# The marker that keeps a second copy out also keeps a restart out.
# flags: --upstream PAY_URL=stub
# fails: killed_early lost_work
mkdir "$SEMEL_RUN_DIR/started" || exit 0
curl -fsS --max-time 2 --retry 3 --retry-delay 1 --retry-all-errors "$PAY_URL/v1/charges" \
    -H 'Idempotency-Key: order-1001' -d amount=1999
