"""Each layer imports only from the layers before it."""

import ast
from pathlib import Path

import pytest

import clarray_ext

ROOT = Path(clarray_ext.__file__).parent
LAYERS = [
    {"base"},
    {"cl"},
    {"codegen"},
    {"graph"},
    {"kernels"},
    {"ufuncs"},
    {"capture"},
    {"ndarray"},
    {"array"},
    {"routines"},
    {"quant", "random"},
    {"image", "arithmetic", "interop", "nn"},
    {"api"},
    {"fft", "linalg", "scipy", "lib", "__init__", "__main__"},
]
LEVELS = {name: number for number, names in enumerate(LAYERS) for name in names}


@pytest.mark.parametrize("path", sorted(ROOT.rglob("*.py")), ids=lambda path: str(path.relative_to(ROOT)))
def test_imports(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    tree = ast.parse(path.read_text())
    assert parts[0] in LEVELS
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
            assert parts[0] == "cl" or not any(name.startswith("pyopencl") for name in names)
    for node in tree.body:  # a hook such as __dlpack__ imports its adapter when it is called
        if isinstance(node, ast.ImportFrom) and node.level == len(parts) and parts[0] != "__main__":
            for target in (
                [node.module.split(".")[0]] if node.module else [alias.name for alias in node.names]
            ):
                assert LEVELS[target] <= LEVELS[parts[0]], f"{parts[0]} imports {target}"
