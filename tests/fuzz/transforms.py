"""The table of transforms."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Transform:
    name: str
    weight: float
    # Its results as quantities of trial.hpp: those of the function's result, then one for each variable.
    of_result: tuple[str, ...] = ()
    of_variables: str = ""
    last_argument: str = ""  # tangent or cotangent
    scalar_result: bool = False
    twice: bool = False
    most_cost: int = 20_000  # of one statement in the oracle


TRANSFORMS = (
    Transform("value_and_grad", 4, ("value",), "gradient", scalar_result=True),
    Transform("grad", 2, (), "gradient", scalar_result=True),
    Transform("vjp", 2, ("value",), "gradient", "cotangent"),
    Transform("jvp", 4, ("value", "tangent"), "", "tangent"),
    Transform("hvp", 3, (), "hessian_product", "tangent", scalar_result=True, twice=True),
    Transform("jacobian", 2, (), "jacobian", most_cost=300),
)
