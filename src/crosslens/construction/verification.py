"""`verify`: derive every answer again from the scene graph, and hold the visible text to it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from string import ascii_uppercase as LETTERS
from typing import Any

from crosslens.construction.checks import CHECKS
from crosslens.construction.checks.moments import check_moments
from crosslens.construction.claims import Act, Claim
from crosslens.construction.decisions import History, is_written
from crosslens.construction.evidence import Evidence, UnsoundError, demand
from crosslens.construction.family_options import CAPTIONS
from crosslens.construction.fixes import find_fault
from crosslens.construction.generation import RECORD_FILE
from crosslens.construction.graph import FORMAT, GRAPH_FILE, Scene, read_graph
from crosslens.construction.rows import QUESTIONS_FILE, videos, visible, wording_digest
from crosslens.core import InputError
from crosslens.core.files import Row, parse_as, read_json, read_rows
from crosslens.core.moments import Moment
from crosslens.core.options import PathLike, user_path


@dataclass(frozen=True, slots=True)
class Verified:
    total: int
    sound: Mapping[str, int]
    """Sound questions by family."""
    unsound: Mapping[str, str]
    """What is wrong with each of the others, by its id."""
    reworded: int
    """How many are in other words than their template's, which only their author vouches for."""
    model_labelled: int
    """How many sound ones are only as true as a model's descriptions in the graph."""
    accepted: int
    """How many a person accepted as they are. One from annotations must still be sound."""
    fixed: Mapping[str, str]
    """Those that a person changed and alone vouches for, each with what the graph says of it."""
    rejected: int
    """How many a person took out. They are not in `total`."""
    unverified: Sequence[str]
    """Those that no annotations back and nobody has accepted in their present form."""
    written: int = 0
    """How many a person wrote in review, and alone vouches for."""
    keys_only: int = 0
    """How many sound ones 0.1.0 generated. No frames are known to show their evidence."""
    missing_videos: int = 0
    """How many videos are not here, so that their frames were worked out from the annotations."""


def verify(folder: PathLike) -> Verified:
    """Check a generated benchmark's keys, and that the frames of a plain run show their evidence.

    Args:
        folder: A folder that `generate` wrote. Its videos are used where they are present.
    """
    folder = user_path(folder)
    folder = folder.parent if folder.name == QUESTIONS_FILE else folder
    record = read_json(folder / RECORD_FILE) if (folder / RECORD_FILE).exists() else None
    source = record.get("source") if isinstance(record, dict) else None
    is_drafted, is_budgeted = source == CAPTIONS, isinstance(record, dict) and "frames" in record
    history = History(folder)
    is_raw = record is None and bool(history.by_id) and not (folder / GRAPH_FILE).exists()
    scenes = {} if is_drafted or is_raw else read_graph(folder)
    rows = read_rows(folder / QUESTIONS_FILE)
    if not rows:
        raise InputError(f"{folder / QUESTIONS_FILE} holds no questions.")
    ids = Counter(str(row.get("id")) for row in rows)
    rejected = {name for name in history.by_id if history.status(name, None) == "rejected"}
    splits: dict[str, object] = {}
    unsound, fixed, unverified, accepted, written = {}, {}, [], 0, 0
    derived: list[Row] = []
    for row in rows:
        name = str(row.get("id"))
        status = history.status(name, row)
        is_derived = not (is_drafted or is_raw or is_written(row))
        try:
            demand(ids[name] == 1, "its id is not its own")
            if is_derived and status != "fixed":
                check_row(row, scenes)
                demand("evidence" in row["provenance"] or not is_budgeted, "it lists no evidence")
                if source == "meva":
                    _demand_meva_activities(row, scenes)
            split = splits.setdefault(str(row.get("group")), row.get("split"))
            demand(split == row.get("split"), "its scene is in two splits")
        except UnsoundError as error:
            unsound[name if ids[name] == 1 else f"{name} ({row.where})"] = str(error)
            continue
        accepted += status == "accepted"
        written += is_written(row) and status != "open"
        if status == "fixed":
            first, check = history.rows(name)[0], partial(check_row, scenes=scenes)
            fixed[name] = find_fault(row, first, check) if is_derived else ""
        elif is_derived:
            derived.append(row)
        elif status == "open":
            unverified.append(name)
    listed = [row for row in derived if "evidence" in row["provenance"]]
    unseen, missing_videos = dict[str, str](), 0
    if listed:
        from crosslens.construction.visibility import check_frames

        unseen, missing_videos = check_frames(folder, listed, scenes)
    sound = [row for row in derived if row["id"] not in unseen]
    return Verified(
        total=len(rows),
        sound=dict(Counter(row["task"] for row in sound)),
        unsound=unsound | unseen,
        reworded=sum("wording" in row["provenance"] for row in sound),
        model_labelled=sum(row["tags"].get("labels") == "model-labelled" for row in sound),
        accepted=accepted,
        fixed=fixed,
        rejected=len(rejected - ids.keys()),
        unverified=unverified,
        written=written,
        keys_only=len(derived) - len(listed),
        missing_videos=missing_videos,
    )


def _demand_meva_activities(row: Mapping[str, Any], scenes: Mapping[str, Scene]) -> None:
    """Version 0.1.0 took any name for an activity, even MEVA's mark for a clip that has none."""
    from crosslens.construction.sources.kpf import ACTIONS

    provenance = row["provenance"]
    events = scenes[provenance["scene"]].events
    known = {*ACTIONS.values(), *(event.action for event in events if event.model_labelled)}
    claim = parse_as(Claim, provenance["claim"], "claim")
    named = [value.action for value in claim.parts() if isinstance(value, Act)]
    for action in named + [event.action for event in events if event.id in provenance["events"]]:
        demand(action in known, f"{action!r} is not one of MEVA's activities")


def check_row(row: Mapping[str, Any], scenes: Mapping[str, Scene]) -> None:
    """Raise `UnsoundError` unless a row of `questions.jsonl` has exactly its key as its answer."""
    try:
        _check(row, scenes)
    except (InputError, LookupError, TypeError, ValueError, AttributeError) as error:
        # An edited claim can hold anything where a check expects a description.
        raise UnsoundError(f"its provenance is not one that was generated ({error})") from error


def _check(row: Mapping[str, Any], scenes: Mapping[str, Scene]) -> None:
    provenance = row.get("provenance") or {}
    demand(provenance.get("format") == FORMAT, f"it has no provenance of format {FORMAT}")
    demand(provenance["scene"] in scenes, "its scene is not in the graph")
    scene, claim = scenes[provenance["scene"]], parse_as(Claim, provenance["claim"], "claim")

    shown = Evidence(scene, claim)
    finding = CHECKS[claim.form](shown, claim.answers, **claim.slots)
    truths = [finding.truth(answer) for answer in claim.answers]
    demand(None not in truths, "the margins leave an option in doubt")
    demand(truths.count(True) == 1, f"{truths.count(True)} of its answers are true")
    key = truths.index(True)
    if row["tags"]["cameras"] == "several":
        wrong = [answer for at, answer in enumerate(claim.answers) if at != key]
        demand(not finding.alone(claim.answers[key], wrong), "one camera is enough to answer it")

    if shown.is_budgeted:
        check_moments(shown, parse_as(list[Moment], provenance["evidence"], "evidence"))

    expected = visible(claim, key)
    question, options = row.get("question"), row.get("options") or []
    if wording := provenance.get("wording"):
        digest = wording_digest(provenance["claim"], str(question), options)
        demand(wording["digest"] == digest, "its words are not the ones that were accepted")
        demand(len(options) == len(expected.get("options", ())), "it has lost or gained an option")
    else:
        demand(question == expected["question"], "its text does not say what was checked")
        demand(options == expected.get("options", []), "its options do not say what was checked")
    demand(len({option.casefold() for option in options}) == len(options), "two options are alike")
    demand(row.get("kind") == expected["kind"], f"its kind should be {expected['kind']}")
    right = LETTERS[key] if options else expected["answer"]
    demand(row.get("answer") == right, f"its key is {row.get('answer')!r}, but should be {right!r}")
    demand(row.get("videos") == videos(scene, claim), "its videos are not what was checked")
    demand(row.get("group") == (scene.group or scene.id), "its group is not its scene")
    family = claim.form.partition(".")[0]
    demand(row.get("task") in (family, f"{family}_open"), f"its task should be {family}")
