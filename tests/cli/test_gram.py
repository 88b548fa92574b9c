from pathlib import Path

import numpy as np
import pytest

import online_tk as tk

TRAIN, NEW = "streams/questions.trees", "streams/unlabelled.ptb"


def examples(path, **options):
    return [x for x, _ in tk.read(path, **options)]


def test_every_form_holds_the_kernels_values(cli):
    expected = tk.kernels.SST(lam=0.2).gram(examples(TRAIN), examples(NEW))
    words = ["gram", TRAIN, "--against", NEW, "--kernel", "sst(0.2)", "--threads", 2]
    assert np.array_equal(np.loadtxt(cli(*words).lines), expected)
    cli(*words, "-o", "k.csv")
    assert np.array_equal(np.loadtxt("k.csv", delimiter=","), expected)
    cli(*words, "-o", "k.npy")
    assert np.array_equal(np.load("k.npy"), expected)


def test_libsvm(cli):
    words = ["gram", "-", "--kernel", "st(lam=1, normalize=false)", "--to", "libsvm"]
    feed = "a\t(S (A x))\nb\t(T (A x))\n"
    assert cli(*words, "--positive", "a", stdin=feed).lines == [
        "+1 0:1 1:2.0 2:1.0",
        "-1 0:2 1:1.0 2:2.0",
    ]
    assert "line 1: LIBSVM's labels are numbers" in cli(*words, stdin=feed).error


def test_parses_get_the_views_that_the_kernel_names(cli):
    path = "streams/place.conll"
    found = np.loadtxt(cli("gram", path, "--kernel", "sst(on=grct) * ptk(on=loct)").lines)
    kernel = tk.kernels.SST(on="grct") * tk.kernels.PTK(on="loct")
    assert found == pytest.approx(kernel.gram(examples(path, view=["grct", "loct"])))


def test_an_old_matrix_is_kept_unless_replaced_whole(cli):
    Path("k.tsv").write_text("old")
    assert "--overwrite" in cli("gram", NEW, "-o", "k.tsv").error
    assert "line 2" in cli("gram", "-", "-o", "k.tsv", "--overwrite", stdin="(S a)\n(())\n").error
    assert Path("k.tsv").read_text() == "old"
    cli("gram", NEW, "-o", "k.tsv", "--overwrite")
    assert np.loadtxt("k.tsv").shape == (20, 20)
