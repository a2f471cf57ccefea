"""Users: their attributes, and erasing them."""

import asyncio

from starcast_core.serving.answers import User
from starcast_core.serving.requests import UserEdit
from starcast_core.store import users
from starcast_service.access import Access
from starcast_service.dependencies import JSON_ONLY, PathId, TheService
from starcast_service.routers import stock_router
from starcast_service.routes.ratings import Deleted

router = stock_router("Users", Access.FULL)


@router.get("/users/{user_id}")
async def user(service: TheService, user_id: PathId) -> User:
    """A user's attributes. One who is unknown has none."""
    store = service.follower.reachable_store()
    return {
        "user_id": user_id,
        "attributes": await asyncio.to_thread(users.attributes_of, store, user_id),
    }


@router.put("/users/{user_id}", dependencies=[JSON_ONLY])
async def put_user(service: TheService, user_id: PathId, body: UserEdit) -> User:
    """Set some attributes of a user. Imports then leave those as they are."""
    return {
        "user_id": user_id,
        "attributes": await service.writer.run(users.put, user_id, body.attributes),
    }


@router.delete("/users/{user_id}")
async def erase_user(service: TheService, user_id: PathId) -> Deleted:
    """Erase a user from the store and from every kept run. It is safe to repeat.

    If any copy remains, the answer is 503 and says where, though the user is no longer served.
    """
    return {"deleted": await service.writer.erase(user_id)}
