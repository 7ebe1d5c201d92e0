"""Three packages for FastAPI, each with a store that outlives the app."""

import asyncio
import os

import fastapi_idempotency_key
import idemptx.backend
import idemptx.exceptions
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from idempotency_header_middleware import IdempotencyHeaderMiddleware
from idempotency_header_middleware.backends import RedisBackend
from orders import FOLDER, place
from redis.asyncio import Redis

redis = Redis.from_url(os.environ["REDIS_URL"])


async def create_order(request: Request):
    return JSONResponse(*await asyncio.to_thread(place, await request.json()))


def app_with(handler):
    app = FastAPI()
    app.post("/orders")(handler)
    return app


def with_asgi_idempotency_header():
    return IdempotencyHeaderMiddleware(app_with(create_order), RedisBackend(redis))


def with_fastapi_idempotency_key():
    backend = fastapi_idempotency_key.SQLiteBackend(FOLDER / "keys.db")
    return fastapi_idempotency_key.IdempotencyMiddleware(app_with(create_order), backend)


def with_idemptx():
    app = app_with(idemptx.idempotent(idemptx.backend.AsyncRedisBackend(redis))(create_order))
    # The package raises exceptions, and leaves their statuses to the app.
    for exception, status in [
        (idemptx.exceptions.MissingKeyException, 400),
        (idemptx.exceptions.RequestInProgressException, 409),
        (idemptx.exceptions.ConflictRequestException, 422),
    ]:
        app.add_exception_handler(exception, lambda *_, status=status: JSONResponse({}, status))
    return app
