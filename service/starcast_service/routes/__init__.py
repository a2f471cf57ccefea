"""A module for each resource. Routes are matched in this order, so the busiest come first."""

from starcast_service.routes import lists, monitoring, movies, pages, predictions, ratings, reports

ROUTERS = (
    predictions.router,
    lists.router,
    ratings.router,
    movies.router,
    movies.writes,
    reports.router,
    monitoring.probes,
    monitoring.router,
    pages.router,
)
