"""`eosin COMMAND`: check the arguments, hand them to Fire, and turn errors into exit codes."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import eosin_tf
from eosin_tf.errors import UserError, describe_failure
from eosin_tf.progress import log
from eosin_tf.threads import limit_library_threads
from eosin_tf.tools.arguments import for_fire, suggestion
from eosin_tf.tools.help import COMMANDS, command_help, overview

# Python's 700 has it search the libraries' and the cells' many objects over and over.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that cannot be printed must not end a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(*(sys.argv[1:] if arguments is None else arguments))
    except (UserError, OSError, MemoryError) as error:
        print(f"eosin: {describe_failure('the command', error)}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print(
            "\neosin: stopped. Repeat the command to go on; finished work is kept.", file=sys.stderr
        )
        sys.exit(130)


def _run(name: str = "--help", *arguments: str) -> None:
    if name in ("-h", "--help", "help"):
        print(overview())
    elif name == "--version":
        print(eosin_tf.__version__)
    elif name not in COMMANDS:
        raise UserError(f"no command '{name}'.{suggestion(name, COMMANDS)} See eosin --help.")
    elif {"-h", "--help"} & set(arguments):
        print(command_help(name))
    else:
        command = for_fire(name, list(arguments))
        import fire

        limit_library_threads()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # A last search through them all would free nothing of use.
        with _printing_the_log():
            fire.Fire(getattr(eosin_tf, name), command, f"eosin {name}", serialize=lambda _: None)


class _Printer(logging.Handler):
    """Prints above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(record.getMessage())
        sys.stdout.flush()


@contextmanager
def _printing_the_log() -> Iterator[None]:
    """Print this package's log, and keep the libraries' own lines off the terminal."""
    printer, silence = _Printer(), logging.NullHandler()
    logging.root.addHandler(silence)
    log.addHandler(printer)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.setLevel(logging.NOTSET)
        log.removeHandler(printer)
        logging.root.removeHandler(silence)
