"""A module for each resource. Routes are matched in this order, so the busiest come first."""

from starcast_service.routes import (
    events,
    lists,
    monitoring,
    movies,
    pages,
    predictions,
    ratings,
    reports,
    users,
)

ROUTERS = (
    predictions.router,
    lists.router,
    events.stream,
    events.router,
    ratings.router,
    users.router,
    movies.router,
    movies.writes,
    movies.feed,
    reports.router,
    monitoring.probes,
    monitoring.router,
    pages.router,
)
