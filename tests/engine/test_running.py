import json
import shutil

import pytest

import crosslens
from tests.support.jobs import cli, id_in, looking, read_rows, write_rows
from tests.support.server import completion, error
from tests.support.videos import read_frame, write_video


def test_the_command_scores_what_the_model_saw(data, server, tmp_path):
    out = tmp_path / "new" / "run"
    done = cli("run", "custom", "--data", data, "--model", "openai/m", "--out", out,
               "--base-url", server.url, "--frames", 6, "--json")  # fmt: skip

    summary = json.loads(done.stdout)
    assert done.returncode == 0
    assert summary == json.loads((out / "summary.json").read_text())
    assert summary["complete"] and summary["counts"]["answered"] == 12
    overall = summary["scores"]["overall"]
    assert overall["low"] < overall["value"] == pytest.approx(8 / 12) and overall["high"] > 8 / 12
    sent = next(request for request in server.requests if id_in(request) == "q2")
    assert [read_frame(image) for image in sent.images] == [
        (camera, frame) for camera in (2, 3) for frame in (0, 9, 19)
    ]
    assert summary["usage"]["input_tokens"] == server.billed_tokens


def test_every_outcome_is_counted_apart_and_stays_in_the_denominator(run, server):
    odd = {
        "q1": "I really could not say.",
        "q2": completion("<think>Let me look at the", "length"),
        "q4": completion(None, refusal="No."),
        "q5": error(400, "This one is bad."),
    }
    server.script = lambda request: odd.get(id_in(request)) or looking(request)

    summary = run()

    assert summary.counts == {
        "total": 12, "answered": 8, "unreadable": 1, "truncated": 1, "refused": 1, "failed": 1,
        "unjudged": 0,
    }  # fmt: skip
    overall = summary.scores["overall"]
    assert (overall.value, overall.ceiling, overall.n) == pytest.approx((4 / 12, 5 / 12, 12))
    assert not summary.complete and "This one is bad." in next(iter(summary.problems))


def test_resuming_asks_only_what_failed(run, server):
    server.script = lambda request: error(400) if id_in(request) == "q7" else looking(request)
    assert not run().complete
    server.script, before = looking, server.count

    assert run().complete
    assert [id_in(request) for request in server.requests[before:]] == ["q7"]


def test_scoring_needs_no_server_data_or_media(run, data, server, tmp_path):
    summary = run()
    server.stop()
    shutil.rmtree(data.parent)

    assert crosslens.score(tmp_path / "run") == summary


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model": "openai/other"}, "model was 'openai/m' and is now 'openai/other'"),
        ({"frames": 8}, "frames was 4 and is now 8"),
        ({"temperature": 0.5}, "temperature"),
        ({"tasks": "odd"}, "tasks"),
        ({"limit": 3}, "limit"),
    ],
)
def test_another_protocol_is_refused(run, server, change, named):
    run()
    with pytest.raises(crosslens.InputError, match=named):
        run(**change)
    assert server.count == 12


@pytest.mark.parametrize(
    ("edit", "named"),
    [({"question": "Item q3: what?"}, "text of question q3"), ({"answer": "A"}, "answer of.* q3")],
)
def test_other_data_is_refused(run, data, edit, named):
    run()
    write_rows(data, [row | edit if row["id"] == "q3" else row for row in read_rows(data)])
    with pytest.raises(crosslens.InputError, match=named):
        run()


def test_replaced_footage_is_refused_but_moved_footage_is_not(run, data, server, tmp_path):
    first = run()
    moved = shutil.copytree(data.parent, tmp_path / "moved") / data.name
    assert run(data=moved) == first and server.count == 12

    write_video(moved.parent / "cam1.mp4", 20, camera=3)
    with pytest.raises(crosslens.InputError, match=r"cam1\.mp4 has changed"):
        run(data=moved)


def test_corrected_answers_are_scored_without_asking_again(run, data, server, tmp_path):
    run()
    said = {id_in(request): looking(request) for request in server.requests}
    write_rows(data, [row | {"answer": said[row["id"]]} for row in read_rows(data)])

    assert crosslens.score(tmp_path / "run", data=data).scores["overall"].value == 1
    assert run().scores["overall"].value == 1 and server.count == 12


def test_a_mistyped_model_does_not_spoil_the_folder(run, server):
    missing = error(404, "The model `typo` does not exist.", code="model_not_found")
    server.script = lambda request: missing if request.model == "typo" else looking(request)
    with pytest.raises(crosslens.RunStopped, match="typo"):
        run(model="openai/typo")

    assert run().complete


def test_missing_media_is_listed_before_any_request(run, data, server):
    for name in ("cam0.mp4", "cam1.mp4"):
        (data.parent / name).rename(data.parent.parent / name)
    with pytest.raises(crosslens.InputError, match=r"(?s)cam0\.mp4.*cam1\.mp4.*`allow_missing`"):
        run()
    assert server.count == 0

    summary = run(allow_missing=True)
    assert (summary.complete, summary.counts["failed"], server.count) == (False, 6, 6)

    for name in ("cam0.mp4", "cam1.mp4"):
        (data.parent.parent / name).rename(data.parent / name)
    assert run().complete and server.count == 12


def test_a_damaged_video_fails_only_its_own_questions(run, data):
    (data.parent / "cam3.mp4").write_bytes(b"not a video" * 100)

    summary = run()

    assert (summary.counts["failed"], summary.counts["answered"]) == (6, 6)
    assert all("cam3.mp4" in reason for reason in summary.problems)


def test_a_limit_gives_each_task_its_share(run, server):
    summary = run(limit=5, tasks=["ODD,even"])

    assert {summary.scores["even"].n, summary.scores["odd"].n} == {3, 2}
    assert summary.protocol.is_subset and summary.complete


def test_too_many_images_are_refused_with_the_budget_that_fits(run, server):
    with pytest.raises(crosslens.InputError, match="`frames=7` would fit"):
        run(frames=20, max_images=7)
    assert server.count == 0

    assert run(frames=7, max_images=7).complete


def test_a_template_without_frames_is_refused(run, server, tmp_path):
    run()
    templates = crosslens.read_run(tmp_path / "run").job.wording.templates
    prompts = tmp_path / "prompts.toml"
    name = next(name for name, text in templates.items() if "{frames}" in text)
    prompts.write_text(f'"{name}" = "Look closely."')

    with pytest.raises(crosslens.InputError, match="leaves out its frames"):
        run(prompts=prompts, out=tmp_path / "other")


def test_context_goes_first_and_enters_the_protocol(run, server, tmp_path):
    prompts = tmp_path / "prompts.toml"
    prompts.write_text('[context]\nall = "A car park."\nodd = "At night {{sic}}."')

    summary = run(prompts=prompts)

    texts = {id_in(request): request.text for request in server.requests}
    assert texts["q1"].startswith("A car park.\n\nAt night {sic}.\n\n")
    assert texts["q0"].startswith("A car park.") and "night" not in texts["q0"]
    assert summary.protocol.prompts.startswith("user:")


def test_a_misspelt_option_gets_a_suggestion(run):
    with pytest.raises(crosslens.InputError, match="Did you mean 'max_side'"):
        run(maxside=100)


def test_shards_share_a_folder_and_split_no_video(run, server, tmp_path):
    first = run(shard="0/2")
    cameras = {read_frame(image)[0] for request in server.requests for image in request.images}
    assert first.shard_complete and not first.complete and len(cameras) == 2

    assert run(shard="1/2").complete and server.count == 12
    assert crosslens.score(tmp_path / "run") == run(out=tmp_path / "whole")


def test_the_stored_prompt_is_what_was_sent(run, server, tmp_path):
    run(limit=1)

    (shown,) = crosslens.read_run(tmp_path / "run").folder.prompts
    stored = [p if isinstance(p, str) else p.index for p in shown.prompt().parts]
    assert stored == [
        p if isinstance(p, str) else read_frame(p)[1] for p in server.requests[0].parts
    ]


def test_replies_from_elsewhere_are_imported_and_exported(data, tmp_path):
    replies = tmp_path / "replies.csv"
    replies.write_text("ID;Reply\nq0;A\nq1;=SUM(1)\nq2;south\n")

    summary = crosslens.import_replies("custom", data=data, replies=replies, out=tmp_path / "run")
    (table,) = crosslens.export(tmp_path / "run", format="csv", to=tmp_path / "out.csv")

    assert (summary.counts["answered"], summary.counts["failed"]) == (2, 9)
    assert summary.scores["overall"].value == pytest.approx(2 / 12)
    assert ",'=SUM(1)," in table.read_text(encoding="utf-8-sig")


def test_a_run_that_was_copied_in_part_is_not_scored(run, tmp_path):
    whole = run()
    asked = tmp_path / "run" / "asked.jsonl"
    write_rows(asked, read_rows(asked)[:5])

    with pytest.raises(crosslens.InputError, match="damaged"):
        crosslens.score(tmp_path / "run")
    assert run() == whole


def test_values_that_json_cannot_hold_get_a_message(run, data, server, tmp_path):
    server.script = lambda request: completion("A", usage={"prompt_tokens": 1e30})
    assert run(limit=1).complete
    with pytest.raises(crosslens.InputError, match="not UTF-8"):
        run(data=shutil.copytree(data.parent, tmp_path / "caf\udce9"))
    write_rows(data, [read_rows(data)[0] | {"provenance": {"track": 2**70}}])
    with pytest.raises(crosslens.InputError, match="Put it in quotes"):
        run()


def test_imported_ids_may_be_written_as_a_spreadsheet_does(data, tmp_path):
    write_rows(data, [read_rows(data)[0] | {"id": 7}])
    (replies := tmp_path / "replies.csv").write_text("id,reply\n7.0,A\n")

    summary = crosslens.import_replies("custom", data=data, replies=replies, out=tmp_path / "run")

    assert summary.scores["overall"].value == 1


def test_after_an_edit_only_what_changed_is_asked_again(run, data, server, tmp_path):
    first, rows = run(), read_rows(data)
    rows[1]["question"] += " Look closely."
    write_rows(data, [*rows[:-1], rows[-1] | {"id": "added", "question": "Item q11: and now?"}])
    with pytest.raises(crosslens.InputError, match="`reuse`"):
        run()

    second = run(out=tmp_path / "second", reuse=tmp_path / "run")

    assert sorted(id_in(request) for request in server.requests[12:]) == ["q1", "q11"]
    assert second.scores == first.scores


def test_a_models_provider_may_be_written_in_any_case(run, server):
    run(model="OpenAI/m")
    assert run().model == "openai/m" and server.count == 12


def test_a_judge_can_be_dropped_and_named_again(run, data, server, tmp_path):
    write_rows(data, [{"videos": ["cam0.mp4"], "question": "What passes?", "answer": "a van"}])
    server.script = lambda request: json.dumps({"correct": request.model == "kind"})
    both = run(model="OPENAI/m", judge=["OpenAI/kind", "openai/harsh"])

    alone = crosslens.score(tmp_path / "run", drop_judge="openai/harsh")
    resumed, again = run(), run(judge="openai/harsh")

    values = [summary.scores["overall"].value for summary in (both, alone, resumed, again)]
    assert values == [0.5, 1, 1, 0.5] and server.count == 3


def test_somebody_elses_run_is_scored_without_writing(run, tmp_path, monkeypatch):
    first = run()
    (tmp_path / "run/summary.json").unlink()
    monkeypatch.setattr("os.access", lambda path, mode: False)  # root may write anywhere
    assert crosslens.score([tmp_path / "run"])[0].scores == first.scores
    assert not (tmp_path / "run/summary.json").exists()


def test_an_export_replaces_only_an_export_and_keeps_every_outcome(run, data, server, tmp_path):
    odd = {
        "q0": error(400),
        "q1": completion("Well,", "length"),
        "q2": completion("", refusal="No"),
    }
    server.script = lambda request: odd.get(id_in(request)) or looking(request)
    first, table = run(), tmp_path / "out.csv"
    for kept in (data, tmp_path / "run/manifest.json"):
        with pytest.raises(crosslens.InputError, match="would be lost"):
            crosslens.export(tmp_path / "run", format="csv", to=kept)
    for _ in range(2):
        crosslens.export(tmp_path / "run", format="csv", to=table)

    again = crosslens.import_replies("custom", data=data, replies=table, out=tmp_path / "again")

    assert (again.counts, again.scores) == (first.counts, first.scores)
