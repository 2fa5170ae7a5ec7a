"""Usage: granite.py WEIGHTS OUT. Converts ibm-granite/granite-4.0-350m for `ollama create -f OUT/Modelfile`.

Its configuration names a hybrid architecture, but every layer is plain attention, so it is written as `granite`.
"""

import ast
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from gguf import GGMLQuantizationType as Precision

HERE = Path(__file__).parent
ARCHITECTURE = "granite"
# GGUF's whole-number and real-number settings, and the keys of config.json that they come from.
SIZES = {
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "block_count": "num_hidden_layers",
    "feed_forward_length": "shared_intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
}
FACTORS = {
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
    "attention.scale": "attention_multiplier",
    "embedding_scale": "embedding_multiplier",
    "logit_scale": "logits_scaling",
    "residual_scale": "residual_multiplier",
    "rope.freq_base": "rope_theta",
}


def llama_layout(weights: Path, head_size: int) -> Iterator[tuple[str, np.ndarray]]:
    """The tensors as a Llama model names and orders them, which is what llama.cpp expects."""
    # A rotation pairs row i with row i + half in the download, and neighbouring rows in llama.cpp.
    paired = np.arange(head_size).reshape(2, -1).T.ravel()
    for name, stored in sorted(safetensors.deserialize((weights / "model.safetensors").read_bytes())):
        tensor = gguf.dequantize(np.frombuffer(stored["data"], np.uint8), Precision.BF16).reshape(stored["shape"])
        if "q_proj" in name or "k_proj" in name:
            yield name, np.concatenate([head[paired] for head in np.split(tensor, len(tensor) // head_size)])
        elif "input_linear" in name:
            gate, up = np.split(tensor, 2)
            yield name.replace("shared_mlp.input_linear", "mlp.gate_proj"), gate
            yield name.replace("shared_mlp.input_linear", "mlp.up_proj"), up
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), tensor


def add_tokens(writer: gguf.GGUFWriter, weights: Path) -> None:
    tokenizer = json.loads((weights / "tokenizer.json").read_text())
    by_id = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for token in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        by_id[token["id"]] = (token["content"], kind)
    texts, kinds = zip(*(by_id[number] for number in range(len(by_id))), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(weights, load_merges=True).add_to_gguf(writer)


def write_gguf(weights: Path, file: Path) -> None:
    config: dict[str, Any] = json.loads((weights / "config.json").read_text())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(file, ARCHITECTURE)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_rope_dimension_count(head_size)
    for setting, key in SIZES.items():
        writer.add_uint32(f"{ARCHITECTURE}.{setting}", config[key])
    for setting, key in FACTORS.items():
        writer.add_float32(f"{ARCHITECTURE}.{setting}", config[key])
    add_tokens(writer, weights)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, config["num_hidden_layers"])
    for name, tensor in llama_layout(weights, head_size):
        precision = Precision.Q8_0 if tensor.ndim == 2 else Precision.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(tensor, precision), raw_dtype=precision)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def modelfile(weights: Path) -> str:
    """granite.Modelfile, with the sentences that the model was trained on taken from its own template."""
    template = (weights / "chat_template.jinja").read_text()
    constants = dict(re.findall(r"set (\w+) = ('.+') *%}", template))
    return re.sub(r"@(\w+)@", lambda name: ast.literal_eval(constants[name[1]]), (HERE / "granite.Modelfile").read_text())


def main(weights: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    write_gguf(weights, out / "granite.gguf")
    (out / "Modelfile").write_text(modelfile(weights))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
