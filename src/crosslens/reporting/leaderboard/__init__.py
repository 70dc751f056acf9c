"""Leaderboards: published rows and submitted runs, checked and ranked."""

from crosslens.reporting.leaderboard.checks import leaderboard_check
from crosslens.reporting.leaderboard.site import leaderboard_build
from crosslens.reporting.leaderboard.submissions import leaderboard_add

__all__ = ["leaderboard_add", "leaderboard_build", "leaderboard_check"]
