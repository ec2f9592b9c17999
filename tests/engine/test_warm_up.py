import subprocess
import sys

SCRIPT = """
import sys
import numba
import ensembles

def compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("ensembles")]
    values = [value for module in modules for value in vars(module).values()]
    kernels = [value for value in values if isinstance(value, numba.core.dispatcher.Dispatcher)]
    return {(kernel.__name__, str(signature)) for kernel in kernels for signature in kernel.signatures}

ensembles.warm_up()
warm = compiled()
table = {"x": list(range(90)), "c": [f"c{i % 20}" for i in range(90)], "y": [i % 3 for i in range(90)]}
for learner in ensembles.LEARNERS:
    example = learner.model_config["json_schema_extra"]["examples"][0]
    for task in learner.tasks - {"density"} or learner.tasks:
        target = None if task == "density" else "y"
        predictor = ensembles.train(table, target=target, task=task, learner=example, time_limit=0.05)
        predictor.predict(table, interval=target and 0.5)
        predictor.explain([predictor.inputs.example])
print(sorted(compiled() - warm))
"""


def test_nothing_is_left_to_compile_after_the_warm_up():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
