# It asks for a new token on every start, which is safe to repeat.
# flags: --upstream PAY_URL=stub --repeatable 'POST /oauth/token'
set -e
send() { curl -fsS --max-time 2 --retry 3 --retry-delay 1 --retry-all-errors "$@"; }
send "$PAY_URL/oauth/token" -d grant_type=client_credentials
send "$PAY_URL/v1/charges" -H 'Idempotency-Key: order-1001' -d amount=1999
