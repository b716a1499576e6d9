"""Writes a language model of a few hundred kilobytes, with random weights, that llama.cpp can run."""

import sys

import gguf
import numpy

WIDTH, HIDDEN, HEADS = 64, 128, 4

tokens = [(b"<unk>", gguf.TokenType.UNKNOWN)]
tokens += [(text, gguf.TokenType.CONTROL) for text in (b"<s>", b"</s>")]
tokens += [(b"<0x%02X>" % byte, gguf.TokenType.BYTE) for byte in range(256)]

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(256)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(HIDDEN)
writer.add_block_count(1)
writer.add_head_count(HEADS)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_tokenizer_model("llama")
writer.add_token_list([text for text, _ in tokens])
writer.add_token_types([kind for _, kind in tokens])
writer.add_token_scores([0.0] * len(tokens))

random = numpy.random.default_rng(0)
shapes = {
    "token_embd": (len(tokens), WIDTH),
    **dict.fromkeys(["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"], (WIDTH,)),
    **dict.fromkeys(["blk.0.attn_q", "blk.0.attn_k", "blk.0.attn_v", "blk.0.attn_output"], (WIDTH, WIDTH)),
    **dict.fromkeys(["blk.0.ffn_gate", "blk.0.ffn_up"], (HIDDEN, WIDTH)),
    "blk.0.ffn_down": (WIDTH, HIDDEN),
}
for name, shape in shapes.items():
    writer.add_tensor(f"{name}.weight", random.standard_normal(shape, dtype=numpy.float32) / 10)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
