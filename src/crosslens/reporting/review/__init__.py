"""The page on which people watch footage, and review and write questions."""

from crosslens.reporting.review.server import ReviewPage, review

__all__ = ["ReviewPage", "review"]
