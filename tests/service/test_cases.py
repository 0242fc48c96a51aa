import numpy as np
import pytest

from tests.harness import convolution
from tests.harness.data import CASES, assert_same, from_json, refused
from tests.harness.service import pack

# The others are files, in tests/cli, or huge, in tests/huge.
SMALL = [name for name, case in CASES.items() if isinstance(case["input"], list)]


def step_of(case):
    op, params = case["op"], case["params"]
    if op.startswith("convolve"):
        mask = pack(np.array(params["mask"], params["mask_dtype"]))
        return convolution.step(params["mode"], params.get("boundary", "zero"), mask)
    if op == "argsort":
        return {
            "sort": {"indices": True, "omit_sorted": True, "descending": "descending" in params}
        }
    return {"reduce": {"op": f"REDUCTION_{op.upper()}"}}


@pytest.mark.parametrize("transport", ["run", "run_stream"])
@pytest.mark.parametrize("name", SMALL)
def test_case(service, name, transport):
    case = CASES[name]
    inputs = {"x": from_json(case["input"], case["dtype"])}
    run = getattr(service, transport)
    if isinstance(case["expected"], dict):
        with refused("empty"):
            run(inputs, step_of(case))
    else:
        expected = from_json(case["expected"], case["expected_dtype"])
        assert_same(run(inputs, step_of(case)).result, expected.reshape(case["expected_shape"]))
