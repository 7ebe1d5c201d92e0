# --retry resends a POST after a 5xx or a timeout.
# flags: --upstream PAY_URL=stub
# fails: committed_503 duplicate_effect
curl -fsS --max-time 2 --retry 2 "$PAY_URL/v1/charges" -d amount=1999
