"""From a request to a transformers model's inputs. Evaluation and training both go through here."""

from functools import partial
from typing import Any

from jinja2 import TemplateError

from crosslens.core import Content, Generation, Image, Request, StopError, VideoContent
from crosslens.models.local.checkpoint import tiling_switches, tokenizer_of
from crosslens.models.local.replies import close_thinking
from crosslens.models.local.videos import decode_video, describe_video

Turn = dict[str, Any]


def chat_messages(processor: Any, request: Request) -> list[Turn]:
    """Return the conversation up to the reply, with its images and videos opened."""
    if request.frames and tokenizer_of(processor) is processor:
        raise StopError("This model reads only text. Use it as a judge, or with --blind.")
    first, *later = request.messages
    parts, system = list(first.content), []
    if request.system and _keeps_system_line(processor):
        system = [_message(processor, "system", [request.system])]
    elif request.system:
        parts.insert(0, f"{request.system}\n\n")
    turns = [_message(processor, turn.role, list(turn.content)) for turn in later]
    return [*system, _message(processor, first.role, parts), *turns]


def model_inputs(processor: Any, request: Request) -> dict[str, Any]:
    """Return tensors for a batch of one, on the CPU, ending where the reply begins."""
    variables = _template_variables(request.generation)
    if tokenizer_of(processor) is not processor:
        variables["processor_kwargs"] = {"return_tensors": "pt", **tiling_switches(processor)}
    if request.videos and "processor_kwargs" in variables:
        metadata = [describe_video(processor, video) for video in request.videos]
        variables["processor_kwargs"] |= {"video_metadata": metadata, "do_sample_frames": False}
    # "<image>" in a question stays text. Asked for only then, since not every processor can.
    text, added = (
        (request.system or "") + request.text,
        tokenizer_of(processor).added_tokens_decoder.values(),
    )
    if any(token.special and token.content in text for token in added):
        variables["sanitize_control_tokens"] = True
    inputs = processor.apply_chat_template(
        chat_messages(processor, request),
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        **variables,
    )
    return dict(inputs)


def reply_tokens(processor: Any, reply: str, settings: Generation, ends: list[int]) -> list[int]:
    """Return what the model has to generate after `model_inputs` to give this reply and stop."""
    tokenizer, variables = tokenizer_of(processor), _template_variables(settings)
    turns = [_message(processor, "user", ["Hello."]), _message(processor, "assistant", ["REPLY"])]
    render = partial(processor.apply_chat_template, tokenize=False, **variables)
    before, _, after = render(turns).rpartition("REPLY")
    prompt = render(turns[:1], add_generation_prompt=True)
    lead = before[len(prompt) :] if before.startswith(prompt) else ""  # such as a space
    lead += close_thinking(tokenizer, prompt + lead)  # or the reply would be taken for thinking
    encode = partial(tokenizer.encode, add_special_tokens=False)
    if any(token in reply for token in tokenizer.all_special_tokens):
        tokens = encode(lead) + encode(reply, split_special_tokens=True)
    else:
        tokens = encode(lead + reply)
    return [*tokens, next((token for token in encode(after) if token in ends), ends[0])]


def takes_video(processor: Any) -> bool:
    """Tell whether it has a video processor, and a chat template that shows a video."""
    if not getattr(processor, "video_processor", None):
        return False
    text, video = {"type": "text", "text": "Hello."}, {"type": "video"}
    render = partial(processor.apply_chat_template, tokenize=False)
    try:
        shown, plain = (render([{"role": "user", "content": c}]) for c in ([video, text], [text]))
    except TemplateError:
        return False
    return bool(shown.split() != plain.split())


def _template_variables(settings: Generation) -> dict[str, Any]:
    variables = dict(settings.extra.get("chat_template_kwargs") or {})
    if settings.reasoning_effort:
        variables["reasoning_effort"] = settings.reasoning_effort
    return variables


def _message(processor: Any, role: str, parts: list[Any]) -> Turn:
    if tokenizer_of(processor) is processor:
        return {"role": role, "content": "".join(parts)}
    return {"role": role, "content": [_open_part(processor, part) for part in parts]}


def _open_part(processor: Any, part: Content) -> dict[str, Any]:
    match part:
        case str():
            return {"type": "text", "text": part}
        case Image():
            return {"type": "image", "image": part.open()}
        case VideoContent():
            return {"type": "video", "video": decode_video(processor, part)}


def _keeps_system_line(processor: Any) -> bool:
    """Some templates refuse a system message, and some leave it out without a word."""
    line = "A system line."
    messages = [_message(processor, "system", [line]), _message(processor, "user", ["Hello."])]
    try:
        return line in processor.apply_chat_template(messages, tokenize=False)
    except TemplateError:
        return False
