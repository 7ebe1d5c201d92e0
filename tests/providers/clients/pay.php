<?php
// One charge with PHP's curl, which trusts only a file of its own, as Stripe's SDK makes it do.
// The arguments are that file, and the key or nothing.
$curl = curl_init("https://api.stripe.com/v1/charges");
curl_setopt_array($curl, [
    CURLOPT_CAINFO => $argv[1],
    CURLOPT_USERPWD => "sk_test_made_up:",
    CURLOPT_HTTPHEADER => ["Idempotency-Key: $argv[2]"],
    CURLOPT_POSTFIELDS => "amount=2450&currency=usd&source=tok_visa",
    CURLOPT_FAILONERROR => true,
    CURLOPT_TIMEOUT => 3,
]);
exit(curl_exec($curl) ? 0 : 1);
