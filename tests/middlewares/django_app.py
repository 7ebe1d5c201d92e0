"""django-idempotency-key, with its keys in Redis."""

import json
import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import JsonResponse
from django.urls import path
from orders import place

CACHE = {
    "BACKEND": "django.core.cache.backends.redis.RedisCache",
    "LOCATION": os.environ["REDIS_URL"],
}
settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    MIDDLEWARE=["idempotency_key.middleware.IdempotencyKeyMiddleware"],
    CACHES={"default": CACHE},
    IDEMPOTENCY_KEY={
        "STORAGE": {"CLASS": "idempotency_key.storage.CacheKeyStorage"},
        # By default, a replay has the status 409.
        "CONFLICT_STATUS_CODE": None,
    },
)


def create_order(request):
    body, status, headers = place(json.loads(request.body))
    return JsonResponse(body, status=status, headers=headers)


urlpatterns = [path("orders", create_order)]
application = get_wsgi_application()
