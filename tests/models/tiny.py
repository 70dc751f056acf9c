"""Checkpoints of real architectures with a few thousand random weights, built with no download."""

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPECIAL = [
    "<pad>", "<end>", "<image>", "<video>", "<open>", "<close>",
    "<fake_token_around_image>", "<global-img>", "<end_of_utterance>",
]  # fmt: skip
IMAGE, VIDEO, OPEN, CLOSE = range(2, 6)
CONTEXT = 1024


def template(image="<image>", system=True, video=""):
    return (
        "{% for m in messages if m.role != 'system' or " + str(system) + " %}{{ m.role }}: "
        "{% if m.content is string %}{{ m.content }}{% else %}{% for p in m.content %}"
        "{{ '" + image + "' if p.type == 'image' else '" + video + "' if p.type == 'video' "
        "else p.text }}{% endfor %}{% endif %}<end>"
        "{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
    )


def tokenizer(**named):
    tokens = SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet())
    bytewise = Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    bytewise.add_special_tokens(SPECIAL)
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=bytewise, pad_token="<pad>", eos_token="<end>", **named
    )


# Large weights make every pixel and position matter to the reply.
SHAPE = {"hidden_size": 32, "intermediate_size": 32, "initializer_range": 0.4}
TEXT = SHAPE | {
    "vocab_size": 265, "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1,
    "head_dim": 16, "max_position_embeddings": CONTEXT, "pad_token_id": 0, "eos_token_id": 1,
    "bos_token_id": None,
}  # fmt: skip
SLIDING = TEXT | {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 24}
VISION = SHAPE | {
    "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "patch_size": 8,
}  # fmt: skip
SQUARE = {"height": 32, "width": 32}


def _smol(kind):
    name = {"smolvlm": "SmolVLM", "idefics3": "Idefics3"}[kind]
    images = getattr(tf, f"{name}ImageProcessor")(
        size={"longest_edge": 64}, max_image_size={"longest_edge": 32}
    )
    side = {"longest_edge": 32}
    videos = tf.SmolVLMVideoProcessor(size=side, max_image_size=side)
    video = {"video_processor": videos} if kind == "smolvlm" else {}
    processor = getattr(tf, f"{name}Processor")(
        images, tokenizer(), image_seq_len=4, chat_template=template(), **video
    )
    text = TEXT | {"model_type": "llama"}
    return processor, {"text_config": text, "vision_config": VISION, "pad_token_id": 0}


def _qwen(kind):
    family = "Qwen2VL" if kind == "qwen2_vl" else "Qwen2_5_VL" if "2" in kind else "Qwen3VL"
    names = {"image_token": "<image>", "video_token": "<video>"}
    sizes = {"patch_size": 8, "size": {"shortest_edge": 256, "longest_edge": 4096}}
    videos = tf.Qwen3VLVideoProcessor if family == "Qwen3VL" else tf.Qwen2VLVideoProcessor
    processor = getattr(tf, f"{family}Processor")(
        tf.Qwen2VLImageProcessor(**sizes),
        tokenizer(**names),
        videos(**sizes),
        chat_template=template("<open><image><close>", video="<open><video><close>"),
    )
    rope = {"rope_type": "default", "mrope_section": [4, 2, 2], "partial_rotary_factor": 1.0}
    text = TEXT | {"rope_parameters": rope}
    vision = SHAPE | {"depth": 2, "num_heads": 2, "patch_size": 8, "out_hidden_size": 32}
    vision |= {"embed_dim": 32, "deepstack_visual_indexes": [0], "num_position_embeddings": 16}
    if "moe" in kind:
        text |= {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 16}
    if "3_5" in kind:
        text |= {"layer_types": ["linear_attention", "full_attention"]}
        text |= {"linear_num_key_heads": 1, "linear_num_value_heads": 1}
    ids = {"video_token_id": VIDEO, "vision_start_token_id": OPEN, "vision_end_token_id": CLOSE}
    return processor, {"text_config": text, "vision_config": vision, **ids}


def _gemma3(kind):
    processor = tf.Gemma3Processor(
        tf.Gemma3ImageProcessor(size=SQUARE),
        tokenizer(boi_token="<open>", eoi_token="<close>", image_token="<image>"),
        template("<open>"),
        image_seq_length=4,
    )
    return processor, {"text_config": SLIDING, "vision_config": VISION, "mm_tokens_per_image": 4}


def _gemma4(kind):
    audio = {"audio_token": "<global-img>", "boa_token": "<open>", "eoa_token": "<close>"}
    sizes = {"patch_size": 4, "pooling_kernel_size": 2, "max_soft_tokens": 70}
    processor = tf.Gemma4Processor(
        tf.Gemma4AudioFeatureExtractor(),
        tf.Gemma4ImageProcessor(**sizes),
        tokenizer(boi_token="<open>", eoi_token="<close>", image_token="<image>", **audio),
        tf.Gemma4VideoProcessor(**sizes),
        template(video="<|video|>"),
    )
    text = SLIDING | {"vocab_size": 266, "vocab_size_per_layer_input": 266}
    vision = SHAPE | {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
    vision |= {"head_dim": 16, "patch_size": 4, "pooling_kernel_size": 2}
    vision |= {"position_embedding_size": 64}
    ids = {"video_token_id": processor.video_token_id}
    return processor, {"text_config": text, "vision_config": vision, **ids}


def _internvl(kind):
    names = {"start_image_token": "<open>", "end_image_token": "<close>", "video_token": "<video>"}
    processor = tf.InternVLProcessor(
        tf.GotOcr2ImageProcessor(size=SQUARE),
        tokenizer(context_image_token="<image>", **names),
        tf.InternVLVideoProcessor(size=SQUARE),
        image_seq_length=4,
        chat_template=template(video="<video>"),
    )
    return processor, {"text_config": TEXT | {"model_type": "qwen2"}, "vision_config": VISION}


def _llava(kind):
    processor = tf.LlavaProcessor(
        tf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=SQUARE),
        tokenizer(),
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template(system=False),
    )
    vision = VISION | {"model_type": "clip_vision_model"}
    return processor, {"text_config": TEXT | {"model_type": "llama"}, "vision_config": vision}


def save_checkpoint(folder, kind):
    """`kind` is a `model_type`; "llama" reads only text."""
    torch.manual_seed(0)
    if kind == "llama":
        processor, model = (
            tokenizer(chat_template=template()),
            tf.LlamaForCausalLM(tf.LlamaConfig(**TEXT)),
        )
    else:
        others = {"smolvlm": _smol, "idefics3": _smol, "gemma3": _gemma3, "internvl": _internvl}
        processor, fields = (others | {"llava": _llava, "gemma4": _gemma4}).get(kind, _qwen)(kind)
        config = tf.AutoConfig.for_model(
            kind, image_token_id=IMAGE, tie_word_embeddings=False, **fields
        )
        model = tf.AutoModelForImageTextToText.from_config(config)
    for weights in model.parameters():
        if weights.ndim > 1:  # some projections start as zeros
            torch.nn.init.normal_(weights, std=0.3)
    processor.save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder)
