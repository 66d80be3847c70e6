"""Writes a GGUF file of a tiny Llama with random weights. It knows nothing, but a server can run it."""

import random
import struct
from pathlib import Path

WIDTH, HEADS, HIDDEN, ALIGNMENT = 32, 2, 64, 32
UINT32, INT32, FLOAT32, BOOL, STRING, ARRAY = 4, 5, 6, 7, 8, 9
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE = 1, 2, 3, 4, 6

TOKENS = {
    "<unk>": UNKNOWN,
    "<s>": CONTROL,
    "<|im_end|>": CONTROL,
    "<|im_start|>": CONTROL,
    "<tool_call>": USER_DEFINED,
    "</tool_call>": USER_DEFINED,
    "<tool_call>\n{": USER_DEFINED,  # Opens a call in one step.
    **{f"<0x{byte:02X}>": BYTE for byte in range(256)},
    **dict.fromkeys(["\u2581", *map(chr, range(33, 127))], NORMAL),
}
END, CALL = (list(TOKENS).index(token) for token in ("<|im_end|>", "<tool_call>\n{"))

TEMPLATE = r"""
{%- if tools %}{{ '<|im_start|>system\n' + tools | tojson + '<|im_end|>\n' }}{% endif %}
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\n' + (message.content or '') }}
  {%- for call in message.tool_calls or [] %}
    {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' }}
    {{- call.function.arguments | tojson + '}\n</tool_call>' }}
  {%- endfor %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"""

Value = int | float | str | list[int] | list[float] | list[str]


def encode(value: Value) -> tuple[int, bytes]:
    if isinstance(value, list):
        kind = INT32 if isinstance(value[0], int) else encode(value[0])[0]
        return ARRAY, struct.pack("<IQ", kind, len(value)) + b"".join(encode(item)[1] for item in value)
    if isinstance(value, bool):
        return BOOL, bytes([value])
    if isinstance(value, str):
        return STRING, struct.pack("<Q", len(value.encode())) + value.encode()
    return (
        (UINT32, struct.pack("<I", value)) if isinstance(value, int) else (FLOAT32, struct.pack("<f", value))
    )


def write_model(file: Path) -> None:
    settings: dict[str, Value] = {
        "general.architecture": "llama",
        "llama.context_length": 16384,
        "llama.embedding_length": WIDTH,
        "llama.block_count": 1,
        "llama.feed_forward_length": HIDDEN,
        "llama.attention.head_count": HEADS,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": list(TOKENS),
        "tokenizer.ggml.scores": [0.0] * len(TOKENS),
        "tokenizer.ggml.token_type": list(TOKENS.values()),
        "tokenizer.ggml.eos_token_id": END,
        "tokenizer.ggml.add_space_prefix": False,
        "tokenizer.chat_template": TEMPLATE,
    }
    shapes = {
        **dict.fromkeys(["token_embd", "output"], [WIDTH, len(TOKENS)]),
        **dict.fromkeys(["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"], [WIDTH]),
        **{f"blk.0.attn_{part}": [WIDTH, WIDTH] for part in ("q", "k", "v", "output")},
        **dict.fromkeys(["blk.0.ffn_gate", "blk.0.ffn_up"], [WIDTH, HIDDEN]),
        "blk.0.ffn_down": [HIDDEN, WIDTH],
    }
    head = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(settings))
    for key, value in settings.items():
        kind, data = encode(value)
        head += encode(key)[1] + struct.pack("<I", kind) + data
    weights = b""  # Every row fills whole units of the alignment, so no tensor needs padding.
    dice = random.Random(1)
    for name, shape in shapes.items():
        head += encode(f"{name}.weight")[1] + struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(weights)
        )
        count = shape[0] * (shape[1] if len(shape) > 1 else 1)
        weights += struct.pack(f"<{count}f", *(dice.gauss(0, 0.1) for _ in range(count)))
    file.write_bytes(head + bytes(-len(head) % ALIGNMENT) + weights)
