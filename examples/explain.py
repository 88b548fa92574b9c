"""See what a model has learned and why it answers as it does, then compile it to fragments.

It needs no download: the questions are synthetic, from a grammar inside the package.
"""

import argparse

from river import linear_model, optim

import online_tk as tk

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="learn from fewer questions")
size = 300 if parser.parse_args().quick else 3000

questions = list(tk.datasets.Questions(seed=0).take(size + 500))
train, test = questions[:size], questions[size:]


def report(name, model):
    right = sum(model.predict_one(x) == y for x, y in test)
    print(f"{right / len(test):6.1%}  {name}")


model = tk.OnlineSVM(tk.kernels.SST())
for x, y in train:
    model.learn_one(x, y)

for label in sorted(model.classes):
    print(f"{label:>7}:", *(fragment for fragment, _ in model.top_fragments(label, 3)))
print(f"\n{model.debug_one(test[0][0], n=3)}\n")

report(f"the kernel model, with {len(model.support):,} supports", model)
linear = model.linearize(500)
report("its 500 heaviest fragments", linear)
linear.refit(train)
report("the same, refitted", linear)

pipeline = linear.features | linear_model.SoftmaxRegression(optim.AdaGrad(0.5))
for x, y in train:
    pipeline.learn_one(x, y)
report("the same, as features for River's softmax regression", pipeline)
