"""The command line. Each command imports what it needs, so that `--help` is instant."""

import typer

from . import analysing, managing, operating, predicting, training
from .failures import reporting_failures

main = typer.Typer(
    help="Upload a table, train an ensemble, serve its predictions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_PANELS = {
    "Train and predict": (training.train, predicting.predict),
    "Understand": (analysing.evaluate, analysing.compare, analysing.explain, analysing.report),
    "Manage": (
        managing.models,
        managing.show,
        managing.promote,
        managing.download,
        managing.upload,
        managing.delete,
        managing.datasets,
        training.jobs,
        training.cancel,
    ),
}
for _operation in (operating.serve, operating.worker, operating.backup, operating.restore):
    main.command(rich_help_panel="Run the service")(_operation)
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        main.command(rich_help_panel=_panel)(reporting_failures(_command))
