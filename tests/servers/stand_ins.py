"""Write the small models that the real servers load: `python stand_ins.py FOLDER`.

vLLM's front end needs only a processor. llama.cpp and Ollama get SmolVLM2 as GGUF, with projectors
for images of 128 and 256 px in the place of its 512, which are quicker and see less. Ollama's has
only one of the 12 layers, since it encodes on several threads, and crawls where cores are busy.
"""

import json
import re
import sys
from pathlib import Path

import gguf
import numpy as np
import transformers as tf
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
PARTS = ("model.vision_model", "model.connector")
SPECIAL = [
    "<|endoftext|>",
    "<|im_start|>",
    "<|im_end|>",
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
    "<|video_pad|>",
]
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}"
    "{% else %}<|vision_start|><|{{ part.type }}_pad|><|vision_end|>{% endif %}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)


def pool_positions(table: np.ndarray, patches_a_side: int) -> np.ndarray:
    factor = int(len(table) ** 0.5) // patches_a_side
    return (
        table.reshape(patches_a_side, factor, patches_a_side, factor, -1)
        .mean((1, 3))
        .reshape(patches_a_side**2, -1)
    )


def interleave_rotary_halves(tensor: np.ndarray, heads: int) -> np.ndarray:
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_language_model(path: Path, source: Path, config: dict, weights: dict) -> None:
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)

    tokenizer = json.loads((source / "tokenizer.json").read_text())
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | special
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(
        [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(ids["<|im_start|>"])
    writer.add_eos_token_id(ids["<end_of_utterance>"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(
        json.loads((source / "chat_template.json").read_text())["chat_template"]
    )

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in weights.items():
        if not name.startswith(PARTS):
            if "q_proj" in name or "k_proj" in name:
                tensor = interleave_rotary_halves(tensor, heads if "q_proj" in name else kv_heads)
            name = names.get_name(name.replace("text_model.", ""), try_suffixes=(".weight",))
            writer.add_tensor(name, tensor)
    finish(writer)


def write_projector(path: Path, config: dict, weights: dict, side: int, layers: int) -> None:
    vision = config["vision_config"]
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_type("mmproj")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_image_size(side)
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(vision.get("intermediate_size", 3072))
    writer.add_vision_block_count(layers)
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(vision.get("layer_norm_eps", 1e-6))
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    writer.add_vision_use_gelu(True)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, layers)
    for name, tensor in weights.items():
        layer = re.search(r"layers\.(\d+)", name)
        if name.startswith(PARTS) and not (layer and int(layer[1]) >= layers):
            if "position" in name:
                tensor = pool_positions(tensor, side // vision["patch_size"])
            name = names.get_name(name, try_suffixes=(".weight", ".bias"))
            writer.add_tensor(name, tensor)
    finish(writer)


def write_qwen(folder: Path) -> None:
    """Qwen3-VL's real patch geometry, a byte tokenizer and no weights."""
    ids = {
        token: n for n, token in enumerate(SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet()))
    }
    bytewise = Tokenizer(models.BPE(ids, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    bytewise.add_special_tokens(SPECIAL)
    tokenizer = tf.PreTrainedTokenizerFast(
        tokenizer_object=bytewise, pad_token="<|endoftext|>", eos_token="<|im_end|>"
    )
    images = tf.Qwen2VLImageProcessor(
        patch_size=16, size={"shortest_edge": 65_536, "longest_edge": 16_777_216}
    )
    videos = tf.Qwen3VLVideoProcessor(size={"shortest_edge": 4_096, "longest_edge": 25_165_824})
    tf.Qwen3VLProcessor(images, tokenizer, videos, chat_template=TEMPLATE).save_pretrained(folder)
    tf.Qwen3VLConfig(
        architectures=["Qwen3VLForConditionalGeneration"],
        text_config={"vocab_size": len(ids), "max_position_embeddings": 65_536},
        image_token_id=ids["<|image_pad|>"],
        video_token_id=ids["<|video_pad|>"],
        vision_start_token_id=ids["<|vision_start|>"],
        vision_end_token_id=ids["<|vision_end|>"],
        dtype="bfloat16",
    ).save_pretrained(folder)


if __name__ == "__main__":
    out = Path(sys.argv[1])
    write_qwen(out / "qwen")
    source = Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"]))
    (out / "smolvlm").unlink(missing_ok=True)
    (out / "smolvlm").symlink_to(source)
    config = json.loads((source / "config.json").read_text())
    weights = load_file(source / "model.safetensors")
    write_language_model(out / "model.gguf", source, config["text_config"], weights)
    for name, side, layers in (("128", 128, 12), ("256", 256, 12), ("blind", 128, 1)):
        write_projector(out / f"mmproj-{name}.gguf", config, weights, side, layers)
