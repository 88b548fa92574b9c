import json
import logging
import pickle
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from online_tk import InputError
from online_tk.kernels import SentenceEncoder

hub = pytest.importorskip("huggingface_hub")
onnxruntime = pytest.importorskip("onnxruntime")

MINILM = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["My card has not arrived.", "Where is my new card?", "It rains in Spain, on the plain."]


@pytest.fixture
def folder(encoder, tmp_path):
    (tmp_path / "onnx").mkdir()
    for name in ("onnx/model.onnx", "tokenizer.json"):
        (tmp_path / name).symlink_to(hub.try_to_load_from_cache(MINILM, name))
    return tmp_path


def write(folder, files):
    for name, settings in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(settings))


def modules(*names):
    return [{"type": f"models.{name}", "path": f"{i}_{name}"} for i, name in enumerate(names)]


def failure(status):
    """The error that the hub's client raises for a status that it does not expect."""
    error = hub.errors.LocalEntryNotFoundError("Please check your connection")
    error.__cause__ = OSError()
    error.__cause__.response = SimpleNamespace(status_code=status)
    return error


def answer_with(status, monkeypatch, for_names):
    cached = hub.try_to_load_from_cache

    def download(model, name, revision):
        raise failure(status if name in for_names else 404)

    def from_cache(model, name, revision):
        return None if name in for_names else cached(model, name, revision=revision)

    monkeypatch.setattr(hub, "hf_hub_download", download)
    monkeypatch.setattr(hub, "try_to_load_from_cache", from_cache)


def test_a_batch_gives_what_single_texts_do_and_like_texts_are_near(encoder):
    vectors = encoder.encode([*TEXTS, "", "word " * 5000])
    np.testing.assert_allclose(vectors[1], encoder.encode(TEXTS[1:2])[0], atol=1e-5)
    assert vectors[0] @ vectors[1] > 3 * abs(vectors[0] @ vectors[2])
    assert encoder.pooling == "mean"


def test_a_folder_is_pooled_as_it_prescribes(encoder, folder):
    write(folder, {"1_Pooling/config.json": {"pooling_mode_cls_token": True}})
    prescribed = SentenceEncoder(folder)
    assert prescribed.pooling == "cls"
    assert np.abs(prescribed.encode(TEXTS) - encoder.encode(TEXTS)).max() > 0.1
    for pooling in ("cls", "max", "last"):
        chosen = SentenceEncoder(folder, pooling=pooling)
        np.testing.assert_allclose(chosen.encode(TEXTS)[0], chosen.encode(TEXTS[:1])[0], atol=1e-4)


def test_a_copy_refuses_files_that_have_changed(folder):
    packed = pickle.dumps(SentenceEncoder(folder))
    assert len(packed) < 1000
    vocabulary = (folder / "tokenizer.json").read_bytes()
    (folder / "tokenizer.json").unlink()
    with pytest.raises(InputError, match=r"has no tokenizer\.json"):
        pickle.loads(packed)
    (folder / "tokenizer.json").write_bytes(vocabulary + b"\n")
    with pytest.raises(InputError, match="checksum differs"):
        pickle.loads(packed)


def test_a_download_is_announced_and_a_cached_file_is_not(encoder, monkeypatch, caplog, tmp_path):
    packed = pickle.dumps(encoder)
    with caplog.at_level(logging.WARNING, "online_tk"):
        pickle.loads(packed)
        assert not caplog.messages
        cached = hub.try_to_load_from_cache
        monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *args, **options: None)
        monkeypatch.setattr(hub, "hf_hub_download", cached)
        pickle.loads(packed)
    assert "downloading onnx/model.onnx" in caplog.messages[0]


def test_weights_that_are_not_a_graph_are_refused(folder):
    shutil.copy(folder / "tokenizer.json", folder / "bad.onnx")
    with pytest.raises(InputError, match="cannot be loaded"):
        SentenceEncoder(folder, weights="bad.onnx")


def test_the_settings_of_newer_models_are_read(folder):
    plain = SentenceEncoder(folder, max_tokens=12, truncate=True, pooling="last")
    expected = plain.encode([f"query: {text}" for text in TEXTS])
    prompts = {"prompts": {"q": "query: ", "d": "passage: "}, "default_prompt_name": "q"}
    write(
        folder,
        {
            "modules.json": modules("Transformer", "Pooling", "Normalize"),
            "1_Pooling/config.json": {"pooling_mode": "lasttoken"},
            "tokenizer_config.json": {"model_max_length": 12},
            "config.json": {"max_position_embeddings": 512},
            "config_sentence_transformers.json": prompts,
        },
    )
    encoder = SentenceEncoder(folder, truncate=True)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    for copy in (encoder, encoder.clone(), pickle.loads(pickle.dumps(encoder))):
        np.testing.assert_allclose(copy.encode(TEXTS), expected, atol=1e-5)
    write(folder, {"modules.json": modules("Transformer", "Pooling", "Dense")})
    with pytest.raises(InputError, match="a step 'Dense'"):
        SentenceEncoder(folder)


def test_all_of_a_long_text_counts(folder):
    halves = ["my new card is lost", "it rains in old spain"]
    encoder = SentenceEncoder(folder, max_tokens=9, prompt="query: ")
    (whole,) = encoder.encode([" ".join(halves)])
    np.testing.assert_allclose(whole, encoder.encode(halves).mean(axis=0), atol=1e-5)


def test_an_encoder_from_format_2_still_cuts_and_does_not_scale(encoder):
    names = ("model", "weights", "pooling", "max_tokens", "revision", "fingerprint")
    old = SentenceEncoder.__loaded__({name: getattr(encoder, name) for name in names}, None)
    cut, other = old.clone().encode(["word " * 300 + end for end in ("cats", "taxes")])
    assert np.array_equal(cut, other) and np.linalg.norm(cut) > 2


def test_a_folder_gives_what_the_same_model_on_the_hub_gives(encoder, folder):
    shutil.copy(hub.try_to_load_from_cache(MINILM, "config.json"), folder)
    texts = [*TEXTS, " ".join(TEXTS * 10)]
    assert np.array_equal(SentenceEncoder(folder).encode(texts), encoder.encode(texts))


def test_a_hub_that_fails_is_not_taken_for_a_missing_file(encoder, monkeypatch):
    answer_with(503, monkeypatch, ["1_Pooling/config.json"])
    with pytest.raises(InputError, match=r"1_Pooling/config\.json could not be had.*503"):
        SentenceEncoder(MINILM)


def test_a_model_without_onnx_is_told_so(encoder, monkeypatch):
    answer_with(404, monkeypatch, ["onnx/model.onnx"])
    with pytest.raises(InputError, match=r"has no onnx/model\.onnx: name its ONNX file"):
        SentenceEncoder(MINILM)


def test_external_weights_are_fetched_and_fingerprinted(folder, monkeypatch):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(folder / "onnx/split.onnx")
    key = "session.optimized_model_external_initializers_file_name"
    options.add_session_config_entry(key, "split.data")
    onnxruntime.InferenceSession(folder / "onnx/model.onnx", options)
    expected = SentenceEncoder(folder).encode(TEXTS)

    def download(model, name, revision):
        """As in the hub's cache, a file is a link to a blob."""
        link = folder / "cache/snapshots/commit" / name
        if not (folder / name).exists():
            raise failure(404)
        if not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(folder / name)
        return str(link)

    monkeypatch.setattr(hub, "hf_hub_download", download)
    encoder = SentenceEncoder("local/split", weights="onnx/split.onnx")
    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-5)
    packed = pickle.dumps(encoder)
    with (folder / "onnx/split.data").open("ab") as file:
        file.write(b"more")
    with pytest.raises(InputError, match="checksum differs"):
        pickle.loads(packed)
