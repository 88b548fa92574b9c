import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from river import compose

import online_tk as tk
from online_tk import InputError, Tree
from online_tk.kernels import RBF, Linear, SentenceVectors


class Encoder:
    """Like a sentence-transformers model: callable, but it is `encode` that takes texts."""

    def __init__(self):
        self.batches = []

    def __call__(self, features):
        raise AssertionError("not for texts")

    def encode(self, texts):
        self.batches.append(texts)
        return np.array([[len(text), text.count(" ")] for text in texts], np.float32)


def test_adds_a_unit_vector_to_a_copy():
    x = {"text": "a b ", "id": "7"}
    result = SentenceVectors(lambda text: [3e200, 4e200], into="meaning").transform_one(x)
    assert result["meaning"] == pytest.approx([0.6, 0.8])
    assert x == {"text": "a b ", "id": "7"} and result.items() >= x.items()
    assert Linear()(result, result) == pytest.approx(1)


@pytest.mark.parametrize("x", ["a cat", {"title": "a cat"}, Tree.parse("(NP (D a) (N cat))")])
def test_finds_the_text(x):
    encoder = Encoder()
    SentenceVectors(encoder).transform_one(x)
    assert encoder.batches == [["a cat"]]


def test_absent_text_and_zero_vectors():
    embed = SentenceVectors(Encoder())
    assert embed.transform_one({"text": None})["vector"] is None
    assert embed.transform_one({"text": ""})["vector"].tolist() == [0, 0]


def test_a_repeated_text_is_encoded_once_and_memory_is_bounded():
    encoder = Encoder()
    embed = SentenceVectors(encoder)
    for step in range(1100):
        embed.transform_one({"text": f"text {step}"})
        embed.transform_one({"text": f"text {step}"})
    assert len(encoder.batches) == 1100
    embed.transform_many(["text 1099", "text 76", "text 75"])
    assert encoder.batches[1100:] == [["text 75"]]


def test_batches():
    encoder = Encoder()
    embed = SentenceVectors(encoder, batch_size=2, normalize=False)
    xs = [{"text": text} for text in ["a b", "a", None, "a b", "ab"]]
    vectors = [x["vector"] for x in embed.transform_many(xs)]
    assert encoder.batches == [["a", "ab"], ["a b"]]
    assert [v if v is None else list(v) for v in vectors] == [[3, 1], [1, 0], None, [3, 1], [2, 0]]
    frame = embed.transform_many(pd.DataFrame(xs, index=list("vwxyz")))
    assert frame.loc["z", "vector"].tolist() == [2, 0] and frame.loc["x", "vector"] is None


def test_a_frame_of_another_library_comes_back_as_such():
    arrow = pytest.importorskip("pyarrow")
    table = SentenceVectors(Encoder(), normalize=False).transform_many(
        arrow.table({"text": ["a b", None]})
    )
    assert table.to_pydict() == {"text": ["a b", None], "vector": [[3, 1], None]}


def test_a_pipeline_learns_a_batch():
    pipeline = SentenceVectors(Encoder()) | tk.OnlineSVM(RBF(50, on="vector"))
    pipeline.learn_many(pd.DataFrame({"text": ["a b c", "abc"]}), pd.Series(["spaced", "solid"]))
    assert pipeline.predict_one({"text": "x y z"}) == "spaced"


def test_copies_share_the_encoder():
    encoder = Encoder()
    embed = SentenceVectors(encoder, on="title")
    pipeline = compose.Pipeline(embed).clone()
    for other in (embed.clone(), copy.deepcopy(embed), pipeline["SentenceVectors"]):
        assert other is not embed and other.encoder is encoder and other.on == "title"
    assert embed.clone({"into": "v"}).into == "v"
    embed.transform_one({"title": "a"})
    restored = pickle.loads(pickle.dumps(embed))
    assert restored.transform_one("a")["vector"].tolist() == [1, 0]
    assert restored.encoder.batches == [["a"], ["a"]]


@pytest.mark.parametrize("result", [None, 1.0, [], [math.nan], "text", [[1], [2]]])
def test_a_bad_vector_is_refused(result):
    with pytest.raises(InputError, match="not a vector of finite numbers"):
        SentenceVectors(lambda text: result).transform_one("a")


@pytest.mark.parametrize("x", [42, {"text": 42}, {"a": "x", "b": "y"}, {}])
def test_a_bad_example_is_refused(x):
    with pytest.raises(InputError, match="text"):
        SentenceVectors(Encoder()).transform_one(x)


def test_a_model_name_is_not_an_encoder():
    with pytest.raises(InputError, match="encoder must be"):
        SentenceVectors("all-MiniLM-L6-v2")


def test_as_a_learners_prepare(tmp_path):
    encoder = Encoder()
    model = tk.OnlineSVM(RBF(50, on="vector"), prepare=SentenceVectors(encoder))
    for text, label in [("a b c", "spaced"), ("abc", "solid")]:
        model.predict_one({"text": text})
        model.learn_one({"text": text}, label)
    assert encoder.batches == [["a b c"], ["abc"]]
    assert model.clone().prepare.encoder is encoder

    tk.save(model, tmp_path / "model.otk")
    with pytest.raises(InputError, match="encoder"):
        tk.load(tmp_path / "model.otk")
    loaded = tk.load(tmp_path / "model.otk", encoder=encoder)
    assert loaded.predict_many([{"text": "x y z"}, {"text": "wxyz"}]) == ["spaced", "solid"]
