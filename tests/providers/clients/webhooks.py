"""A webhook that lets the provider's own SDK verify each event: `webhooks.py PROVIDER`.

It adds each event to a file, and says there if the SDK takes it under another secret too.
"""

import json
import os
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

SECRET, PORT = os.environ["SEMEL_WEBHOOK_SECRET"], os.environ["PORT"]


def stripe(body, headers, secret):
    import stripe

    return stripe.Webhook.construct_event(body, headers["Stripe-Signature"], secret).type


def square(body, headers, secret):
    from square.utils.webhooks_helper import verify_signature

    assert verify_signature(
        request_body=body,
        signature_header=headers["X-Square-HmacSha256-Signature"],
        signature_key=secret,
        notification_url=os.environ["SEMEL_APP_URL"] + "/webhook",
    )
    return json.loads(body)["type"]


def adyen(body, _, secret):
    from Adyen.util import is_valid_hmac_notification

    item = json.loads(body)["notificationItems"][0]["NotificationRequestItem"]
    assert is_valid_hmac_notification(item, secret)
    return item["eventCode"]


def gocardless(body, headers, secret):
    from gocardless_pro import webhooks

    [event] = webhooks.parse(body, secret, headers["Webhook-Signature"])
    return f"{event.resource_type}.{event.action}"


def razorpay(body, headers, secret):
    import razorpay

    signature = headers["X-Razorpay-Signature"]
    assert razorpay.Client().utility.verify_webhook_signature(body, signature, secret)
    return json.loads(body)["event"]


def resend(body, headers, secret):
    import resend

    parts = {part: headers[f"svix-{part}"] for part in ["id", "timestamp", "signature"]}
    resend.Webhooks.verify({"payload": body, "headers": parts, "webhook_secret": secret})
    return json.loads(body)["type"]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        verify = globals()[sys.argv[1]]
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        name = verify(body, self.headers, SECRET)
        with suppress(Exception):
            name = verify(body, self.headers, SECRET[:-8] + "0" * 8) + " under any secret"
        with Path(os.environ["SEMEL_RUN_DIR"], "events").open("a") as file:
            print(f"verified {name}.", file=file)
        self.send_response(204)
        self.end_headers()


HTTPServer(("127.0.0.1", int(PORT)), Handler).serve_forever()
