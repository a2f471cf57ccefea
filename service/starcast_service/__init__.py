"""The HTTP service: its routes, access control, metrics and the dashboard."""
