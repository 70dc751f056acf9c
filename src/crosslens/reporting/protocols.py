"""A protocol as a report or a leaderboard shows it."""

from collections.abc import Mapping
from typing import Any

from crosslens.core import Protocol
from crosslens.core.protocol import IMPORTED
from crosslens.reporting.private import label, setting
from crosslens.runs import describe_setting, name_setting


def describe_protocol(protocol: Protocol) -> dict[str, str]:
    """Return each setting that a run has, in words, with no path or key."""
    given = {name: value for name, (_, value) in Protocol().differences(protocol).items()}
    if protocol.prompts != IMPORTED:
        given = {name: getattr(protocol, name) for name in ("frames", "sampler", "input")} | given
    words = describe_settings({name: v for name, v in given.items() if name != "judges"})
    for judge, about in protocol.judges.items():
        facts = describe_settings({name: fact for name, fact in about.items() if fact})
        told = ", ".join(f"{name} {fact}" for name, fact in facts.items())
        words[f"judge {label(judge)}"] = told or "a language model"
    return words


def describe_settings(values: Mapping[str, Any]) -> dict[str, str]:
    return {
        label(name_setting(name)): describe_setting(name, setting(value))
        for name, value in values.items()
    }


def summarise_protocol(protocol: Protocol, frames_per: str) -> list[str]:
    """Return the few settings that a reader wants first, each as a phrase."""
    if protocol.prompts == IMPORTED:
        return ["imported replies", *[f"{protocol.frames} frames"] * bool(protocol.frames)]
    if protocol.blind:
        return ["no frames"]
    temperature, source = protocol.generation.temperature, protocol.prompts.partition(":")[0]
    budget = "1 frame" if protocol.frames == 1 else f"up to {protocol.frames or 0:,} frames"
    budget += " of each video" * (frames_per == "video")
    phrases = {
        budget if protocol.frames else "every frame": True,
        f"{protocol.fps or 0:g} frames a second": protocol.fps,
        f"{protocol.sampler.partition(':')[0]} sampling": protocol.frames,
        f"at most {protocol.max_side or 0:,} px on the long side": protocol.max_side,
        f"at most {protocol.max_pixels or 0:,} pixels a frame": protocol.max_pixels,
        "sent as videos" if protocol.input == "video" else "sent as images": True,
        "with subtitles": protocol.subtitles,
        f"temperature {temperature or 0:g}": temperature is not None,
        f"{describe_setting('prompts', source)} wording": True,
    }
    return [label(phrase) for phrase, applies in phrases.items() if applies]
