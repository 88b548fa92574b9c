import json
import logging
import pickle
import shutil

import numpy as np
import pytest

from online_tk import InputError
from online_tk.kernels import SentenceEncoder

hub = pytest.importorskip("huggingface_hub")
pytest.importorskip("onnxruntime")

MINILM = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["My card has not arrived.", "Where is my new card?", "It rains in Spain, on the plain."]


@pytest.fixture
def folder(encoder, tmp_path):
    (tmp_path / "onnx").mkdir()
    for name in ("onnx/model.onnx", "tokenizer.json"):
        (tmp_path / name).symlink_to(hub.try_to_load_from_cache(MINILM, name))
    return tmp_path


def test_a_batch_gives_what_single_texts_do_and_like_texts_are_near(encoder):
    vectors = encoder.encode([*TEXTS, "", "word " * 5000])
    np.testing.assert_allclose(vectors[1], encoder.encode(TEXTS[1:2])[0], atol=1e-5)
    assert vectors[0] @ vectors[1] > 3 * abs(vectors[0] @ vectors[2])
    assert encoder.pooling == "mean"


def test_a_folder_is_pooled_as_it_prescribes(encoder, folder):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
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
