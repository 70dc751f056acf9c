"""CLIP-CC-Bench: a paragraph about each film clip, compared with a person's by embedders."""

from collections.abc import Sequence
from pathlib import Path

from crosslens.benchmarks.base import Benchmark, Card, Download, Result, pooled
from crosslens.benchmarks.clip_cc.files import TASK, read_clips, read_predictions
from crosslens.benchmarks.clip_cc.results import write_result_files
from crosslens.core import Footage, Generation, Metric, Prompt, Protocol, Question, Reply, Wording
from crosslens.scoring.judges import Pair
from crosslens.scoring.similarity import MEASURES

PAPER_CLIPS = 199
UNSCORED_CLIP = "126"
"""No published model described it, so the paper's scores are over the other 199."""


class ClipCC(Benchmark):
    card = Card(
        title="CLIP-CC-Bench",
        about="Describe a 90-second film clip in a paragraph, to be compared with a person's.",
        tasks=(TASK,),
        ranking="borda",
        main_score="hm_cf",
        licence="CC BY 4.0 for the descriptions; the clips stay with their owners",
        citation=(
            "Ali, Dubey, Mishra and Pack (2026). CLIP-CC-Bench: Evaluating Paragraph-Level Video "
            "Descriptions in Video-Language Models. arXiv:2608.04302"
        ),
        settings={"clips": ("paper", "all")},
        judge_hint=(
            "--judge paper for the five published embedders (70 GB), or --judge st/ID_OR_FOLDER "
            "or --judge openai-embed/NAME for another"
        ),
    )
    defaults = Protocol(frames=32, max_side=640, settings={"clips": "paper"})
    templates = Path(__file__).with_name("prompts.toml")
    download = Download(
        repository=None,
        by_hand=(
            "Clone https://github.com/Multimodal-Intelligence-Lab/CLIP-CC-Bench for the references "
            "and the published predictions, which is all that `import` needs. For `run`, obtain "
            "each clip from its `file_link` and save it in that folder as videos/ID.mp4."
        ),
    )

    def load(self, data: Path, protocol: Protocol) -> list[Question]:
        everything = protocol.settings.get("clips") == "all"
        return [clip for clip in read_clips(data) if everything or clip.id != UNSCORED_CLIP]

    def prompt(self, question: Question, footage: Footage, wording: Wording) -> Prompt:
        frames = footage.grids or [frame for clip in footage.clips for frame in clip.frames]
        generation = Generation(max_tokens=2048, temperature=0.0)
        return Prompt(wording.fill("describe", frames=frames), generation=generation)

    def case(self, question: Question, reply: str, wording: Wording) -> Pair:
        return Pair(str(question.answer), reply)

    def metrics(self, questions: Sequence[Question]) -> list[Metric]:
        return [pooled(measure, questions, measure) for measure in MEASURES]

    def read_replies(self, path: Path, questions: Sequence[Question]) -> dict[str, Reply]:
        return read_predictions(path)

    def write_results(
        self, path: Path, results: Sequence[Result], model: str, protocol: Protocol, data: Path
    ) -> list[Path]:
        return write_result_files(path, results, model, list(protocol.judges))
