import subprocess
import sys

# In a process of its own, where no other test has compiled anything.
SCRIPT = """
import gc
import numpy as np
import ensembles
from numba.core.dispatcher import Dispatcher

def compiled():
    kernels = [item for item in gc.get_objects() if isinstance(item, Dispatcher)]
    return {(kernel.__name__, str(signature)) for kernel in kernels for signature in kernel.signatures}

ensembles.warm_up()
warm = compiled()
rng = np.random.default_rng(0)
table = {"x": rng.normal(size=60), "c": [f"level {at % 20}" for at in range(60)], "y": np.arange(60) % 3}
for kind in ensembles.LEARNERS:
    for task in sorted(kind.tasks):
        learner = kind.model_config["json_schema_extra"]["examples"][0]
        target = None if task == "density" else "y"
        try:
            model = ensembles.train(table, target=target, task=task, learner=learner)
        except ensembles.InputError:
            continue
        for rows in (table, [model.inputs.example]):
            ensembles.Predictor.from_bytes(model.to_bytes()).predict(rows)
        model.explain([model.inputs.example])
print(len(warm), sorted(compiled() - warm))
"""


def test_nothing_is_compiled_after_warming_up():
    output = subprocess.run(
        [sys.executable, "-c", SCRIPT], check=True, stdout=subprocess.PIPE, text=True
    ).stdout
    n_warm, late = output.strip().split(" ", 1)
    assert int(n_warm) > 10
    assert late == "[]"
