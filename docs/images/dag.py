"""Draw dag.svg: the supports of a perceptron that has learned two questions."""

from pathlib import Path

import online_tk as tk


def picture() -> str:
    model = tk.KernelPerceptron(tk.kernels.SST())
    model.learn_one("(S (WP who) (VP (VBD built) (NP (DT the) (NN bridge))))", "person")
    model.learn_one("(S (WRB where) (VP (VBZ is) (NP (DT the) (NN bridge))))", "place")
    return model.support._repr_svg_()


if __name__ == "__main__":
    Path(__file__).with_suffix(".svg").write_text(picture() + "\n", encoding="utf-8")
