"""core/ops/ort_kernels.inc says what the pinned ONNX Runtime has registered."""

import collections
import textwrap

import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def
from programs import ROOT

TABLE = ROOT / "core/ops/ort_kernels.inc"
OPEN_END = 2**31 - 1


def data_variable(schema):
    return (schema.outputs if schema.name in ("ConstantOfShape", "Where") or not schema.inputs else schema.inputs)[0]


def serves(kernel, version):
    """A range with no end serves only the version that it starts at."""
    first, last = kernel.version_range
    return version == first or first <= version <= last < OPEN_END


def kernel_types():
    """By operator, and then by each of its versions. One that the runtime expands as a function is left out."""
    kernels = collections.defaultdict(list)
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            kernels[kernel.op_name].append(kernel)
    types = collections.defaultdict(dict)
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain or schema.name not in kernels:
            continue
        variable = data_variable(schema)
        serving = [kernel for kernel in kernels[schema.name] if serves(kernel, schema.since_version)]
        names = (name for kernel in serving for name in kernel.type_constraints.get(variable.type_str, variable.types))
        if serving or not (schema.has_function or schema.has_context_dependent_function):
            types[schema.name][schema.since_version] = {name[7:-1] for name in names if name.startswith("tensor(")} or (
                {"other"} if serving else set()
            )
    return types


def table():
    lines = ["// Written by `./run test oracles -k ort_kernels --update`."]
    for op_type, ranges in sorted(kernel_types().items()):
        last = set()
        for first, names in sorted(ranges.items()):
            if names != last:
                parts = textwrap.wrap(" ".join(sorted(names)), 85, drop_whitespace=False) or [""]
                lines.append(f'{{"{op_type}", {first}, ' + "\n ".join(f'"{part}"' for part in parts) + "},")
            last = names
    return "\n".join(lines) + "\n"


def test_the_table_of_ort_kernels_is_current(updates):
    if updates:
        TABLE.write_text(table())
    assert TABLE.read_text() == table()
