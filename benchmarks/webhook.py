"""An endpoint that accepts every message: `python webhook.py PORT DELAY_SECONDS`. A GET tells what has come."""

import asyncio
import sys
import time

from aiohttp import web

answered_at: dict[str, float] = {}  # by a message's id


async def accept(request: web.Request) -> web.Response:
    await request.read()
    await asyncio.sleep(float(sys.argv[2]))
    answered_at[request.headers["webhook-id"]] = time.monotonic()
    return web.Response()


async def tell(_: web.Request) -> web.Response:
    return web.json_response({"messages": len(answered_at), "first": next(iter(answered_at.values()), None)})


app = web.Application()
app.add_routes([web.post("/", accept), web.get("/", tell)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, print=lambda _: print("up", flush=True))
