"""Run, model and analyse a bandit study of exploration under time pressure.

`import timed_bandit as tb` gives the public API, which `__init__.pyi` lists. Each name is imported
on first use.
"""

# Import only modules that are loaded at start-up: the working directory may shadow any other.
import os
import sys

__version__ = "0.1.2"
_ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))


def _remove_working_directory() -> None:
    """Remove the `sys.path` entry added by `python -m timed_bandit`, unless it is the checkout."""
    # sys.argv[0] is "-m" while Python imports the package of the module to run.
    if sys.argv[:1] == ["-m"] and not sys.flags.safe_path:
        is_command = sys.orig_argv[-len(sys.argv)].endswith("timed_bandit")
        if is_command and os.path.realpath(sys.path[0]) != _ROOT:
            del sys.path[0]


def _check_name_clashes() -> None:
    """Raise ImportError if another module shadows one of the project's top-level packages."""
    from importlib.util import find_spec

    for name in ("analysis", "experiment", "models", "stimuli"):
        path = getattr(sys.modules.get(name), "__file__", None)
        if name not in sys.modules and (spec := find_spec(name)):
            path = spec.origin
        if path and os.path.dirname(os.path.realpath(path)) != os.path.join(_ROOT, name):
            path = os.path.dirname(path) if os.path.basename(path) == "__init__.py" else path
            raise ImportError(
                f"{path} hides the package '{name}', which is part of timed-bandit. "
                f"Rename it, for example to my_{os.path.basename(path)}, and restart Python.",
                name=name,
                path=path,
            )


def _read_exports() -> dict[str, str]:
    """Return the module of each name that `__init__.pyi` imports."""
    import ast

    with open(os.path.join(os.path.dirname(__file__), "__init__.pyi"), "rb") as stub:
        statements = ast.parse(stub.read()).body
    return {
        alias.name: statement.module
        for statement in statements
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }


def __getattr__(name: str) -> object:
    exports = _read_exports()
    if name == "__all__":
        return sorted(exports)
    if name not in exports:
        raise AttributeError(f"module 'timed_bandit' has no attribute '{name}'")
    _check_name_clashes()  # again: a notebook may have changed directory since the import
    globals()[name] = getattr(__import__(exports[name], fromlist=[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return ["__version__", *_read_exports()]


_remove_working_directory()
_check_name_clashes()
