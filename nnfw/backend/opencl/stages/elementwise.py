"""The kernels of elementwise.cl."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnfw.backend.opencl import arguments as args
from nnfw.backend.opencl.arguments import Axis, Site
from nnfw.backend.opencl.launch import Argument, Hint, Launch, Struct
from nnfw.backend.opencl.stages.table import configures
from nnfw.errors import InputError
from nnfw.ir import ElementType, Operand, Operation, Shape, arithmetic, ops
from nnfw.ir.operand import dense_strides


def broadcast_axes(result: Operand, inputs: Sequence[Operand]) -> list[Axis]:
    def strides(x: Operand) -> Shape:
        shape = (1,) * (result.rank - x.rank) + x.shape
        return tuple(step * (n > 1) for n, step in zip(shape, dense_strides(shape), strict=True))

    return args.merged_axes(result.shape, *map(strides, (result, *inputs)))


@configures(ops.Unary, ops.Clip, ops.Binary, ops.Convert)
def elementwise(op: Operation[Any], site: Site) -> Launch:
    function = getattr(op.kind, "function", "identity")
    clamp = getattr(op.kind, "clamp", ops.NO_CLAMP)
    real = any(x.dtype.kind == "f" or x.quant for x in op.operands)
    exact = op.input.dtype.kind != "f" and (not real or isinstance(op.kind, ops.Clip))
    return (_map_integers if exact else _map_reals)(op, site, function, clamp)


def _factors(op: Operation[Any]) -> tuple[Any, Any, Any]:
    """Those of the first side, the second side and the result."""
    match op.kind:
        case ops.Binary():
            return arithmetic.binary_factors(op)
        case ops.Unary(alpha=alpha):
            return op.input.type.scale, float(alpha), 1 / op.output.type.scale
        case _:
            return arithmetic.ratio(op.input.type, op.output.type), 1.0, 1.0


def _map_reals(op: Operation[Any], site: Site, function: str, clamp: ops.Clamp) -> Launch:
    sides, y = (op.input, op.inputs[-1]), op.output
    (length, steps), *outer = broadcast_axes(y, sides)
    axes = [(args.ceil_div(length, 4), (*(4 * step for step in steps), 4))]
    axes += [(size, (*strides, 0)) for size, strides in outer]
    *factors, last_factor = _factors(op)
    a, b = (
        Struct(
            "Side",
            tensor=args.tensor(site[x], length if step else 1),
            repeats=Hint(not step),
            factor=f,
        )
        for x, step, f in zip(sides, steps[1:], factors, strict=True)
    )
    arguments: list[Argument] = [args.walk(axes, site.traits), length, Hint(function), a, b]
    arguments += [last_factor, args.bounds(y.type, clamp), args.tensor(site[y], length)]
    return Launch("map_reals", y.size // length * axes[0][0], arguments)


def _map_integers(op: Operation[Any], site: Site, function: str, clamp: ops.Clamp) -> Launch:
    sides, y = (op.input, op.inputs[-1]), op.output
    problem = None
    if function in ("div", "floor_div", "floor_mod"):
        problem = InputError(f"{op} divides an integer by zero")
    elif function == "pow":
        problem = InputError(f"{op} raises an integer to a negative power")
    arguments: list[Argument] = [args.walk(broadcast_axes(y, sides), site.traits), Hint(function)]
    arguments += [*(args.tensor(site[x]) for x in sides), 8 * y.dtype.itemsize]
    arguments += [*args.long_bounds(y.type, clamp), site.faults.add(problem), args.tensor(site[y])]
    return Launch("map_integers", y.size, arguments)


@configures(ops.Cast)
def cast(op: Operation[ops.Cast], site: Site) -> Launch:
    x, y = (args.tensor(site[each]) for each in op.operands)
    size = op.output.size
    return Launch("cast", size, [size, x, *args.long_bounds(op.output.type), y])


@configures(ops.Lookup)
def lookup(op: Operation[ops.Lookup], site: Site) -> Launch:
    size = op.output.size
    x, table, y = (
        args.tensor(site[each], size, ElementType(np.dtype(f"u{each.dtype.itemsize}")))
        for each in op.operands
    )
    return Launch("lookup", args.ceil_div(size, 4), [size, x, table, y])
