"""The largest difference between `SentenceEncoder`'s vectors and sentence-transformers'.

Each public model is saved by that library, exported to ONNX, and then set to pool in each way.
It needs sentence-transformers, onnx and onnxscript beside the extra `encoder`.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import header, row
from online_tk.kernels import SentenceEncoder

MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]
POOLINGS = ["cls", "max", "lasttoken", "weightedmean", ["mean_sqrt_len_tokens", "cls"]]
TEXTS = ["My card has not arrived.", " Où est la gare ? 你好 😀\n", "", "The rain goes on. " * 150]


def export(name, folder):
    import torch
    from sentence_transformers import SentenceTransformer

    class Tokens(torch.nn.Module):
        def __init__(self, model):
            super().__init__()
            self.model = model

        def forward(self, input_ids, attention_mask):
            return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state

    model = SentenceTransformer(name, device="cpu")
    model.save(str(folder))
    (folder / "onnx").mkdir()
    example = torch.full((2, 9), 200), torch.ones((2, 9), dtype=torch.int64)
    torch.onnx.export(
        Tokens(model[0].auto_model).eval(),
        example,
        folder / "onnx/model.onnx",
        dynamic_shapes=[{0: "texts", 1: "tokens"}] * 2,
        verbose=False,
    )


def change(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def report(title, ours, theirs):
    from sentence_transformers import SentenceTransformer

    found = SentenceEncoder(ours, truncate=True).encode(TEXTS)
    expected = SentenceTransformer(str(theirs), device="cpu").encode(TEXTS)
    row(title, f"{np.abs(found - expected).max():.1e}")


def agreement():
    header("Model", "Largest difference")
    report("Xenova/all-MiniLM-L6-v2 from the hub", "Xenova/all-MiniLM-L6-v2", MODELS[0])
    for name in MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            export(name, folder)
            report(f"{name} as published", folder, name)
            for pooling in POOLINGS:
                change(folder / "1_Pooling/config.json", pooling_mode=pooling)
                report(f"  pooled by {pooling}", folder, folder)
            prompts = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
            change(folder / "config_sentence_transformers.json", **prompts)
            for pooled in (True, False):
                change(folder / "1_Pooling/config.json", pooling_mode="mean", include_prompt=pooled)
                report(f"  with a prompt, include_prompt={pooled}", folder, folder)


TABLES = [agreement]
