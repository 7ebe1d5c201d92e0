# The random key is stored in a symbolic link, which only one copy can make.
# flags: --upstream PAY_URL=stub
ln -s "$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')" "$SEMEL_RUN_DIR/key"
curl -fsS --max-time 2 --retry 3 --retry-delay 1 --retry-all-errors "$PAY_URL/v1/charges" \
    -H "Idempotency-Key: $(readlink "$SEMEL_RUN_DIR/key")" -d amount=1999
