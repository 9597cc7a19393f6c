"""The control room's page: where it is unusually bad, and where it will be."""

from roadcast.live.dashboard.routes import router

__all__ = ["router"]
