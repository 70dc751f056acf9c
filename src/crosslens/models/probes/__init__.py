"""Finding out whether a server shows the model all that it is sent, with as few requests as can be.

`images` holds the counts of replies to what an image costs there, `videos` finds thinning, and
`inspector` decides which of them a server needs.
"""

from crosslens.models.probes.inspector import Findings, Inspector, Tokenizing, count_prompt

__all__ = ["Findings", "Inspector", "Tokenizing", "count_prompt"]
