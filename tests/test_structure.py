"""The Python modules import in one direction, and torch's private names stand in one of them."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(top).with_suffix("").parts).removesuffix(".__init__"): path
    for top, folder in [(ROOT / "python", "ascops"), (ROOT, "tests"), (ROOT, "benchmarks")]
    for path in (top / folder).rglob("*.py")
}


def nodes(module):
    return ast.walk(ast.parse(MODULES[module].read_text()))


def imports(module):
    """Late ones too."""
    for node in nodes(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def test_there_is_no_import_cycle():
    graph = {module: set(imports(module)) & set(MODULES) for module in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)
    above = {"benchmarks": "tests", "ascops._runtime": "ascops._ops", "ascops._ops": "ascops.torch"}
    for lower, upper in above.items():
        used = {name for module in graph if module.startswith(lower) for name in graph[module]}
        assert not [name for name in used if name.startswith(upper)]


def test_private_names_of_torch_stand_in_one_file():
    def has_private_name(module):
        attributes = (node for node in nodes(module) if isinstance(node, ast.Attribute))
        names = [*map(ast.unparse, attributes), *imports(module)]
        foreign = (name for name in names if not name.startswith(("self.", "ascops.")))
        return any("._" in name.replace(".__", ".") for name in foreign if "._replace" not in name)

    found = [
        module for module in MODULES if module.startswith("ascops") and has_private_name(module)
    ]
    assert found == ["ascops._runtime.torch_private"]
