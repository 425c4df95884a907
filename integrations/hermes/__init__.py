"""Reports Hermes's turns, model calls and clarifying questions as spans. fallback-alert's stage judges them."""

from .plugin import register

__all__ = ["register"]
