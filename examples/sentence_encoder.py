"""A sentence encoder for `tk.kernels.SentenceVectors` that needs no deep-learning framework.

pip install "online_tk[encoder]"
"""

from pathlib import Path

import numpy as np

MINILM = "Xenova/all-MiniLM-L6-v2"


class SentenceEncoder:
    """The mean of a transformer's token vectors, computed by ONNX Runtime.

    `model` is a folder with onnx/model.onnx and tokenizer.json, or the name of such a model on
    the Hugging Face hub, which is downloaded once. It raises OSError if neither can be had.
    """

    def __init__(self, model=MINILM, threads=1):
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(find(model, "onnx/model.onnx"), options)
        tokenizer = tokenizers.Tokenizer.from_file(find(model, "tokenizer.json"))
        tokenizer.padding = tokenizers.Padding()  # To a batch's longest text, not a fixed length.
        self.tokenizer = tokenizer.compile()

    def encode(self, texts):
        tokens = self.tokenizer.encode_batch(texts)
        mask = np.array([text.attention_mask for text in tokens], np.int64)
        known = {
            "input_ids": np.array([text.ids for text in tokens], np.int64),
            "token_type_ids": np.array([text.type_ids for text in tokens], np.int64),
            "attention_mask": mask,
        }
        inputs = {wanted.name: known[wanted.name] for wanted in self.session.get_inputs()}
        vectors = self.session.run(None, inputs)[0]
        return (vectors * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)


def find(model, name):
    """The path of one of the model's files."""
    if Path(model).is_dir():
        path = Path(model, name)
        if not path.is_file():
            raise FileNotFoundError(f"the folder {model} has no {name}")
        return str(path)

    import huggingface_hub

    try:
        return huggingface_hub.hf_hub_download(model, name)
    except ValueError as error:  # Not the form of a name.
        raise FileNotFoundError(f"{model} is neither a folder nor a model's name") from error
