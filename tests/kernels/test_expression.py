import random
import re

import pytest

from online_tk import InputError, kernels
from online_tk.kernels import PTK, RBF, SST, Forest, Lexical, Linear, Polynomial, Sequence
from online_tk.kernels.expression import KERNELS, kernel_text, parse_kernel
from tests.kernel_list import SIMILARITY


@pytest.mark.parametrize(
    ("text", "kernel"),
    [
        (" PTK\n", PTK()),
        ("ptk()", PTK()),
        ("ptk(on=class) +\nptk(on='a\\b')", PTK(on="class") + PTK(on="a\\b")),
        ("cross_pair(stop_words=(the))", kernels.CrossPair(stop_words=["the"])),
        ("ptk(lambda=.5, max_length=None, normalize=False,)", PTK(0.5, normalize=False)),
        (
            "0.5*lexical(on=lct) + sst(on=grct) * poly(degree=3, on=bow)",
            0.5 * Lexical(SIMILARITY, on="lct") + SST(on="grct") * Polynomial(on="bow"),
        ),
        ("((1 + linear)/2)**3", ((1 + Linear()) / 2) ** 3),
        ("1/4 * rbf(1e-3)**2**2", 0.25 * RBF(0.001) ** 4),
        ("(ptk + 1) * 0", 0 * (PTK() + 1)),
        ("normalize(ptk + 2*sst)", (PTK() + 2 * SST()).normalized()),
        ("forest(sst + ptk, pairs=all, on=trees)", Forest(SST() + PTK(), pairs="all", on="trees")),
        ("sequence(over='characters', on=left.text)", Sequence(over="characters", on="left.text")),
        ("""rbf(on="it's (1)") + rbf(on=1)""", RBF(on="it's (1)") + RBF(on=1)),
        (
            "rbf(on='1') + rbf(on='none') + rbf(on=(é, -2))",
            sum(RBF(on=f) for f in ("1", "none", ("é", -2))),
        ),
    ],
)
def test_both_ways(text, kernel):
    assert parse_kernel(text, similarity=SIMILARITY) == kernel
    assert parse_kernel(kernel_text(kernel), similarity=SIMILARITY) == kernel


def test_the_default_field_goes_to_kernels_that_name_none():
    kernel = parse_kernel("ptk + linear(on=bow) + rbf(on=none) + forest(sst)", on="grct")
    assert kernel == PTK(on="grct") + Linear(on="bow") + RBF() + Forest(SST(), on="grct")


def test_every_kernel_has_a_name():
    public = [getattr(kernels, name) for name in kernels.__all__]
    wanted = {kind for kind in public if issubclass(kind, kernels.Kernel)} - {kernels.Kernel}
    assert set(KERNELS.values()) == wanted


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("", 1, "empty"),
        ("2 * 3", 1, "only a number"),
        ("sst + pkt", 7, "no kernel 'pkt'; did you mean ptk?"),
        ("sst ptk", 5, "invalid syntax"),
        ("sst - ptk", 7, "cannot be subtracted"),
        ("-1 * sst", 1, "negated"),
        ("sst^2", 4, "write a power with **"),
        ("sst ** 0.5", 8, "whole number"),
        ("2 ** sst", 6, "must be a number"),
        ("sst / 0", 7, "above 0"),
        ("sst // 2", 8, "the operators are"),
        ("1/0 * sst", 3, "not a finite number"),
        ("9**9**9 * sst", 4, "not a finite number"),
        ("1e999 * sst", 1, "too large"),
        ("(sst + ptk", 1, "never closed"),
        ("sst # + ptk", 5, "'#' has no meaning"),
        ("sst(**x)", 5, "no parameter '**'"),
        ("sst(on='a''b')", 8, "expected a value"),
        ("sst(mu=1)", 5, "sst has no parameter 'mu'; choose from lam, leaf_weight"),
        ("sst(0.1, lam=1)", 10, "lam is given twice"),
        ("sst(0.1, 1)", 10, "expected name=value"),
        ("sst(on='a)", 8, "quote is not closed"),
        ("1 + sst(lam=-1)", 5, "lam must be"),
        ("sst(normalize=no)", 1, "normalize must be True or False"),
        ("lexical", 1, "needs a word similarity"),
        ("lexical(similarity=x)", 9, "no parameter 'similarity'"),
        ("forest", 1, "needs a kernel"),
        ("__import__('os')", 1, "no kernel '__import__'"),
        ("sst \x1b[2J", 5, r"'\x1b' has no meaning"),
        ("(" * 5000, 201, "too many nested"),
        ("sst" + "**1" * 3000, 1, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_point_at_the_column(text, column, message):
    with pytest.raises(InputError, match=f"column {column}: .*{re.escape(message)}"):
        parse_kernel(text)


def test_length_is_limited():
    assert len(parse_kernel("+".join(["st"] * 1000)).kernels) == 1000
    with pytest.raises(InputError, match="10,000 characters"):
        parse_kernel("sst+" * 2500 + "sst")


def test_a_field_name_is_printed_as_text():
    assert kernel_text(Linear(on="\x1b[2J")) == r"linear(on='\x1b[2J')"


def test_fuzz():
    rng = random.Random(0)
    values = ["0", "2", ".5", "-1", "1e308", "true", "none", "x", "'a b'", "(a, b)", "()", "all"]
    keys = ["lam", "on", "normalize", "degree", "max_length", "pairs", "over", "stop_words"]

    def expression(depth):
        if not depth or rng.random() < 0.3:
            name = rng.choice([*KERNELS, "2", "0.5"])
            return (
                name if rng.random() < 0.7 else f"{name}({rng.choice(keys)}={rng.choice(values)})"
            )
        shape = rng.choice(["{}+{}", "{}*{}", "({})**2", "({})/4", "normalize({})", "forest({})"])
        return shape.format(expression(depth - 1), expression(depth - 1))

    parsed = 0
    for _ in range(3000):
        text = expression(3)
        if rng.random() < 0.4:
            cut = rng.randrange(len(text))
            text = text[:cut] + rng.choice(["", *"()*+,=.'\"\\e9²٣\0"]) + text[cut + 1 :]
        try:
            kernel = parse_kernel(text, similarity=SIMILARITY)
        except InputError as error:
            assert str(error).isprintable()
            assert 1 <= int(re.search(r"column (\d+)", str(error))[1]) <= len(text) + 1
        else:
            parsed += 1
            if text.isprintable():
                assert parse_kernel(kernel_text(kernel), similarity=SIMILARITY) == kernel, text
    assert 500 < parsed < 2500
